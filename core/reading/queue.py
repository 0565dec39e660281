"""Handing cases to readers, never beyond the protocol."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Select, exists, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core.errors import Forbidden
from polypdesk.core.reading.protocol import Protocol, protocol_of
from polypdesk.core.reading.seats import assigned, has_seat
from polypdesk.core.studies import enrolment_of
from polypdesk.core.suggestions.ordering import most_informative
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Assignment, Case, Enrolment, Exposure, Frame, Study, User, now
from polypdesk.db.terms import CaseStatus, Turn

AHEAD = 8
# Each reader draws at random from the next WINDOW open cases of one shuffled list. Every reader
# gets an order of their own, yet in a large study their reads meet on the same cases early.
WINDOW = 200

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


def lease(session: Session, reader: User, study: Study, *, minutes: float) -> Hand:
    """Renew the reader's leases, and add to them until they hold AHEAD cases."""
    lock(session, study.id)
    enrolment = _require_enrolment(session, reader, study)
    if study.closed:
        return Hand([], Outlook.CLOSED)
    protocol, moment = protocol_of(session, study), now()
    free = has_seat(protocol, enrolment.level, leases_at=moment)
    mine = _mine(enrolment)
    renewable = mine.where(
        Assignment.turn == Turn.LEASED,
        (Assignment.expires_at > moment) | (Assignment.round > 1) | free,
    )
    order = (Assignment.expires_at > moment).desc(), Assignment.leased_at, Assignment.id
    held = list(session.scalars(renewable.order_by(*order).limit(AHEAD)))
    repeats = mine.where(Assignment.turn == Turn.WAITING, _due(enrolment, moment))
    added = list(session.scalars(repeats.order_by(Assignment.due_count).limit(1)))
    added = added[: AHEAD - len(held)]
    added += _draw(session, enrolment, protocol, free, AHEAD - len(held) - len(added))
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
    seat = has_seat(protocol, enrolment.level)
    wanted = _mine(enrolment).where(Assignment.turn != Turn.READ, (Assignment.round > 1) | seat)
    counting = wanted.with_only_columns(Assignment.turn, func.count()).group_by(Assignment.turn)
    turns = dict(session.execute(counting).all())
    unseen = session.scalar(_unseen(enrolment).where(seat).with_only_columns(func.count())) or 0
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
    skipped = update(Assignment).filter_by(
        study_id=study.id, reader_id=reader.id, turn=Turn.SKIPPED
    )
    session.execute(skipped.values(turn=Turn.LEASED, expires_at=now()))


def _require_enrolment(session: Session, reader: User, study: Study) -> Enrolment:
    enrolment = enrolment_of(session, reader, study)
    if enrolment is None or not reader.active:
        raise Forbidden("You are not a reader in this study. An admin can enrol you.")
    return enrolment


def _mine(enrolment: Enrolment) -> Select[Assignment]:
    mine = select(Assignment).filter_by(study_id=enrolment.study_id, reader_id=enrolment.user_id)
    return mine.join(Case).where(Case.status == CaseStatus.ACTIVE)


def _unseen(enrolment: Enrolment) -> Select[int, float]:
    cases = select(Case.id, Case.shuffle)
    cases = cases.filter_by(study_id=enrolment.study_id, status=CaseStatus.ACTIVE)
    # A read that a reviewer asked for must be a blind one.
    shown = exists().where(Exposure.case_id == Case.id, Exposure.user_id == enrolment.user_id)
    return cases.where(~assigned(enrolment.user_id), (Case.extra_reads == 0) | ~shown)


def _due(enrolment: Enrolment, moment: datetime) -> ColumnElement[bool]:
    return (Assignment.due_count <= enrolment.answered) | (Assignment.due_at <= moment)


def _draw(
    session: Session,
    enrolment: Enrolment,
    protocol: Protocol,
    free: ColumnElement[bool],
    count: int,
) -> list[Assignment]:
    if count <= 0:
        return []
    unread, pool = _unseen(enrolment).where(free), []
    if protocol.informative_first:
        pool = most_informative(session, enrolment.study_id, unread)
    if len(pool) < count:
        candidates = unread.order_by(Case.shuffle).limit(WINDOW)
        window = list(session.execute(candidates.where(Case.shuffle >= enrolment.cursor)))
        if len(window) < count:
            # New imports and given-up seats lie behind the cursor.
            window = list(session.execute(candidates))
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
    cases = among(session, Frame.case_id, [assignment.case_id for assignment in assignments])
    shown = select(Frame.case_id, Frame.id).where(cases, ~Frame.dropped)
    frames = session.execute(shown.order_by(Frame.id)).all()
    for position, assignment in enumerate(assignments):
        assignment.turn = Turn.LEASED
        assignment.ticket = secrets.token_urlsafe(16)
        assignment.leased_at = moment + timedelta(microseconds=position)
        assignment.frames = [frame for case, frame in frames if case == assignment.case_id]


def _outlook(session: Session, enrolment: Enrolment, protocol: Protocol) -> Outlook:
    seat, mine = has_seat(protocol, enrolment.level), _mine(enrolment)
    lapsed = mine.where(Assignment.turn == Turn.LEASED, seat)
    if session.scalar(select(_unseen(enrolment).where(seat).exists() | lapsed.exists())):
        return Outlook.HELD
    waiting = session.scalar(select(mine.where(Assignment.turn == Turn.WAITING).exists()))
    return Outlook.LATER if waiting else Outlook.FINISHED
