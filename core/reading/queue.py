"""Handing cases to readers, never beyond the protocol."""

import random
import secrets
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, select
from sqlalchemy.orm import Session

from polypdesk.core.errors import Forbidden
from polypdesk.core.reading.blinding import SUGGESTION
from polypdesk.core.reading.protocol import Protocol, protocol_of
from polypdesk.core.reading.seats import assigned, has_seat
from polypdesk.core.studies import enrolment_of
from polypdesk.core.suggestions.ordering import most_informative
from polypdesk.db.statements import lock, rows_among
from polypdesk.db.tables import Assignment, Case, Enrolment, Exposure, Frame, Study, User, now
from polypdesk.db.tables.base import Instant
from polypdesk.db.terms import CaseStatus, Level, Turn

AHEAD = 8
# Each reader draws at random from the next WINDOW open cases of one shuffled list. Every reader
# gets an order of their own, yet in a large study their reads meet on the same cases early.
WINDOW = 200

_FRAMES = select(Frame.case_id, Frame.id).where(~Frame.dropped).order_by(Frame.id)
_chance = random.SystemRandom()


class Outlook(StrEnum):
    """Why a reader has no more cases than those in hand."""

    MORE = "more"
    HELD = "held by others"
    LATER = "more later"
    FINISHED = "finished"
    CLOSED = "closed"


@dataclass(frozen=True)
class Hand:
    assignments: list[Assignment]
    outlook: Outlook


@dataclass(frozen=True)
class ReaderProgress:
    answered: int
    left: int
    skipped: int


class _Queries(NamedTuple):
    renewable: Select[Assignment]
    repeat: Select[Assignment]
    unread: Select[int, float]
    window: Select[int, float]


def lease(session: Session, reader: User, study: Study, *, minutes: float) -> Hand:
    """Renew the reader's leases, and add to them until they hold AHEAD cases."""
    lock(session, study.id)
    enrolment = _require_enrolment(session, reader, study)
    if study.closed:
        return Hand([], Outlook.CLOSED)
    protocol, moment = protocol_of(session, study), now()
    queries = _queries(study.id, reader.id, enrolment.level, protocol)
    state = {"moment": moment, "answered": enrolment.answered, "cursor": enrolment.cursor}
    held = list(session.scalars(queries.renewable, state))
    added = list(session.scalars(queries.repeat, state))[: AHEAD - len(held)]
    added += _draw(session, enrolment, protocol, queries, state, AHEAD - len(held) - len(added))
    _chance.shuffle(added)
    hand = held + added
    _deal(session, [assignment for assignment in hand if assignment.ticket is None], moment)
    for assignment in hand:
        assignment.level = enrolment.level if assignment.round == 1 else assignment.level
        assignment.expires_at = moment + timedelta(minutes=minutes)
    session.add_all(added)
    return Hand(hand, Outlook.MORE if hand else _outlook(session, enrolment, protocol))


def progress(session: Session, reader: User, study: Study) -> ReaderProgress:
    enrolment = _require_enrolment(session, reader, study)
    protocol = protocol_of(session, study)
    seat = _wanted(reader.id, enrolment.level, protocol)
    wanted = _mine(study.id, reader.id).where(Assignment.turn != Turn.READ)
    wanted = wanted.where((Assignment.round > 1) | seat)
    counting = wanted.with_only_columns(Assignment.turn, func.count()).group_by(Assignment.turn)
    turns = dict(session.execute(counting).all())
    open_to_them = _unseen(study.id, reader.id).where(seat)
    unseen = session.scalar(open_to_them.with_only_columns(func.count())) or 0
    read = select(func.count()).select_from(Assignment)
    read = read.filter_by(study_id=study.id, reader_id=reader.id, turn=Turn.READ)
    return ReaderProgress(
        answered=session.scalar(read) or 0,
        left=0 if study.closed else unseen + turns.get(Turn.LEASED, 0) + turns.get(Turn.WAITING, 0),
        skipped=0 if study.closed else turns.get(Turn.SKIPPED, 0),
    )


def retry_skipped(session: Session, reader: User, study: Study) -> None:
    """Put the reader's skipped cases back in their queue, wherever a seat is still free."""
    lock(session, study.id)
    _require_enrolment(session, reader, study)
    mine = select(Assignment).filter_by(study_id=study.id, reader_id=reader.id, turn=Turn.SKIPPED)
    skipped = session.scalars(mine).all()
    for assignment, frames in zip(skipped, _frames(session, skipped), strict=True):
        assignment.turn, assignment.expires_at = Turn.LEASED, now()
        if frames != assignment.frames:
            assignment.ticket = None  # to be dealt afresh


