"""The audit of disagreements: labels that the model contradicts, looked at by a reviewer.

The reviewer gets the frames alone, answers, and only then is shown the label and the model.
"""

from collections.abc import Collection
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.images import frames_of
from polypdesk.core.library import editing
from polypdesk.core.library.browsing import get_case
from polypdesk.core.models import registry
from polypdesk.core.network.ranking import contradictions
from polypdesk.core.reading import blinding
from polypdesk.core.review import verdicts
from polypdesk.core.review.evidence import Stamp
from polypdesk.core.suggestions import stored
from polypdesk.core.suggestions.showing import refuse_under_embargo
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Case, Frame, Image, Inquiry, Model, Study, Suggestion, User
from polypdesk.db.terms import Answer, CaseStatus, Finding, Role

# By how much the model's class must lead the label, in probability.
LEAST_MARGIN = 0.1
AHEAD = 2


class Upcoming(NamedTuple):
    waiting: int
    cases: list[Case]


class Conclusion(BaseModel):
    stamp: Stamp
    finding: Finding
    # The right label, where the label is wrong.
    answer: Answer | None = None
    histology_aside: bool = False
    reason: verdicts.Reason = ""


def auditing_model(session: Session, reviewer: User, study: Study) -> Model:
    require(reviewer, Role.REVIEWER)
    refuse_under_embargo(session, reviewer, study)
    model = registry.live_model(session, study)
    if model is None:
        raise NotFound("The audit needs a live model. An admin trains one on the Models page.")
    return model


def upcoming(
    session: Session, home: Home, reviewer: User, study: Study, *, passed: Collection[str] = ()
) -> Upcoming:
    """The most confidently contradicted cases, less those passed over."""
    model = auditing_model(session, reviewer, study)
    ranked = _contradicted(session, reviewer, model)
    put_off = set(session.scalars(select(Case.id).where(among(session, Case.code, passed))))
    waiting, size = len(ranked), AHEAD
    ranked = [case_id for case_id in ranked if case_id not in put_off]
    head: list[int] = []
    # Whether a suggestion still holds is costly to tell, so only the head is asked.
    while ranked and len(head) < AHEAD:
        some, ranked, size = ranked[:size], ranked[size:], 8 * size
        sound = stored.current(session, home, model, some)
        head += [case_id for case_id in some if case_id in sound]
        waiting -= len(some) - len(sound)
    return Upcoming(waiting, [session.get_one(Case, case_id) for case_id in head[:AHEAD]])


def any_waiting(session: Session, reviewer: User, model: Model) -> bool:
    """The first few rows nearly always settle it."""
    return any(_contradicted(session, reviewer, model, rows=rows) for rows in (50, None))


def pose(session: Session, reviewer: User, case: Case) -> list[tuple[Frame, Image]]:
    """The frames alone, but an exposure all the same: a place in this queue tells of the label."""
    get_case(session, reviewer, case.code)
    blinding.expose(session, reviewer, [case.id], where="audit")
    return frames_of(session, case)


def answer(
    session: Session, home: Home, reviewer: User, case: Case, given: Answer
) -> tuple[Inquiry, stored.Advice]:
    """Record the reviewer's own answer, and give the model's. Their first answer stands."""
    lock(session, case.study_id)
    model = auditing_model(session, reviewer, session.get_one(Study, case.study_id))
    waits = _contradicted(session, reviewer, model, Case.id == case.id)
    if not stored.current(session, home, model, waits):
        raise NotFound("This case has left the audit: it was judged, or its label or model is new.")
    inquiry = _open(session, reviewer, case) or Inquiry(
        case_id=case.id, reviewer_id=reviewer.id, answer=given
    )
    inquiry.model_id = model.id
    session.add(inquiry)
    shown = [frame.id for frame, _ in frames_of(session, case)]
    return inquiry, stored.advice(session, model, case.id, shown)


def conclude(session: Session, reviewer: User, case: Case, conclusion: Conclusion) -> None:
    """A wrong label is mended by a decision, so histology that stands still gives the label."""
    require(reviewer, Role.REVIEWER)
    lock(session, case.study_id)
    session.refresh(case)
    inquiry, finding = _open(session, reviewer, case), conclusion.finding
    if inquiry is None:
        raise Refused("Give your own answer on this case first.")
    verdicts.check_stamp(session, case, conclusion.stamp)
    reason = conclusion.reason
    if finding is Finding.LABEL_WRONG:
        if conclusion.answer == case.label:
            raise Refused("That is the label already. If it is right, the model is wrong.")
        mend = verdicts.Judgement(
            stamp=conclusion.stamp,
            answer=conclusion.answer,
            histology_aside=conclusion.histology_aside,
            reason=reason or "The audit found the label wrong",
        )
        verdicts.judge(session, reviewer, case, mend)
    elif conclusion.answer:
        raise Refused("Only a wrong label takes a new answer.")
    inquiry.finding, inquiry.label_after = finding, case.label
    version = session.get_one(Model, inquiry.model_id).version
    words = f"Audit by model {version}: {finding}, having first answered {inquiry.answer}"
    said = reason and finding is not Finding.LABEL_WRONG  # a decision holds its own reason
    editing.note(session, reviewer, case, f"{words}. {reason}" if said else words, "audited")


def _contradicted(
    session: Session,
    reviewer: User,
    model: Model,
    *chosen: ColumnElement[bool],
    rows: int | None = None,
) -> list[int]:
    judged = exists().where(Inquiry.case_id == Case.id, Inquiry.label_after == Case.label)
    listing = select(Case.id, Case.label, Suggestion.probabilities).join(Suggestion)
    listing = listing.where(
        *chosen,
        Suggestion.model_id == model.id,
        Suggestion.label != Case.label,
        Suggestion.unsure.is_distinct_from("unfamiliar"),
        Case.status == CaseStatus.ACTIVE,
        ~judged,
        ~blinding.masked(session, reviewer),
    )
    listed = session.connection().execute(listing.limit(rows)).all()
    found = contradictions(
        {case_id: chances for case_id, _, chances in listed},
        {case_id: label for case_id, label, _ in listed if label},
    )
    return [each.case for each in found if each.margin >= LEAST_MARGIN]


def _open(session: Session, reviewer: User, case: Case) -> Inquiry | None:
    mine = select(Inquiry).filter_by(case_id=case.id, reviewer_id=reviewer.id, finding=None)
    return session.scalar(mine)
