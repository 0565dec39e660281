"""How far a study has come. Counts only, so it is safe to show to its readers."""

from dataclasses import dataclass

from sqlalchemy import ScalarSelect, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.reading.seats import offered
from polypdesk.core.studies import get_study, seats_a_case
from polypdesk.db.tables import Assignment, Case, Enrolment, Study, User
from polypdesk.db.terms import CaseStatus, Level, Role, Source, Turn

IN_USE = (CaseStatus.ACTIVE, CaseStatus.NO_FRAMES)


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
    in_use = Case.study_id == study.id, Case.status.in_(IN_USE)
    sources = select(Case.source, func.count()).where(*in_use).group_by(Case.source)
    by_source = dict(session.execute(sources).all())
    reads = {}
    for level in Level:
        if seats := seats_a_case(session, study, level):
            counts = select(reads_made(level).label("reads"), func.count()).select_from(Case)
            cases = session.execute(counts.where(*in_use, offered(level)).group_by("reads")).all()
            made = sum(min(each, seats) * count for each, count in cases)
            reads[level] = made, seats * sum(count for _, count in cases)
    return StudyProgress(sum(by_source.values()), by_source, reads)


def reads_made(level: Level) -> ScalarSelect[int]:
    """A case's first-round reads of this level."""
    made = select(func.count()).select_from(Assignment).where(Assignment.case_id == Case.id)
    return made.filter_by(round=1, level=level, turn=Turn.READ).correlate(Case).scalar_subquery()


def readers(session: Session, reviewer: User, study: Study) -> list[Reader]:
    require(reviewer, Role.REVIEWER)
    answered = select(func.count()).select_from(Assignment)
    answered = answered.filter_by(study_id=study.id, reader_id=User.id, turn=Turn.READ)
    rows = select(User, Enrolment.level, answered.scalar_subquery()).join(Enrolment)
    rows = rows.where(Enrolment.study_id == study.id, Enrolment.active)
    return [Reader(*row) for row in session.execute(rows.order_by(User.folded_name))]
