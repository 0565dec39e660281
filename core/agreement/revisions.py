"""Telling whether anything that a study's figures rest on has changed.

Every change is a read, or is audited in its own transaction.
"""

from typing import NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from polypdesk.db.statements import among
from polypdesk.db.tables import AuditEvent, Case, Read, Study

ERASURE = "patient.erased"
_IDLE = ("cases.shown", "user.", "job.", "study.exported", "agreement.")
_CHANGE = ~or_(*(AuditEvent.action.startswith(prefix) for prefix in _IDLE))


class Revision(NamedTuple):
    """Of the whole database. A last id misses a row that commits after a younger one."""

    events: int
    last_event: int
    reads: int
    last_read: int


def revision(session: Session) -> Revision:
    parts = (
        select(func.count()).select_from(AuditEvent).where(_CHANGE),
        select(func.max(AuditEvent.id)),
        select(func.count()).select_from(Read),
        select(func.max(Read.id)),
    )
    row = session.execute(select(*(part.scalar_subquery() for part in parts))).one()
    return Revision(*(number or 0 for number in row))


def changed(session: Session, study: Study, before: Revision, now: Revision) -> bool:
    """False only if every row that has come between the two is known to be another study's."""
    ours = Case.study_id == study.id
    newer = select(func.count(), func.count().filter(ours)).join_from(Read, Case)
    reads, our_reads = session.execute(newer.where(Read.id > before.last_read)).one()
    if our_reads or reads != now.reads - before.reads:
        return True
    since = select(AuditEvent).where(AuditEvent.id > before.last_event, _CHANGE)
    events = session.scalars(since).all()
    # After an erasure, SQLite may give a deleted read's id to a new one.
    if len(events) != now.events - before.events or any(e.action == ERASURE for e in events):
        return True
    case_ids: list[int] = []
    for ids in (event.subjects for event in events):
        if "case_id" in ids or "case_ids" in ids:
            case_ids += ids.get("case_ids") or [ids.get("case_id", 0)]
        elif ids.get("study_id") in (None, study.id):
            return True
    named = select(Case.id).where(ours, among(session, Case.id, case_ids))
    return session.scalar(named.limit(1)) is not None
