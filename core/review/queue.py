"""Which case a reviewer looks at next. Cases still ahead of them as a reader are in no list."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.doubts import Doubt
from polypdesk.core.curation.labels import STANDING_DECISION
from polypdesk.core.reading import blinding
from polypdesk.core.reading.masked_cases import masked_cases
from polypdesk.core.revisions import revision
from polypdesk.db.columns import arrays, bit
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Case, CaseChange, Decision, Frame, Hold, Study, User, now
from polypdesk.db.terms import Answer, CaseStatus, Role, Verdict

AHEAD = 4
HOLD = timedelta(minutes=10)
SETTLED = 100
# Up to this many cases, the mask is quicker to work out for them than to keep for the study.
FEW = 2000


@dataclass(frozen=True)
class Tally:
    waiting: int
    awaiting_a_read: int
    decided: int
    # Of those decided: by a reviewer who had also read the case.
    decided_by_a_reader: int


@dataclass(frozen=True)
class Settled:
    code: str
    name: str
    outcome: Answer | Verdict | CaseStatus


def upcoming(
    session: Session, reviewer: User, study: Study, *, passed: Collection[str] = ()
) -> list[Case]:
    """The most doubtful cases, less those passed over. One that a colleague has open comes last."""
    require(reviewer, Role.REVIEWER)
    lock(session, study.id)  # until the hold is taken
    held = set(session.scalars(select(Hold.case_id).where(*_held_by_others(reviewer, study.id))))
    order, wanted = (Case.doubt.desc(), Case.shuffle.desc()), AHEAD + len(held)
    doubtful = select(Case.id).where(*_doubtful(study)).order_by(*order)
    doubtful = doubtful.where(~among(session, Case.code, passed)) if passed else doubtful
    # As a value, not a condition, which PostgreSQL would spend longer planning than running.
    visible = select(Case).where(bit(blinding.masked(session, reviewer), 0) == 0)
    visible = visible.order_by(*order).limit(wanted)
    # Asked about the whole queue, PostgreSQL would first gather all of the reviewer's reads.
    size = 2 * wanted
    while True:
        head = session.scalars(doubtful.limit(size)).all()
        found = session.scalars(visible.where(among(session, Case.id, head))).all()
        if len(found) == wanted or len(head) < size:
            return sorted(found, key=lambda case: case.id in held)[:AHEAD]
        size *= 8


def waits(case: Case) -> bool:
    return case.status is CaseStatus.ACTIVE and case.doubt > Doubt.AWAITED


def first_frames(session: Session, cases: Collection[Case]) -> list[str]:
    """Pixels may be fetched ahead: unlike reads and histology, they are no exposure."""
    shown = select(Frame.case_id, Frame.code).where(~Frame.dropped).order_by(Frame.id.desc())
    found = dict(session.execute(shown.where(Frame.case_id.in_([c.id for c in cases]))).all())
    return [found[case.id] for case in cases if case.id in found]


def hold(session: Session, reviewer: User, case: Case) -> bool:
    """Note that the reviewer has this case open, and tell whether a colleague has too."""
    mine = {"study_id": case.study_id, "reviewer_id": reviewer.id}
    held = {"case_id": case.id, "expires_at": now() + HOLD}
    if not session.connection().execute(update(Hold).filter_by(**mine).values(held)).rowcount:
        session.add(Hold(**mine, **held))
    others = select(Hold).where(Hold.case_id == case.id, *_held_by_others(reviewer, case.study_id))
    return bool(session.scalar(select(others.exists())))


def count_waiting(session: Session, reviewer: User, study: Study) -> int:
    require(reviewer, Role.REVIEWER)
    [doubtful] = arrays(session, select(Case.id).where(*_doubtful(study)))
    if len(doubtful) <= FEW:
        visible = among(session, Case.id, doubtful.tolist()), ~blinding.masked(session, reviewer)
        return session.scalars(select(func.count()).where(*visible)).one()
    masked = masked_cases(session, reviewer, study, revision(session))
    return int(np.count_nonzero(~np.isin(doubtful, masked)))


def count_masked(session: Session, reviewer: User, study: Study) -> int:
    """All the cases ahead of the reviewer: how many of them are doubtful would tell of reads."""
    require(reviewer, Role.REVIEWER)
    return blinding.count_masked(session, reviewer, study)


def tally(session: Session, reviewer: User, study: Study) -> Tally:
    waiting = count_waiting(session, reviewer, study)
    awaited = select(func.count()).where(*_active(study), Case.doubt == int(Doubt.AWAITED))
    own = select(Decision.reviewer_also_read, func.count()).join(Case)
    own = own.where(*_active(study), STANDING_DECISION, Decision.answer.is_not(None))
    decided = dict(session.execute(own.group_by(Decision.reviewer_also_read)).all())
    return Tally(waiting, session.scalar(awaited) or 0, sum(decided.values()), decided.get(True, 0))


def settled(session: Session, reviewer: User, study: Study) -> list[Settled]:
    """The cases that were last dealt with, newest first. Listing them is an exposure."""
    require(reviewer, Role.REVIEWER)
    ruled = select(Decision.created_at, Case.id, Decision.answer, Decision.verdict).join(Case)
    ruled = ruled.where(*_active(study), STANDING_DECISION, Decision.verdict != Verdict.REOPENED)
    when = select(func.max(CaseChange.created_at)).filter_by(case_id=Case.id).scalar_subquery()
    out = select(when, Case.id, Case.status)
    out = out.where(Case.study_id == study.id, Case.status == CaseStatus.EXCLUDED)
    rows: list[Sequence[Any]] = [
        *session.execute(ruled.order_by(Decision.id.desc()).limit(SETTLED)),
        *session.execute(out.order_by(when.desc()).limit(SETTLED)),
    ]
    rows = sorted(rows, key=lambda row: row[0], reverse=True)[:SETTLED]
    outcomes = {row[1]: row[2] or row[3] for row in rows}
    visible = among(session, Case.id, outcomes), ~blinding.masked(session, reviewer)
    cases = {case.id: case for case in session.scalars(select(Case).where(*visible))}
    blinding.expose(session, reviewer, cases, where="review")
    return [
        Settled(cases[case_id].code, cases[case_id].name, outcome)
        for case_id, outcome in outcomes.items()
        if case_id in cases
    ]


def _active(study: Study) -> tuple[ColumnElement[bool], ...]:
    return Case.study_id == study.id, Case.status == CaseStatus.ACTIVE


def _doubtful(study: Study) -> tuple[ColumnElement[bool], ...]:
    return *_active(study), Case.doubt > int(Doubt.AWAITED)


def _held_by_others(reviewer: User, study_id: int) -> tuple[ColumnElement[bool], ...]:
    return Hold.study_id == study_id, Hold.reviewer_id != reviewer.id, Hold.expires_at > now()
