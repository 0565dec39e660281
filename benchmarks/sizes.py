"""Every page and command, in a small and a large study, on both databases.

It needs the pretrained ResNet50.
"""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import commands, model_commands, pages
from benchmarks.figures import Figure, Options
from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from polypdesk.db.terms import Level, Role

SEATS = 3


def measure(options: Options) -> Iterator[Figure]:
    for cases in 1000, options.scaled(100_000):
        for database in DATABASES:
            yield from at_size(database, cases)


def at_size(database: str, cases: int) -> Iterator[Figure]:
    """Two experts and two novices have read every case, and each level has one seat left."""
    with empty_clinic(database) as clinic:
        study = clinic.study(experts=SEATS, novices=SEATS, fields=("nice", "sano", "wasp"))
        team = [
            (clinic.user(f"{level} {number}", study, level, Role.REVIEWER), level)
            for level in Level
            for number in range(SEATS - 1)
        ]
        add_reads(clinic, study, add_cases(clinic, study, cases), team)
        setting = f"{cases:,} cases, {DATABASES[database]}"
        model = model_commands.add_scored_model(clinic, study)
        for figures in (
            pages.figures(clinic, study, SEATS),
            commands.figures(clinic, study),
            model_commands.figures(clinic, study, model),
        ):
            yield from (replace(figure, setting=setting) for figure in figures)
