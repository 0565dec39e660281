"""Exporting a large simulated study by the command, and the images of a folder if one is given."""

import argparse
import subprocess
from pathlib import Path

from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from benchmarks.tables import READERS, run
from polypdesk.db.terms import Level
from tests.harness.server import POLYPDESK, environment

TARGETS = {"label-studio": "target 8 s and 300 MB at 50,000 cases"}


def labels(database: str, cases: int, formats: list[str]) -> None:
    """The first export also makes the snapshot and gives every group its fold."""
    with empty_clinic(database) as clinic:
        study = clinic.study()
        readers = [(clinic.user(f"reader {n}", study), Level(at)) for n, at in READERS.items()]
        add_reads(clinic, study, add_cases(clinic, study, cases), readers)
        for number, format in enumerate(formats):
            what = f"{database}, {cases:,} cases x {len(readers)} reads as {format}, labels only"
            out = clinic.home.path.with_name(f"out-{number}")
            command = ("export", out, "--study", study.name, "--format", format, "--labels-only")
            assert run(clinic, what, TARGETS.get(format, "no target"), *command)["cases"]


def images(database: str, folder: Path) -> None:
    with empty_clinic(database) as clinic:
        command = [POLYPDESK, "import", "frames", folder, "--study", "Pictures"]
        subprocess.run(command, env=environment(clinic.home.settings), check=True)
        for number, what in enumerate(("searching them for text", "with their masks known")):
            out = clinic.home.path.with_name(f"out-{number}")
            command = ["export", out, "--study", "Pictures", "--format", "blind"]
            run(clinic, f"{database}, exporting those images, {what}", "no target", *command)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default=DATABASES[0])
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--formats", nargs="+", default=["label-studio", "table", "parquet"])
    parser.add_argument("--frames", type=Path, help="Time the export of these images instead.")
    options = parser.parse_args()
    if options.frames:
        images(options.database, options.frames)
    else:
        labels(options.database, options.cases, options.formats)
