"""A seat is one of the reads that the protocol wants on a case. These are conditions on a case."""

from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import aliased

from polypdesk.core.reading.protocol import Protocol
from polypdesk.db.tables import Assignment, Case, Decision
from polypdesk.db.terms import Level, Turn, Verdict

_other = aliased(Assignment)


def offered(level: Level, *, case: type[Case] = Case) -> ColumnElement[bool]:
    """Novices practise on the cases set aside for teaching, so they do not read them."""
    return ~case.teaching if level == Level.NOVICE else true()


def has_seat(
    protocol: Protocol,
    level: Level,
    *,
    leases_at: ColumnElement[datetime] | None = None,
    case: type[Case] = Case,
) -> ColumnElement[bool]:
    """The case still wants a read of this level. Leases count only if live at `leases_at`."""
    seats = protocol.seats(level)
    if seats is None:
        return offered(level, case=case)
    taken = _other.turn == Turn.READ
    if leases_at is not None:
        taken |= (_other.turn == Turn.LEASED) & (_other.expires_at > leases_at)
    count = select(func.count()).where(
        _other.case_id == case.id, _other.round == 1, _other.level == level, taken
    )
    wanted = case.extra_reads + seats if level == Level.EXPERT else seats
    return offered(level, case=case) & (count.correlate(case).scalar_subquery() < wanted)


def extra_reads(protocol: Protocol, decision: Decision) -> int:
    """The experts' seats beyond the protocol. Any verdict takes back a read that has not come."""
    wanted = decision.votes + (decision.verdict is Verdict.REREAD)
    return 0 if protocol.experts is None else max(0, wanted - protocol.experts)


def assigned(
    reader_id: int, *turns: Turn, repeat: bool | None = None, case: type[Case] = Case
) -> ColumnElement[bool]:
    """The reader has been given the case: in any way, or so that it stands in one of `turns`.

    `repeat` narrows this to the later rounds, or to the first.
    """
    mine = exists().where(_other.case_id == case.id, _other.reader_id == reader_id)
    if repeat is not None:
        mine = mine.where(_other.round > 1 if repeat else _other.round == 1)
    return (mine.where(_other.turn.in_(turns)) if turns else mine).correlate(case)
