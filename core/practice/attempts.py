"""Dealing a teaching case, and the lesson that follows its answer.

Until the answer is stored, the reader gets a ticket and pixels, and nothing else.
"""

import random
import secrets
from dataclasses import dataclass

from pydantic import BaseModel
from sqlalchemy import SQLColumnExpression, delete, func, select
from sqlalchemy.orm import Session

from polypdesk.core.curation.labels import COUNTED_READ, STANDING_HISTOLOGY
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.images import frames_of
from polypdesk.core.practice.choosing import Try, choose
from polypdesk.core.practice.teaching import teachable
from polypdesk.core.reading import blinding
from polypdesk.core.reading.cards import View
from polypdesk.core.reading.schemes import CHOICES, NOT_ASSESSABLE
from polypdesk.core.studies import get_study
from polypdesk.db.statements import lock
from polypdesk.db.tables import (
    Assignment,
    Attempt,
    Case,
    Frame,
    Histology,
    Image,
    Read,
    Study,
    User,
    now,
)
from polypdesk.db.terms import Answer, Level, Source

_chance = random.SystemRandom()


class Response(BaseModel):
    answer: Answer
    findings: dict[str, str] = {}


@dataclass(frozen=True)
class Exercise:
    ticket: str
    frames: list[View]
    playable: bool


@dataclass(frozen=True)
class Lesson:
    attempt: Attempt
    label: Answer | None
    source: Source
    # Subtype and grade. The report's own text may name the patient, so it is not shown.
    pathology: list[str]
    experts: list[Read]
    frames: list[tuple[Frame, Image]]


@dataclass(frozen=True)
class Offer:
    cases: int
    unseen: int
    # Teaching cases that the reader still has to read blind, and so is not given.
    held_back: int


def offer(session: Session, reader: User, study: Study) -> Offer:
    get_study(session, reader, study.code)
    answered = select(Attempt.case_id).filter_by(study_id=study.id, reader_id=reader.id)
    answered = answered.where(Attempt.answer.is_not(None))
    free = ~blinding.masked(session, reader)
    counts = (
        func.count(),
        func.count().filter(free),
        func.count().filter(free, Case.id.not_in(answered)),
    )
    total, cases, unseen = session.execute(
        select(*counts).select_from(Case).where(*_teaching_set(study))
    ).one()
    return Offer(cases, unseen, total - cases)


def deal(session: Session, reader: User, study: Study) -> Exercise | None:
    """The reader's unanswered case, or a new one."""
    get_study(session, reader, study.code)
    lock(session, study.id)
    offered = select(Case.id, Case.label).where(
        *_teaching_set(study), ~blinding.masked(session, reader)
    )
    cases = {case_id: label for case_id, label in session.execute(offered) if label}
    mine = Attempt.study_id == study.id, Attempt.reader_id == reader.id
    attempt = session.scalar(select(Attempt).where(*mine, Attempt.answer.is_(None)))
    if attempt is None or attempt.case_id not in cases:
        session.execute(delete(Attempt).where(*mine, Attempt.answer.is_(None)))
        if not cases:
            return None
        past = select(Attempt.case_id, Case.label, Attempt.answer).join(Case).where(*mine)
        history = [Try(*row) for row in session.execute(past.order_by(Attempt.id))]
        attempt = Attempt(
            study_id=study.id,
            reader_id=reader.id,
            case_id=choose(cases, history, _chance),
            ticket=secrets.token_urlsafe(16),
        )
        session.add(attempt)
    case = session.get_one(Case, attempt.case_id)
    return Exercise(attempt.ticket, views(session, case), case.clip_id is not None)


def answer(session: Session, reader: User, study: Study, ticket: str, response: Response) -> Lesson:
    """The first answer stands: a ticket that is sent again gets the same lesson."""
    lock(session, study.id)
    attempt, case = dealt(session, reader, study, ticket)
    for key, value in response.findings.items():
        if key not in CHOICES or value not in (*CHOICES[key], NOT_ASSESSABLE):
            raise Refused(f"There is no such finding as {key} {value!r}.")
    if attempt.answer is None:
        attempt.answer, attempt.findings = response.answer, response.findings
        attempt.answered_at = now()
        attempt.aided = blinding.exposed(session, reader.id, case.id, before=attempt.answered_at)
        blinding.expose(session, reader, [case.id], where="practice")
    report = select(Histology.subtype, Histology.grade).join_from(
        Case, Histology, STANDING_HISTOLOGY
    )
    report = report.where(Case.id == case.id, Case.source == Source.HISTOLOGY)
    experts = select(Read).join_from(Assignment, Read, COUNTED_READ).order_by(Read.id)
    experts = experts.where(
        Assignment.case_id == case.id, Assignment.round == 1, Read.level == Level.EXPERT
    )
    return Lesson(
        attempt=attempt,
        label=case.label,
        source=case.source,
        pathology=[words for row in session.execute(report) for words in row if words],
        experts=list(session.scalars(experts)),
        frames=frames_of(session, case),
    )


def dealt(session: Session, reader: User, study: Study, ticket: str) -> tuple[Attempt, Case]:
    """A ticket dies if its case leaves the teaching set, or comes to be ahead of its reader."""
    get_study(session, reader, study.code)
    mine = select(Attempt, Case).join(Case).where(Attempt.ticket == ticket)
    mine = mine.where(Attempt.reader_id == reader.id, *_teaching_set(study))
    row = session.execute(mine.where(~blinding.masked(session, reader))).first()
    if row is None:
        raise NotFound("This case is no longer one of your practice cases.")
    attempt, case = row
    return attempt, case


def image_of(session: Session, case: Case, number: int) -> Image:
    frames = frames_of(session, case)
    if number >= len(frames):
        raise NotFound("The case has no such frame.")
    return frames[number][1]


def views(session: Session, case: Case) -> list[View]:
    return [
        View(image.field[2], image.field[3], frame.light, frame.magnified)
        for frame, image in frames_of(session, case)
    ]


def _teaching_set(study: Study) -> tuple[SQLColumnExpression[bool], ...]:
    return Case.teaching, *teachable(study)
