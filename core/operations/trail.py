"""Reading the audit trail: filters, pages and its export."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ValidationError
from sqlalchemy import Row, Select, func, select, tuple_
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.operations.naming import Names, title
from polypdesk.core.tables.cells import as_text
from polypdesk.db.tables import AuditEvent, User
from polypdesk.db.terms import Role

PAGE = 100
BATCH = 20_000
CASES_SHOWN = 3
COMMAND_LINE = "command-line"
# An action is of the first kind that it matches.
KINDS = {
    "Sign-ins": ("user.sign*",),
    "People and roles": ("user.*", "reader.*"),
    "Exports": ("export.*", "*export*", "*.downloaded*"),
    "Imports": ("*.imported",),
    "Exposures": ("*shown",),
    "Decisions": ("case.decided", "case.set_aside", "case.reread", "case.reopened", "case.audited"),
    "Models and promotions": ("model.*",),
    "Erasures": ("*.erased",),
    "Backups": ("backup.*",),
    "Other": ("*",),
}

# Where an event stands in the trail.
Place = tuple[datetime, int]


class Filters(BaseModel, frozen=True):
    """`person` is a user's code, or COMMAND_LINE. Days are UTC, and both ends count."""

    kind: str | None = None
    person: str | None = None
    first: date | None = None
    last: date | None = None

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        try:
            filters = cls.model_validate(dict(query))
        except ValidationError:
            raise Refused("Give days as 2030-12-31.") from None
        if filters.kind not in (None, *KINDS) or not (filters.person or "").isprintable():
            raise Refused("There is no such kind of event, or no such person.")
        return filters


class Event(NamedTuple):
    when: str
    who: str
    what: str
    details: str


class Page(NamedTuple):
    """`older` is where the next page starts, if there is one."""

    events: list[Event]
    total: int
    older: Place | None


def kind_of(action: str) -> str:
    return next(kind for kind, of in KINDS.items() if any(fnmatchcase(action, p) for p in of))


def page(session: Session, admin: User, filters: Filters, before: Place | None = None) -> Page:
    """Newest first."""
    require(admin, Role.ADMIN)
    chosen = _chosen(session, filters)
    rows = _rows(session, chosen, before, PAGE + 1)
    total = session.scalar(select(func.count()).select_from(chosen.subquery())) or 0
    events = _events(session, Names(admin, most_cases=CASES_SHOWN), rows[:PAGE])
    return Page(events, total, _place(rows[PAGE - 1]) if len(rows) > PAGE else None)


def export(home: Home, admin: User, filters: Filters) -> Iterator[bytes]:
    """A CSV file in pieces, each read by itself, so that a slow download holds up nothing."""
    require(admin, Role.ADMIN)
    with home.db.write() as session:
        audit.record(session, admin, "audit.exported")
    with home.db.read() as session:
        chosen = _chosen(session, filters)

    def pieces() -> Iterator[bytes]:
        yield "time_utc,who,what,details\r\n".encode("utf-8-sig")
        names, before = Names(admin), None
        while True:
            with home.db.read() as session:
                rows = _rows(session, chosen, before, BATCH)
                events = _events(session, names, rows)
            if not rows:
                return
            text = io.StringIO()
            # Details start with a word of ours, so only the name can be taken for a formula.
            guarded = {who: as_text(who) for who in {event.who for event in events}}
            csv.writer(text).writerows((when, guarded[who], *rest) for when, who, *rest in events)
            yield text.getvalue().encode()
            before = _place(rows[-1])

    return pieces()


def _chosen(session: Session, filters: Filters) -> Select[Any]:
    chosen = select(AuditEvent.id)
    if filters.kind:
        actions = [each for each in _actions(session) if kind_of(each) == filters.kind]
        chosen = chosen.where(AuditEvent.action.in_(actions))
    if filters.person == COMMAND_LINE:
        chosen = chosen.where(AuditEvent.user_id.is_(None))
    elif filters.person:
        user_id = session.scalar(select(User.id).filter_by(code=filters.person))
        chosen = chosen.where(AuditEvent.user_id == (user_id or 0))
    if filters.first:
        chosen = chosen.where(AuditEvent.created_at >= datetime.combine(filters.first, time(), UTC))
    if filters.last:
        chosen = chosen.where(
            AuditEvent.created_at <= datetime.combine(filters.last, time.max, UTC)
        )
    return chosen


def _actions(session: Session) -> Iterator[str]:
    """One look in the index for each, where DISTINCT would read all of it."""
    action: str | None = ""
    while action := session.scalar(
        select(func.min(AuditEvent.action)).where(AuditEvent.action > action)
    ):
        yield action


def _rows(
    session: Session, chosen: Select[Any], before: Place | None, limit: int
) -> Sequence[Row[*tuple[Any, ...]]]:
    at, number = AuditEvent.created_at, AuditEvent.id
    if before:
        chosen = chosen.where(at <= before[0], tuple_(at, number) < before)
    chosen = chosen.add_columns(at, AuditEvent.user_id, AuditEvent.action, AuditEvent.subjects)
    return (
        session.connection().execute(chosen.order_by(at.desc(), number.desc()).limit(limit)).all()
    )


def _place(row: Row[*tuple[Any, ...]]) -> Place:
    return row.created_at, row.id


def _events(session: Session, names: Names, rows: Sequence[Row[*tuple[Any, ...]]]) -> list[Event]:
    names.look_up(session, [row[4] for row in rows])
    return [
        Event(at.isoformat(" ")[:19], names.person(user), title(action), names.details(subjects))
        for _, at, user, action, subjects in rows
    ]
