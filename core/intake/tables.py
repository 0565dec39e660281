"""Importing a table of reads or of pathology, and previewing that import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from polypdesk.core.collector import collector_paused
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake import pathology, reads
from polypdesk.core.intake.preview import LabelEffect
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.names import fold
from polypdesk.core.report import Report, Watch
from polypdesk.core.tables.choices import TableChoices
from polypdesk.core.tables.histology import read_histology
from polypdesk.core.tables.reads import ReadRow, read_reads
from polypdesk.core.tables.sheet import Parsed
from polypdesk.db.tables import Study, User
from polypdesk.db.terms import Level


@dataclass(frozen=True)
class TableOptions:
    choices: TableChoices = TableChoices()  # noqa: RUF009 - a tuple
    # For reads: whose they are if the file does not say, and the level of rows that state none.
    reader: str | None = None
    level: Level | None = None
    # By the reader's name in the file: their level where it states none, and their name here.
    levels: dict[str, Level] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    # The answer that each of the file's own words stands for.
    meanings: dict[str, str] = field(default_factory=dict)


class Preview(NamedTuple):
    report: Report
    labels: LabelEffect


class _Steps(NamedTuple):
    """What differs between the two kinds of table."""

    parse: Callable[[Path, TableOptions], Parsed[Any]]
    confirm: Callable[[Sequence[Any], TableOptions], Sequence[Any]]
    add: Callable[..., None]
    preview: Callable[..., LabelEffect]


def parse(kind: Kind, path: Path, options: TableOptions) -> Parsed[Any]:
    return _STEPS[kind].parse(path, options)


def import_table(
    home: Home,
    admin: User,
    study: Study,
    kind: Kind,
    path: Path,
    name: str,
    options: TableOptions,
    report: Report,
    watch: Watch,
) -> None:
    with collector_paused():
        watch.step(0.05, "Reading the table")
        rows = _rows(kind, parse(kind, path, options), name, options, report)
        watch.step(0.3, "Storing the rows")
        with home.db.write() as session:
            _STEPS[kind].add(session, admin, study, rows, report, name=name)
            watch.finish(session, report)
        del rows  # or the collector's first pass searches them all


def preview(
    home: Home,
    admin: User,
    study: Study,
    kind: Kind,
    parsed: Parsed[Any],
    name: str,
    options: TableOptions,
) -> Preview:
    """What `import_table` would do, by the same matching. It takes no lock, so nobody waits."""
    report = Report()
    rows = _rows(kind, parsed, name, options, report)
    with home.db.read() as session:
        labels = _STEPS[kind].preview(session, admin, study, rows, report, name=name)
    return Preview(report, labels)


def _rows(
    kind: Kind, parsed: Parsed[Any], name: str, options: TableOptions, report: Report
) -> Sequence[Any]:
    report.notes += parsed.notes
    for number, cause in parsed.refused:
        report.refuse(name, f"Row {number}: {cause}.")
    return _STEPS[kind].confirm(parsed.rows, options)


def _parse_histology(path: Path, options: TableOptions) -> Parsed[Any]:
    return read_histology(path, **options.choices._asdict())


def _parse_reads(path: Path, options: TableOptions) -> Parsed[Any]:
    choices = options.choices._asdict()
    return read_reads(path, reader=options.reader, meanings=options.meanings, **choices)


def _confirm_readers(rows: Sequence[ReadRow], options: TableOptions) -> Sequence[ReadRow]:
    if not (options.level or options.levels or options.names):
        return rows
    names = {fold(old): new for old, new in options.names.items()}
    levels = {fold(reader): level for reader, level in options.levels.items()}
    readers: dict[str, tuple[str, Level | None]] = {}
    for reader in {row.reader for row in rows}:
        name = names.get(fold(reader), reader)
        readers[reader] = name, levels.get(fold(reader)) or levels.get(fold(name)) or options.level
    present = {fold(each) for reader, (name, _) in readers.items() for each in (reader, name)}
    if absent := sorted((names.keys() | levels.keys()) - present):
        raise Refused(
            f"The file has no reader {absent[0]!r}. It has {', '.join(sorted(readers)[:12])}."
        )
    return [
        row._replace(reader=readers[row.reader][0], level=row.level or readers[row.reader][1])
        for row in rows
    ]


_STEPS = {
    Kind.READS: _Steps(_parse_reads, _confirm_readers, reads.add_reads, reads.preview_reads),
    Kind.HISTOLOGY: _Steps(
        _parse_histology, lambda rows, _: rows, pathology.add_sheet, pathology.preview_sheet
    ),
}
