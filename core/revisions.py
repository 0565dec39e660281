"""Keeping a costly result, and telling what has changed since it was made.

Every change is a read, or is audited in its own transaction.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from polypdesk.db.statements import among
from polypdesk.db.tables import AuditEvent, Case, Read

T = TypeVar("T")

# Past this many reads, events or cases, following each is no quicker than starting afresh.
MOST = 20_000
_IDLE = ("user.", "job.", "agreement.", "study.exported", "snapshot.", "model.", "mask.", "review.")
# These change the cases that they name, and no other: none of them regroups or makes a case.
_NARROW = (
    *("suggestions.shown", "histology.recorded", "teaching.set_aside", "teaching.put_back"),
    *("case.decided", "case.set_aside", "case.reread", "case.reopened", "case.audited"),
    *("case.excluded", "case.included"),
)
_SHOWN, _ERASED = "cases.shown", "patient.erased"


class Revision(NamedTuple):
    """Of the whole database. A last id misses a row that commits after a younger one."""

    events: int
    last_event: int
    reads: int
    last_read: int


@dataclass
class News:
    # Of any study: each has new reads, or a change that concerns it alone.
    cases: set[int]
    # Cases that someone was shown, which changes only that person's mask.
    shown: set[int] = field(default_factory=set)
    # Studies in which anything may have changed.
    studies: set[int] = field(default_factory=set)


class Kept:
    """A result as of one revision. Whoever asks while it is being made waits for it."""

    def __init__(self, _: Hashable) -> None:
        self._lock = Lock()
        self._held: tuple[Revision, Any] | None = None

    def at(
        self,
        session: Session,
        now: Revision,
        make: Callable[[], T],
        mend: Callable[[T, News], T | None],
    ) -> T:
        """`mend` brings the last result up to date, or gives None to have it made afresh."""
        with self._lock:
            result = None
            if self._held and (since := _news(session, self._held[0], now)):
                result = mend(self._held[1], since)
            if result is None:
                self._held = None
                result = make()
            self._held = now, result
            return result


def revision(session: Session) -> Revision:
    parts = (
        select(func.count()).select_from(AuditEvent),
        select(func.max(AuditEvent.id)),
        select(func.count()).select_from(Read),
        select(func.max(Read.id)),
    )
    row = session.execute(select(*(part.scalar_subquery() for part in parts))).one()
    return Revision(*(number or 0 for number in row))


def _news(session: Session, before: Revision, now: Revision) -> News | None:
    """None unless every row that has come between the two is accounted for."""
    reads, events = now.reads - before.reads, now.events - before.events
    if max(reads, events) > MOST:
        return None
    read = session.scalars(select(Read.case_id).where(Read.id > before.last_read)).all()
    later = AuditEvent.id > before.last_event
    if (reads, events) != (len(read), session.scalar(select(func.count()).where(later))):
        return None
    found, others = News(set(read)), set[int]()
    idle = or_(*(AuditEvent.action.startswith(prefix) for prefix in _IDLE))
    since = select(AuditEvent.action, AuditEvent.subjects).where(later, ~idle)
    for action, ids in session.execute(since).all():
        named = ids.get("case_ids") or ([ids["case_id"]] if "case_id" in ids else [])
        # After an erasure, SQLite may give a deleted read's id to a new one.
        if action == _ERASED or not (named or "study_id" in ids):
            return None
        if not named:
            found.studies.add(ids["study_id"])
        elif action == _SHOWN:
            found.shown.update(named)
        else:
            (found.cases if action in _NARROW else others).update(named)
    if len(found.cases) + len(found.shown) > MOST:
        return None
    holders = select(Case.study_id).where(among(session, Case.id, others)).distinct()
    found.studies.update(session.scalars(holders))
    return found