def _require_enrolment(session: Session, reader: User, study: Study) -> Enrolment:
    enrolment = enrolment_of(session, reader, study)
    if enrolment is None or not reader.active:
        raise Forbidden("You are not a reader in this study. An admin can enrol you.")
    return enrolment


def _mine(study_id: int, reader_id: int) -> Select[Assignment]:
    mine = select(Assignment).filter_by(study_id=study_id, reader_id=reader_id)
    return mine.join(Case).where(Case.status == CaseStatus.ACTIVE)


def _unseen(study_id: int, reader_id: int) -> Select[int, float]:
    cases = select(Case.id, Case.shuffle).filter_by(study_id=study_id, status=CaseStatus.ACTIVE)
    return cases.where(~assigned(reader_id, repeat=False))


def _wanted(
    reader_id: int, level: Level, protocol: Protocol, at: ColumnElement[datetime] | None = None
) -> ColumnElement[bool]:
    """The case has a seat for this reader. A read that a reviewer asked for must be a blind one."""
    shown = exists().where(Exposure.case_id == Case.id, Exposure.user_id == reader_id)
    shown = shown.where(Exposure.where != SUGGESTION).correlate(Case)
    return has_seat(protocol, level, leases_at=at) & ((Case.extra_reads == 0) | ~shown)


@lru_cache(maxsize=512)  # they take longer to build than to run
def _queries(study_id: int, reader_id: int, level: Level, protocol: Protocol) -> _Queries:
    moment, mine = bindparam("moment", type_=Instant()), _mine(study_id, reader_id)
    free, live = _wanted(reader_id, level, protocol, moment), Assignment.expires_at > moment
    # A late or imported read can fill the seat under a live lease.
    kept = (Assignment.round > 1) | (live & _wanted(reader_id, level, protocol)) | free
    renewable = mine.where(Assignment.turn == Turn.LEASED, kept)
    due = (Assignment.due_count <= bindparam("answered")) | (Assignment.due_at <= moment)
    unread = _unseen(study_id, reader_id).where(free)
    return _Queries(
        renewable.order_by(live.desc(), Assignment.leased_at, Assignment.id).limit(AHEAD),
        mine.where(Assignment.turn == Turn.WAITING, due).order_by(Assignment.due_count).limit(1),
        unread,
        unread.where(Case.shuffle >= bindparam("cursor")).order_by(Case.shuffle).limit(WINDOW),
    )


def _draw(
    session: Session,
    enrolment: Enrolment,
    protocol: Protocol,
    queries: _Queries,
    state: dict[str, object],
    count: int,
) -> list[Assignment]:
    if count <= 0:
        return []
    pool, connection = [], session.connection()
    if protocol.informative_first:
        pool = most_informative(session, enrolment.study_id, queries.unread.params(state))
    if len(pool) < count:
        window = connection.execute(queries.window, state).all()
        if len(window) < count:
            # New imports and given-up seats lie behind the cursor.
            window = connection.execute(queries.window, state | {"cursor": 0.0}).all()
        enrolment.cursor = window[0].shuffle if window else 0.0
        pool = [case_id for case_id, _ in window]
    return [
        Assignment(
            study_id=enrolment.study_id,
            case_id=case_id,
            reader_id=enrolment.user_id,
            round=1,
            sequence=0,
        )
        for case_id in _chance.sample(pool, min(count, len(pool)))
    ]


def _deal(session: Session, assignments: Sequence[Assignment], moment: datetime) -> None:
    """Give each a ticket, and fix the frames that it shows."""
    if not assignments:
        return
    frames = _frames(session, assignments)
    for position, assignment in enumerate(assignments):
        assignment.turn = Turn.LEASED
        assignment.ticket = secrets.token_urlsafe(16)
        assignment.leased_at = moment + timedelta(microseconds=position)
        assignment.frames = frames[position]


def _frames(session: Session, assignments: Sequence[Assignment]) -> list[list[int]]:
    """For each, the frames that its case has now."""
    case_ids, frames = [each.case_id for each in assignments], defaultdict(list)
    for case_id, frame in rows_among(session, _FRAMES, Frame.case_id, case_ids):
        frames[case_id].append(frame)
    return [frames[case_id] for case_id in case_ids]


def _outlook(session: Session, enrolment: Enrolment, protocol: Protocol) -> Outlook:
    whose = enrolment.study_id, enrolment.user_id
    seat = _wanted(enrolment.user_id, enrolment.level, protocol)
    mine, unseen = _mine(*whose), _unseen(*whose).where(seat)
    lapsed = mine.where(Assignment.turn == Turn.LEASED, seat)
    if session.scalar(select(unseen.exists() | lapsed.exists())):
        return Outlook.HELD
    waiting = session.scalar(select(mine.where(Assignment.turn == Turn.WAITING).exists()))
    return Outlook.LATER if waiting else Outlook.FINISHED
