"""Storing what a reader sends: answers, skips and undos."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError
from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session, load_only

from polypdesk.core.curation import labels
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.reading import blinding
from polypdesk.core.reading.protocol import CURRENT_PROTOCOL, Protocol, protocol_of
from polypdesk.core.reading.schemes import (
    CHOICES,
    CONFIDENCE,
    NOT_ANSWERED,
    NOT_ASSESSABLE,
    findings_asked,
)
from polypdesk.core.reading.standing import standing
from polypdesk.db.statements import lock_each
from polypdesk.db.tables import (
    Assignment,
    Enrolment,
    Frame,
    Image,
    ProtocolVersion,
    Read,
    Study,
    User,
    now,
)
from polypdesk.db.terms import Answer, ReadKind, Turn

MAX_NOTE = 2000
MAX_BATCH = 200
# A repeat comes after this many other cases, or the next day if the reader has run out of them.
REPEAT_GAP = (30, 60)
REPEAT_DELAY = timedelta(hours=16)

Token = Annotated[str, Field(pattern=r"^[\w-]{1,64}$")]
Seconds = Annotated[float, Field(ge=0, le=1e9)]

_chance = random.SystemRandom()


class DrawnBox(BaseModel):
    """In the pixels that the reader was sent, on the frame of this number in the filmstrip."""

    frame: NonNegativeInt
    x: NonNegativeInt
    y: NonNegativeInt
    width: int = Field(gt=0)
    height: int = Field(gt=0)


class Submission(BaseModel):
    id: Token
    ticket: Token
    sequence: int = Field(ge=1, lt=2**31)
    protocol: int = Field(ge=1, lt=2**31)
    kind: ReadKind = ReadKind.ANSWER
    answer: Answer | None = None
    findings: dict[str, str] = {}
    seen: list[NonNegativeInt] = [0]
    without_lesion: list[NonNegativeInt] = []
    boxes: list[DrawnBox] = Field([], max_length=1000)
    note: str = Field("", max_length=MAX_NOTE)
    flagged: bool = False
    seconds: Seconds | None = None
    # How long it waited in the outbox. An age, unlike a time, needs no trust in the PC's clock.
    age: Seconds = 0


@dataclass
class Receipt:
    stored: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


Delivery = tuple[User, Sequence[dict[str, Any]]]


class _Turn(NamedTuple):
    """An assignment, with all that storing a read on it needs."""

    assignment: Assignment
    enrolment: Enrolment
    study: Study
    exposed_at: datetime | None


_tickets = Assignment.ticket.in_(bindparam("tickets", expanding=True))
_STUDIES = select(Assignment.study_id).where(_tickets)
# A row for each earlier read. The protocol comes along, to save a query for it.
_TURNS = (
    select(
        Read,
        ProtocolVersion,
        Assignment,
        Enrolment,
        Study,
        blinding.first_exposure(Assignment.reader_id, Assignment.case_id),
    )
    .join_from(Assignment, Study)
    .join(ProtocolVersion, CURRENT_PROTOCOL)
    .join(Enrolment, (Enrolment.study_id == Study.id) & (Enrolment.user_id == Assignment.reader_id))
    .outerjoin(
        Read, (Read.case_id == Assignment.case_id) & (Read.reader_id == Assignment.reader_id)
    )
    .where(_tickets)
    .options(load_only(Study.protocol_version), load_only(Enrolment.answered))
)


def submit(session: Session, deliveries: Sequence[Delivery]) -> list[Receipt]:
    """Store each submission once, however often or late it comes. A bad one spoils no other.

    Many readers' deliveries take hardly more statements than one's.
    """
    receipts, valid = [Receipt() for _ in deliveries], []
    for (reader, sent), receipt in zip(deliveries, receipts, strict=True):
        if not reader.active:
            raise Forbidden("This account is deactivated.")
        for raw in sent:
            try:
                valid.append((reader, Submission.model_validate(raw), receipt))
            except ValidationError as error:
                first = error.errors()[0]
                receipt.refused[str(raw.get("id"))] = f"{first['loc'][0]}: {first['msg']}"
    tickets = {"tickets": [submission.ticket for _, submission, _ in valid]}
    lock_each(session, _STUDIES, tickets)
    rows = session.execute(_TURNS, tickets).all()
    turns = {row.Assignment.ticket: _Turn(*row[2:]) for row in rows}
    histories: dict[int, list[Read]] = defaultdict(list)
    for row in rows:
        histories[row.Assignment.id] += [row.Read] if row.Read else []
    changed = set()
    with session.no_autoflush:
        for reader, submission, receipt in valid:
            turn = turns.get(submission.ticket)
            try:
                if turn is None or turn.assignment.reader_id != reader.id:
                    raise Refused("The case was erased, or was never given to you.")
                history = histories[turn.assignment.id]
                if all(read.client_id != submission.id for read in history):
                    history.append(_store(session, turn, history, submission))
                    changed.add(turn)
                receipt.stored.append(submission.id)
            except Refused as error:
                receipt.refused[submission.id] = str(error)
    session.flush()
    touched = defaultdict(list)
    for assignment, _, study, _ in changed:
        _settle(assignment, histories[assignment.id])
        touched[study].append(assignment.case_id)
    for study, case_ids in touched.items():
        labels.refresh(session, study, case_ids)
    return receipts


def _store(session: Session, turn: _Turn, history: list[Read], submission: Submission) -> Read:
    assignment, enrolment, study, exposed_at = turn
    if (submission.answer is None) == (submission.kind == ReadKind.ANSWER):
        raise Refused("An answer names a diagnosis; a skip or an undo names none.")
    protocol = protocol_of(session, study, submission.protocol)
    frames = assignment.frames or []
    numbers = [*submission.seen, *submission.without_lesion, *(b.frame for b in submission.boxes)]
    if any(number >= len(frames) for number in numbers):
        raise Refused("The read names a frame that the case does not have.")
    made_at = max(now() - timedelta(seconds=submission.age), assignment.leased_at or now())
    read = Read(
        case_id=assignment.case_id,
        reader_id=assignment.reader_id,
        client_id=submission.id,
        sequence=submission.sequence,
        round=assignment.round,
        level=assignment.level,
        protocol_version=submission.protocol,
        kind=submission.kind,
        answer=submission.answer,
        aided=exposed_at is not None and exposed_at <= made_at,
        findings=_findings(protocol, submission) if submission.answer else {},
        frames_seen=sorted({frames[number] for number in submission.seen}),
        frames_without_lesion=sorted({frames[number] for number in submission.without_lesion}),
        boxes=[_uncropped(session, frames[box.frame], box) for box in submission.boxes],
        note=submission.note.replace("\0", "").strip() or None,
        flagged=submission.flagged,
        seconds=submission.seconds,
        made_at=made_at,
    )
    session.add(read)
    if read.answer and not any(each.answer for each in history if each.round == read.round):
        enrolment.answered += 1
        _plan_repeat(session, assignment, enrolment, protocol)
    return read


def _settle(assignment: Assignment, history: list[Read]) -> None:
    stands = standing(read for read in history if read.round == assignment.round)
    assignment.turn, assignment.sequence, assignment.read_id, assignment.unaided_read_id = stands
    if stands.turn == Turn.SKIPPED:
        assignment.expires_at = now()


def _plan_repeat(
    session: Session, assignment: Assignment, enrolment: Enrolment, protocol: Protocol
) -> None:
    if assignment.round > 1 or _chance.random() >= protocol.repeat_share:
        return
    repeat = {"case_id": assignment.case_id, "reader_id": assignment.reader_id, "round": 2}
    if not session.scalar(select(Assignment.id).filter_by(**repeat)):
        due_count = enrolment.answered + _chance.randint(*REPEAT_GAP)
        session.add(
            Assignment(
                **repeat,
                study_id=assignment.study_id,
                level=assignment.level,
                turn=Turn.WAITING,
                due_count=due_count,
                due_at=now() + REPEAT_DELAY,
            )
        )


def _findings(protocol: Protocol, submission: Submission) -> dict[str, str]:
    """Exactly what the protocol asked, with nothing filled in for the reader."""
    asked = findings_asked(protocol.fields)
    for key, value in submission.findings.items():
        if key not in asked or value not in (*CHOICES[key], NOT_ASSESSABLE):
            raise Refused(f"The protocol does not ask for {key} {value!r}.")
    findings = dict.fromkeys(asked, NOT_ANSWERED) | submission.findings
    if CONFIDENCE in asked and submission.answer == Answer.CANNOT_ASSESS:
        findings[CONFIDENCE] = NOT_ASSESSABLE
    elif CONFIDENCE in asked and findings[CONFIDENCE] not in CHOICES[CONFIDENCE]:
        raise Refused("The protocol asks for high or low confidence with each answer.")
    return findings


def _uncropped(session: Session, frame_id: int, box: DrawnBox) -> dict[str, int]:
    fields = select(Image.field).join(Frame).where(Frame.id == frame_id)
    left, top, width, height = session.scalars(fields).one()
    if box.x + box.width > width or box.y + box.height > height:
        raise Refused("The box reaches outside the frame.")
    return box.model_dump() | {"frame": frame_id, "x": box.x + left, "y": box.y + top}
