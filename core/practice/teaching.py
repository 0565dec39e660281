"""Setting cases aside for teaching. Novices then practise on them, and no longer read them."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.names import counted
from polypdesk.core.progress import reads_made
from polypdesk.core.studies import seats_a_case
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Assignment, Attempt, Case, Study, User, now
from polypdesk.db.terms import Answer, CaseStatus, Level, Role, Source, Turn

TAUGHT = tuple(answer for answer in Answer if answer is not Answer.CANNOT_ASSESS)
MOST_A_CLASS = 1000


class Stock(NamedTuple):
    answer: Answer
    set_aside: int
    # Cases with histology that are not set aside.
    available: int


def teachable(study: Study) -> tuple[ColumnElement[bool], ...]:
    """A case that loses its label, or is excluded, rests until it has one again."""
    return Case.study_id == study.id, Case.status == CaseStatus.ACTIVE, Case.label.in_(TAUGHT)


def stock(session: Session, admin: User, study: Study) -> list[Stock]:
    require(admin, Role.ADMIN)
    proven = ~Case.teaching & (Case.source == Source.HISTOLOGY)
    counts = select(Case.label, func.count().filter(Case.teaching), func.count().filter(proven))
    rows = session.execute(counts.where(*teachable(study)).group_by(Case.label))
    found = {label: (aside, available) for label, aside, available in rows}
    return [Stock(answer, *found[answer]) for answer in TAUGHT if any(found.get(answer, ()))]


def listed(session: Session, admin: User, study: Study) -> list[int]:
    require(admin, Role.ADMIN)
    return list(session.scalars(select(Case.id).filter_by(study_id=study.id, teaching=True)))


def by_code(session: Session, admin: User, study: Study, codes: Collection[str]) -> list[int]:
    require(admin, Role.ADMIN)
    named = select(Case.id).where(Case.study_id == study.id, among(session, Case.code, codes))
    return list(session.scalars(named))


def pick(session: Session, admin: User, study: Study, per_class: int) -> list[int]:
    """Cases with histology that would bring each class up to this many.

    Those that novices have read come first, since they cost the study nothing; then those with
    experts' findings to show; otherwise the choice is random.
    """
    best = reads_made(Level.NOVICE).desc(), reads_made(Level.EXPERT).desc(), Case.code
    proven = select(Case.id).where(*teachable(study), ~Case.teaching)
    proven = proven.filter_by(source=Source.HISTOLOGY).order_by(*best)
    return [
        case_id
        for each in stock(session, admin, study)
        if per_class > each.set_aside
        for case_id in session.scalars(
            proven.filter_by(label=each.answer).limit(per_class - each.set_aside)
        )
    ]


def reads_given_up(session: Session, admin: User, study: Study, case_ids: Collection[int]) -> int:
    """How many novices' reads that the protocol still wants would never be made."""
    require(admin, Role.ADMIN)
    seats = seats_a_case(session, study, Level.NOVICE)
    made = select(reads_made(Level.NOVICE)).select_from(Case)
    made = made.where(among(session, Case.id, case_ids), ~Case.teaching)
    return 0 if study.closed else sum(max(0, seats - count) for count in session.scalars(made))


def set_aside(
    session: Session, admin: User, study: Study, case_ids: Collection[int], *, giving_up: int = 0
) -> None:
    """`giving_up` is how many novices' reads the admin has agreed to do without."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    chosen = among(session, Case.id, case_ids)
    fit = session.scalars(select(func.count()).where(chosen, *teachable(study))).one()
    if unfit := len(set(case_ids)) - fit:
        raise Refused(
            f"A teaching case needs frames and a label: leave out {counted(unfit, 'case')}."
        )
    if (lost := reads_given_up(session, admin, study, case_ids)) > giving_up:
        raise Refused(f"This would cost the study {counted(lost, 'read')} by novices.")
    session.execute(update(Case).where(chosen).values(teaching=True))
    leases = update(Assignment).filter_by(level=Level.NOVICE, round=1, turn=Turn.LEASED)
    leases = leases.where(among(session, Assignment.case_id, case_ids))
    session.execute(leases.values(expires_at=now()))
    audit.record(session, admin, "teaching.set_aside", case_ids=sorted(case_ids))


def practised(session: Session, admin: User, case_ids: Collection[int]) -> int:
    """How many of these cases' answers have been shown to someone in practice."""
    require(admin, Role.ADMIN)
    shown = among(session, Attempt.case_id, case_ids), Attempt.answer.is_not(None)
    return session.scalars(select(func.count(Attempt.case_id.distinct())).where(*shown)).one()


def put_back(session: Session, admin: User, study: Study, case_ids: Collection[int]) -> None:
    """Practice answers stay in their readers' curves, and their exposures stay too."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    chosen = update(Case).where(Case.study_id == study.id, among(session, Case.id, case_ids))
    session.execute(chosen.values(teaching=False))
    audit.record(session, admin, "teaching.put_back", case_ids=sorted(case_ids))
