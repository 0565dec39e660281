"""Masks and exposures: what a reviewer or admin who also reads may see, and at what cost."""

from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache

from sqlalchemy import (
    ColumnElement,
    ScalarSelect,
    SQLColumnExpression,
    bindparam,
    exists,
    false,
    func,
    or_,
    select,
    union_all,
)
from sqlalchemy.orm import Session, aliased

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.reading.protocol import Protocol, protocol_of
from polypdesk.core.reading.seats import assigned, has_seat
from polypdesk.db.statements import among, insert_new
from polypdesk.db.tables import Case, Enrolment, Exposure, Frame, Study, User
from polypdesk.db.terms import CaseStatus, Level, Role, Turn

# An open study that a user reads in: its id, its protocol and their level.
Reading = tuple[int, Protocol, Level]

# The one exposure that lifts no mask: it makes a read aided, but tells of no name or histology.
SUGGESTION = "suggestion"

_here, _there, _twin = aliased(Frame), aliased(Frame), aliased(Case)


def first_exposure(
    user_id: SQLColumnExpression[int], case_id: SQLColumnExpression[int]
) -> ScalarSelect[datetime]:
    """When the user was first shown this case, or one that shares an image with it."""
    own = select(Case.id).where(Case.id == case_id).correlate_except(Case)
    twins = select(_there.case_id).join(_here, _here.image_id == _there.image_id)
    twins = twins.where(_here.case_id == case_id).correlate_except(_here, _there)
    first = select(func.min(Exposure.created_at))
    shown = Exposure.user_id == user_id, Exposure.case_id.in_(union_all(own, twins))
    return first.where(*shown).correlate_except(Exposure).scalar_subquery()


_EXPOSED_AT = select(first_exposure(bindparam("user"), bindparam("case")))


def exposed(session: Session, user_id: int, case_id: int, *, before: datetime) -> bool:
    first = session.scalar(_EXPOSED_AT, {"user": user_id, "case": case_id})
    return first is not None and first <= before


def masked(session: Session, user: User) -> ColumnElement[bool]:
    """A condition on Case: it, or a case that shares an image with it, is ahead of this reader."""
    return _mask(user.id, *_readings(session, user))


def withheld(session: Session, user: User) -> ColumnElement[bool]:
    """As `masked`, but only by the studies whose protocol does not show the suggestion first."""
    readings = _readings(session, user)
    return _mask(user.id, *(each for each in readings if each[1].suggestion != "before the read"))


def _readings(session: Session, user: User) -> list[Reading]:
    enrolled = select(Study, Enrolment.level).join(Enrolment)
    enrolled = enrolled.where(Enrolment.user_id == user.id, Enrolment.active, ~Study.closed)
    rows = session.execute(enrolled).all()
    return [(study.id, protocol_of(session, study), level) for study, level in rows]


@lru_cache(maxsize=256)  # it takes longer to build than to run on a few cases
def _mask(user_id: int, *readings: Reading) -> ColumnElement[bool]:
    ahead, twin_ahead = _ahead(user_id, readings, Case), _ahead(user_id, readings, _twin)
    if not ahead:
        return false()
    # Nested, not joined: SQLite would otherwise start from every case of the study.
    twin = exists().where(_twin.id == _there.case_id, or_(*twin_ahead)).correlate(_there)
    shares = exists().where(
        _here.case_id == Case.id,
        _there.image_id == _here.image_id,
        _there.case_id != _here.case_id,
        twin,
    )
    lifted = exists().where(Exposure.case_id == Case.id, Exposure.user_id == user_id)
    lifted = lifted.where(Exposure.where != SUGGESTION)
    return or_(*ahead, shares.correlate(Case)) & ~lifted.correlate(Case)


def count_masked(session: Session, user: User, study: Study) -> int:
    """How many of the user's reads would be aided if the mask on this study were lifted."""
    count = select(func.count(Case.id)).where(Case.study_id == study.id, masked(session, user))
    return session.scalar(count) or 0


def lift_mask(
    session: Session, reviewer: User, study: Study | None, case_ids: Collection[int] = ()
) -> None:
    """Give up blindness on a whole study, or on these cases. It cannot be taken back."""
    require(reviewer, Role.REVIEWER)
    chosen = Case.study_id == study.id if study else among(session, Case.id, case_ids)
    hidden = select(Case.id).where(chosen, masked(session, reviewer))
    expose(session, reviewer, session.scalars(hidden).all(), where="mask lifted")


def expose(session: Session, user: User, case_ids: Collection[int], *, where: str) -> None:
    """Record that the user is being shown these cases' names, histology, labels or reads.

    With `where` as SUGGESTION, it is only what the model says of them.
    """
    if user.id is None or not case_ids:
        return
    known = select(Exposure.case_id).where(
        Exposure.user_id == user.id, among(session, Exposure.case_id, case_ids)
    )
    alike = Exposure.where == SUGGESTION
    known = known.where(alike if where == SUGGESTION else ~alike)
    fresh = sorted(set(case_ids) - set(session.scalars(known)))
    if fresh:
        rows = [{"case_id": case_id, "user_id": user.id, "where": where} for case_id in fresh]
        session.connection().execute(insert_new(session, Exposure), rows)
        action = "suggestions.shown" if where == SUGGESTION else "cases.shown"
        audit.record(session, user, action, case_ids=fresh)


def _ahead(
    user_id: int, readings: Iterable[Reading], case: type[Case]
) -> list[ColumnElement[bool]]:
    """For each open study that the user reads in: the case may still come to them."""
    conditions: list[ColumnElement[bool]] = []
    for study_id, protocol, level in readings:
        seat = has_seat(protocol, level, case=case)
        unread = ~assigned(user_id, Turn.READ, repeat=False, case=case)
        repeat = assigned(user_id, Turn.WAITING, Turn.LEASED, repeat=True, case=case)
        conditions.append(
            (case.study_id == study_id)
            & case.status.in_([CaseStatus.ACTIVE, CaseStatus.NO_FRAMES])
            & ((unread & seat) | repeat)
        )
    return conditions
