"""Setting cases aside for teaching. Novices then practise on them, and no longer read them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, cast, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.names import counted
from polypdesk.core.progress import first_reads
from polypdesk.core.reading.masked_cases import masked_cases
from polypdesk.core.revisions import revision
from polypdesk.core.statistics.reads import Ints
from polypdesk.core.studies import seats_a_case
from polypdesk.db.columns import arrays, bit, place_in
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Assignment, Attempt, Case, Study, User, now
from polypdesk.db.terms import Answer, CaseStatus, Level, Role, Source, Turn

TAUGHT = tuple(answer for answer in Answer if answer is not Answer.CANNOT_ASSESS)
MOST_A_CLASS = 1000
# The fewest masked cases that a draw by class may take from. Its size would tell of fewer.
CROWD = 20


class Shelf(NamedTuple):
    answer: Answer
    set_aside: int
    # Cases with histology that are not set aside.
    available: int


class Stock(NamedTuple):
    shelves: list[Shelf]
    # On no shelf, since the admin has yet to read them.
    masked: int


def teachable(study: Study) -> tuple[ColumnElement[bool], ...]:
    """A case that loses its label, or is excluded, rests until it has one again."""
    return Case.study_id == study.id, Case.status == CaseStatus.ACTIVE, Case.label.in_(TAUGHT)


def stock(session: Session, admin: User, study: Study) -> Stock:
    require(admin, Role.ADMIN)
    cases, masked = _candidates(session, admin, study)
    shelves = [Shelf(answer, aside, len(ids)) for answer, aside, ids in _shelves(cases[~masked])]
    return Stock([each for each in shelves if each.set_aside or each.available], int(masked.sum()))


def _candidates(session: Session, admin: User, study: Study) -> tuple[Ints, NDArray[np.bool_]]:
    """The cases that are set aside or have histology, coded, and which of them are masked."""
    kind = place_in(TAUGHT, Case.label)
    coded = (cast(Case.id, BigInteger) * len(TAUGHT) + kind) * 2 + bit(Case.teaching, 0)
    wanted = Case.teaching | (Case.source == Source.HISTOLOGY)
    [cases] = arrays(session, select(coded).where(wanted, *teachable(study)))
    masked = masked_cases(session, admin, study, revision(session))
    return cases, np.isin((cases >> 1) // len(TAUGHT), masked)


def _shelves(cases: Ints) -> list[tuple[Answer, int, Ints]]:
    """For each class: how many are set aside, and the ids of its other cases with histology."""
    (ids, kinds), aside = np.divmod(cases >> 1, len(TAUGHT)), cases & 1 > 0
    return [
        (answer, int(np.count_nonzero(aside & (kinds == code))), ids[~aside & (kinds == code)])
        for code, answer in enumerate(TAUGHT)
    ]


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
    require(admin, Role.ADMIN)
    cases, masked = _candidates(session, admin, study)
    shelves, picked = _shelves(cases if masked.sum() >= CROWD else cases[~masked]), list[int]()
    every = np.sort(np.concatenate([ids for _, _, ids in shelves]))
    made = first_reads(session, study, every)
    merits = made[Level.NOVICE] << 32 | made[Level.EXPERT]
    for _, aside, ids in shelves:
        merit, enough = merits[every.searchsorted(ids)], len(picked) + per_class - aside
        for worth in np.unique(merit)[::-1]:
            if len(picked) < enough:
                equals = select(Case.id).where(
                    among(session, Case.id, ids[merit == worth].tolist())
                )
                picked += session.scalars(equals.order_by(Case.code).limit(enough - len(picked)))
    return picked


def reads_given_up(session: Session, admin: User, study: Study, case_ids: Collection[int]) -> int:
    """How many novices' reads that the protocol still wants would never be made."""
    require(admin, Role.ADMIN)
    seats = seats_a_case(session, study, Level.NOVICE)
    read = Assignment.case_id == Case.id, Assignment.round == 1, Assignment.turn == Turn.READ
    novices = select(func.count()).where(*read, Assignment.level == Level.NOVICE).correlate(Case)
    made = select(novices.scalar_subquery()).select_from(Case)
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
