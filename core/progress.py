"""How far a study has come. Counts only, so it is safe to show to its readers."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ScalarSelect, case, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.reading.seats import offered
from polypdesk.core.studies import get_study, seats_a_case
from polypdesk.db.tables import Assignment, Case, Enrolment, Study, User
from polypdesk.db.terms import CaseStatus, Level, Role, Source, Turn

IN_USE = (CaseStatus.ACTIVE, CaseStatus.NO_FRAMES)
_FIRST_READ = (
    (Assignment.case_id == Case.id) & (Assignment.round == 1) & (Assignment.turn == Turn.READ)
)


@dataclass(frozen=True)
class StudyProgress:
    cases: int
    by_source: dict[Source, int]
    # For each level: the reads that count towards the protocol, and how many it wants.
    reads: dict[Level, tuple[int, int]]

    @property
    def labelled(self) -> int:
        unlabelled = (Source.NONE, Source.CONFLICT)
        return sum(count for source, count in self.by_source.items() if source not in unlabelled)


@dataclass(frozen=True)
class Reader:
    user: User
    level: Level
    answered: int


def study_progress(session: Session, user: User, study: Study) -> StudyProgress:
    get_study(session, user, study.code)
    # A case's reads of each level, or null where that level is not offered the case.
    made = [
        case((offered(level), func.count().filter(Assignment.level == level))).label(level)
        for level in Level
    ]
    cases = select(Case.source, *made).where(Case.study_id == study.id, Case.status.in_(IN_USE))
    kinds = cases.outerjoin(Assignment, _FIRST_READ).group_by(Case.id).subquery().c
    rows = session.execute(select(*kinds, func.count().label("cases")).group_by(*kinds)).all()
    by_source: Counter[Source] = Counter()
    for row in rows:
        by_source[row.source] += row.cases
    reads = {}
    for level in Level:
        if seats := seats_a_case(session, study, level):
            on_offer = [row for row in rows if row._mapping[level] is not None]
            counted = sum(min(row._mapping[level], seats) * row.cases for row in on_offer)
            reads[level] = counted, seats * sum(row.cases for row in on_offer)
    return StudyProgress(by_source.total(), dict(by_source), reads)


def reads_made(level: Level) -> ScalarSelect[int]:
    """A case's first-round reads of this level."""
    made = select(func.count()).where(_FIRST_READ, Assignment.level == level)
    return made.correlate(Case).scalar_subquery()


def readers(session: Session, reviewer: User, study: Study) -> list[Reader]:
    require(reviewer, Role.REVIEWER)
    answered = select(func.count()).select_from(Assignment)
    answered = answered.filter_by(study_id=study.id, reader_id=User.id, turn=Turn.READ)
    rows = select(User, Enrolment.level, answered.scalar_subquery()).join(Enrolment)
    rows = rows.where(Enrolment.study_id == study.id, Enrolment.active)
    return [Reader(*row) for row in session.execute(rows.order_by(User.folded_name))]
