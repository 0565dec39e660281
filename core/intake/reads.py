"""Importing reads that were made elsewhere: in a spreadsheet, Label Studio or CVAT."""

import secrets
from collections.abc import Sequence
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import labels
from polypdesk.core.intake.directory import Directory
from polypdesk.core.intake.plan import Plan, Planned
from polypdesk.core.intake.preview import LabelEffect, label_effect
from polypdesk.core.reading.standing import Entry, Standing, standing
from polypdesk.core.report import Report
from polypdesk.core.tables.reads import ReadRow
from polypdesk.db.bulk import insert_rows
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Assignment, Read, Study, User, now
from polypdesk.db.terms import Answer, Level, Role


def bare_read(case: str, reader: str, level: Level | None, answer: Answer) -> ReadRow:
    return ReadRow(0, case, None, reader, level, answer, 1, False, None, None, {}, None, False, ())


def add_reads(
    session: Session,
    admin: User,
    study: Study,
    rows: Sequence[ReadRow],
    report: Report,
    *,
    name: str,
) -> None:
    """A row that was imported before adds nothing; one that has changed becomes a new read."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    directory = Directory(session, study, (row.file or row.case for row in rows))
    plan = Plan(directory, directory.create, rows, report, name)
    _store(session, study, plan, plan.readers.enrol(admin))
    audit.record(session, admin, "reads.imported", study_id=study.id, reads=report.added)


def preview_reads(
    session: Session,
    admin: User,
    study: Study,
    rows: Sequence[ReadRow],
    report: Report,
    *,
    name: str,
) -> LabelEffect:
    """Fill in the report as `add_reads` would, by reading alone."""
    require(admin, Role.ADMIN)
    directory = Directory(session, study, (row.file or row.case for row in rows))
    plan = Plan(directory, directory.suppose, rows, report, name)
    votes = {}
    for seat, fresh in plan.fresh.items():
        if seat[2] == 1:
            history = {read.id: read for read in (*plan.stored.get(seat, ()), *fresh)}
            stands = standing(read.entry for read in history.values())
            counted = history.get(stands.unaided_read_id or stands.read_id or 0)
            votes[seat[:2]] = counted.answer if counted and counted.level == Level.EXPERT else None
    return label_effect(session, study, votes, {})


def _store(session: Session, study: Study, plan: Plan, new_readers: dict[int, int]) -> None:
    if not plan.fresh:
        return
    seats = {seat: (seat[0], new_readers.get(seat[1], seat[1]), seat[2]) for seat in plan.fresh}
    case_ids, token = {seat[0] for seat in seats}, secrets.token_hex(6)
    before = session.scalar(select(func.max(Read.id))) or 0
    place = ("case_id", "reader_id", "round")
    insert_rows(
        session,
        Read,
        (*place, "client_id", *Planned._fields[1:]),
        [
            (*seats[seat], f"{token}.{seat[2]}.{number}", *read[1:])
            for seat, fresh in plan.fresh.items()
            for number, read in enumerate(fresh)
        ],
        frames_seen=[],
        frames_without_lesion=[],
        stored_at=now(),
    )
    # Ids rise in the order of insertion, and the study's lock keeps other writers away.
    made = select(Read.id).where(Read.id > before, among(session, Read.case_id, case_ids))
    ids = iter(session.scalars(made.order_by(Read.id)).all())
    keys = Assignment.case_id, Assignment.reader_id, Assignment.round
    held = select(*keys, Assignment.id).where(among(session, Assignment.case_id, case_ids))
    assigned = {row[:3]: row[3] for row in session.connection().execute(held)}
    added: list[tuple[Any, ...]] = []
    changed = []
    for seat, fresh in plan.fresh.items():
        entries = [Entry(next(ids), read.sequence, read.kind, read.aided) for read in fresh]
        entries += [read.entry for read in plan.stored.get(seat, ())]
        stands, level = standing(entries), fresh[-1].level
        if seat in assigned:
            changed.append(stands._asdict() | {"level": level, "id": assigned[seat]})
        else:
            added.append((*seats[seat], level, *stands))
    insert_rows(session, Assignment, (*place, "level", *Standing._fields), added, study_id=study.id)
    session.execute(update(Assignment), changed)
    labels.refresh(session, study, case_ids)
