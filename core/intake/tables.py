"""Importing a table of reads or of pathology, and rehearsing that import for its preview."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.home import Home
from polypdesk.core.intake import pathology, reads
from polypdesk.core.intake.report import Report, TableChoices, Watch
from polypdesk.core.jobs.ledger import Kind
from polypdesk.core.tables.histology import read_histology
from polypdesk.core.tables.reads import read_reads
from polypdesk.core.tables.sheet import Parsed
from polypdesk.db.tables import Case, Study, User
from polypdesk.db.terms import Answer, Level


@dataclass(frozen=True)
class TableOptions:
    choices: TableChoices = TableChoices()  # noqa: RUF009 - a tuple
    # For reads: whose they are if the file does not say, and levels for rows that state none.
    reader: str | None = None
    level: Level | None = None
    levels: dict[str, Level] = field(default_factory=dict)


@dataclass
class Preview:
    report: Report
    labels_gained: int = 0
    labels_changed: int = 0


def parse(kind: Kind, path: Path, options: TableOptions) -> Parsed[Any]:
    if kind == Kind.HISTOLOGY:
        return read_histology(path, **options.choices._asdict())
    return read_reads(path, reader=options.reader, level=options.level, **options.choices._asdict())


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
    watch.step(0.05, "Reading the table")
    parsed = parse(kind, path, options)
    rows = parsed.rows
    report.notes += parsed.notes
    for number, cause in parsed.refused:
        report.refuse(name, f"Row {number}: {cause}.")
    if options.levels:
        rows = [r if r.level else r._replace(level=options.levels.get(r.reader)) for r in rows]
    watch.step(0.3, "Storing the rows")
    with home.db.write() as session:
        add = pathology.add_sheet if kind == Kind.HISTOLOGY else reads.add_reads
        add(session, admin, study, rows, report, name=name)
        watch.finish(session, report)


def rehearse(
    home: Home, admin: User, study: Study, kind: Kind, path: Path, name: str, options: TableOptions
) -> Preview:
    """Run the real import and roll it back, so that the preview cannot differ from the result."""
    preview = Preview(Report())

    def labels(session: Session) -> dict[int, Answer | None]:
        return dict(session.execute(select(Case.id, Case.label).filter_by(study_id=study.id)).all())

    class Rehearsed(Exception):
        pass

    class Rehearsal(Watch):
        def finish(self, session: Session, report: Report) -> None:
            for case_id, label in labels(session).items():
                preview.labels_gained += bool(label and not before.get(case_id))
                preview.labels_changed += before.get(case_id) not in (None, label)
            raise Rehearsed

    with home.db.read() as session:
        before = labels(session)
    with suppress(Rehearsed):
        import_table(home, admin, study, kind, path, name, options, preview.report, Rehearsal())
    return preview
