"""Looking at cases as a reviewer. Whatever is shown unmasked is recorded as an exposure."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.labels import COUNTED_READ
from polypdesk.core.errors import Forbidden, NotFound
from polypdesk.core.reading import blinding
from polypdesk.db.statements import among
from polypdesk.db.tables import Assignment, Case, Frame, Image, Read, Study, User
from polypdesk.db.terms import Answer, CaseStatus, Light, Role, Source, Turn

PAGE = 48


@dataclass(frozen=True)
class Filter:
    label: Answer | None = None
    source: Source | None = None
    status: CaseStatus | None = None
    light: Light | None = None
    patient: str = ""
    name: str = ""
    reader_id: int | None = None
    # With a reader: what they answered.
    answered: Answer | None = None
    case_ids: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Tile:
    code: str
    name: str
    label: Answer | None
    source: Source
    status: CaseStatus
    frame: str | None
    frames: int


def _conditions(
    session: Session, user: User, study: Study, wanted: Filter
) -> list[ColumnElement[bool]]:
    """Masked cases are left out: passing a filter, or a place among names, would tell."""
    found = [Case.study_id == study.id]
    found.append(
        Case.status == wanted.status if wanted.status else Case.status != CaseStatus.REPLACED
    )
    if wanted.label:
        found.append(Case.label == wanted.label)
    if wanted.source:
        found.append(Case.source == wanted.source)
    if wanted.light:
        lit = Frame.case_id == Case.id, Frame.light == wanted.light, ~Frame.dropped
        found.append(exists().where(*lit))
    if wanted.patient:
        found.append(Case.patient.icontains(wanted.patient.strip(), autoescape=True))
    if wanted.name:
        text = wanted.name.strip()
        found.append(Case.name.icontains(text, autoescape=True) | (Case.code == text))
    if wanted.reader_id:
        theirs = select(Assignment.id).filter_by(reader_id=wanted.reader_id, turn=Turn.READ)
        if wanted.answered:
            theirs = theirs.join(Read, COUNTED_READ).where(Read.answer == wanted.answered)
        found.append(theirs.where(Assignment.case_id == Case.id).exists())
    if wanted.case_ids is not None:
        found.append(among(session, Case.id, wanted.case_ids))
    return [*found, ~blinding.masked(session, user)]


def count(session: Session, reviewer: User, study: Study, wanted: Filter) -> int:
    require(reviewer, Role.REVIEWER)
    matching = select(func.count(Case.id)).where(*_conditions(session, reviewer, study, wanted))
    return session.scalar(matching) or 0


def find(session: Session, reviewer: User, study: Study, wanted: Filter, page: int) -> list[int]:
    """The ids on one page, in order of name. This is the slow part, and needs no write lock."""
    require(reviewer, Role.REVIEWER)
    matching = select(Case.id).where(*_conditions(session, reviewer, study, wanted))
    return list(session.scalars(matching.order_by(Case.name).limit(PAGE).offset((page - 1) * PAGE)))


def tiles(session: Session, reviewer: User, case_ids: list[int]) -> list[Tile]:
    require(reviewer, Role.REVIEWER)
    shown = Frame.case_id == Case.id, ~Frame.dropped
    first = select(Frame.code).where(*shown).order_by(Frame.id).limit(1).scalar_subquery()
    listing = select(Case, first, select(func.count()).where(*shown).scalar_subquery())
    listing = listing.where(among(session, Case.id, case_ids), ~blinding.masked(session, reviewer))
    rows = session.execute(listing.order_by(Case.name)).all()
    blinding.expose(session, reviewer, [case.id for case, _, _ in rows], where="library")
    return [
        Tile(case.code, case.name, case.label, case.source, case.status, frame, frames)
        for case, frame, frames in rows
    ]


def get_case(session: Session, reviewer: User, code: str, *, study: Study | None = None) -> Case:
    """The case, unless it is masked for this reviewer."""
    require(reviewer, Role.REVIEWER)
    named = select(Case, blinding.masked(session, reviewer)).where(Case.code == code)
    row = session.execute(named.where(Case.study_id == study.id) if study else named).first()
    if row is None:
        raise NotFound("There is no such case. It may have been erased.")
    case, masked = row
    if masked:
        raise Masked(case.id)
    return case


class Masked(Forbidden):
    def __init__(self, case_id: int) -> None:
        super().__init__("This case is masked, because you have yet to read it.")
        self.case_id = case_id


def image_of(session: Session, reviewer: User, frame_code: str) -> Image:
    require(reviewer, Role.REVIEWER)
    found = select(Image).join(Frame).join(Case)
    image = session.scalar(
        found.where(Frame.code == frame_code, ~blinding.masked(session, reviewer))
    )
    if image is None:
        raise NotFound("There is no such frame, or its case is masked for you.")
    return image
