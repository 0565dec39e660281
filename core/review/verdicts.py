"""What a reviewer can do with a case. Each takes a reason, and stays in the case's history."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import labels
from polypdesk.core.errors import Refused
from polypdesk.core.library import editing
from polypdesk.core.reading import blinding
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.reading.seats import extra_reads
from polypdesk.core.review.evidence import Stamp, stamp_of
from polypdesk.db.statements import lock
from polypdesk.db.tables import (
    Assignment,
    Case,
    Decision,
    Enrolment,
    Histology,
    Read,
    Study,
    User,
    now,
)
from polypdesk.db.terms import Answer, CaseStatus, Level, Role, Turn, Verdict

MAX_REASON = 500

Reason = Annotated[
    str,
    Field(max_length=MAX_REASON),
    AfterValidator(lambda text: " ".join(text.replace("\0", "").split())),
]


class Action(StrEnum):
    # With an answer, with the histology set aside, or with both.
    DECIDE = "decide"
    REREAD = "reread"
    EXCLUDE = "exclude"
    REOPEN = "reopen"


class Judgement(BaseModel):
    stamp: Stamp
    action: Action = Action.DECIDE
    answer: Answer | None = None
    # The standing histology does not describe these frames. Each judgement says so anew.
    histology_aside: bool = False
    reason: Reason


class Overtaken(Refused):
    """The case is no longer as the reviewer saw it."""


def judge(session: Session, reviewer: User, case: Case, judgement: Judgement) -> None:
    require(reviewer, Role.REVIEWER)
    lock(session, case.study_id)
    session.refresh(case)
    check_stamp(session, case, judgement.stamp)
    action, reason = judgement.action, judgement.reason
    if not reason:
        raise Refused("Give a reason.")
    if judgement.answer and action is not Action.DECIDE:
        raise Refused("Only a decision has an answer.")
    if case.status is CaseStatus.REPLACED:
        raise Refused("This case was merged or split. Review the case that replaced it.")
    if case.status is CaseStatus.EXCLUDED:
        if action is not Action.REOPEN:
            raise Refused("This case is excluded. Open it again first.")
        editing.include(session, reviewer, case)
    if action is Action.EXCLUDE:
        editing.exclude(session, reviewer, case, reason=reason)
        return
    study = session.get_one(Study, case.study_id)
    decision = _decision(session, reviewer, case, judgement)
    if action is Action.REREAD:
        _call_experts(session, study, case)
    case.extra_reads = extra_reads(protocol_of(session, study), decision)
    session.add(decision)
    labels.refresh(session, study, [case.id])
    audit.record(session, reviewer, f"case.{decision.verdict.name.lower()}", case_id=case.id)


def check_stamp(session: Session, case: Case, seen: Stamp) -> None:
    news = (
        "A read has come in",
        "Its histology has changed",
        "A reviewer has judged it",
        "It was changed",
    )
    for what, was, stands in reversed(list(zip(news, seen, stamp_of(session, case), strict=True))):
        if was != stands:
            raise Overtaken(f"Not saved. {what} since you opened this case: look again.")


def _decision(session: Session, reviewer: User, case: Case, judgement: Judgement) -> Decision:
    last_read_id, histology_id, _, _ = judgement.stamp
    aside = judgement.histology_aside and judgement.action is not Action.REOPEN
    if aside and not session.scalar(select(Histology.answer).filter_by(id=histology_id)):
        raise Refused("This case has no histology to set aside.")
    if judgement.action is Action.DECIDE and not (judgement.answer or aside):
        raise Refused("Choose an answer.")
    verdict = {Action.REREAD: Verdict.REREAD, Action.REOPEN: Verdict.REOPENED}.get(
        judgement.action, Verdict.DECIDED if judgement.answer else Verdict.SET_ASIDE
    )
    votes = select(func.count()).select_from(Assignment)
    votes = votes.filter_by(case_id=case.id, round=1, level=Level.EXPERT, turn=Turn.READ)
    own = exists().where(
        Read.case_id == case.id, Read.reader_id == reviewer.id, Read.answer.is_not(None)
    )
    voted, also_read = session.execute(select(votes.scalar_subquery(), own)).one()
    return Decision(
        case_id=case.id,
        reviewer_id=reviewer.id,
        verdict=verdict,
        answer=judgement.answer,
        reason=judgement.reason,
        # Putting the case off settles no conflict with its histology.
        histology_id=histology_id if histology_id and (judgement.answer or aside) else None,
        sets_histology_aside=aside,
        reviewer_also_read=also_read,
        last_read_id=last_read_id,
        votes=voted,
    )


def _call_experts(session: Session, study: Study, case: Case) -> None:
    """Put the case at the head of the queue of each expert who can still read it blind.

    Each gets a lapsed lease, which the queue renews first, and only while a seat is free.
    """
    if study.closed:
        raise Refused("Reading is closed in this study. An admin can reopen it.")
    if case.status is not CaseStatus.ACTIVE:
        raise Refused("This case has no frames to read.")
    experts = select(User.id).join(Enrolment).where(User.active, User.joined)
    experts = experts.where(
        Enrolment.study_id == study.id, Enrolment.active, Enrolment.level == Level.EXPERT
    )
    given = select(Assignment.reader_id, Assignment.turn).filter_by(case_id=case.id, round=1)
    turns, moment = dict(session.execute(given).all()), now()
    blind = [
        expert
        for expert in session.scalars(experts).all()
        if turns.get(expert, Turn.LEASED) is Turn.LEASED
        and not blinding.exposed(session, expert, case.id, before=moment)
    ]
    if not blind:
        raise Refused(
            "No expert is left who has not seen this case. Decide it, or have an admin enrol "
            "another expert."
        )
    lapsed = {"turn": Turn.LEASED, "leased_at": study.created_at, "expires_at": study.created_at}
    place = {"study_id": study.id, "case_id": case.id, "round": 1, "level": Level.EXPERT}
    session.add_all(
        Assignment(reader_id=expert, **place, **lapsed) for expert in blind if expert not in turns
    )
