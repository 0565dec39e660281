"""How far a study has come. Counts only, so it is safe to show to its readers."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import BigInteger, cast, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.reading.seats import offered
from polypdesk.core.statistics.reads import Ints
from polypdesk.core.studies import get_study, seats_a_case
from polypdesk.db.columns import arrays, bit, place_in
from polypdesk.db.statements import unindexed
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
    kind = place_in(Source, Case.source)
    coded = (cast(Case.id, BigInteger) * len(Source) + kind) * 2 + bit(offered(Level.NOVICE), 0)
    in_use = select(coded).where(Case.study_id == study.id, Case.status.in_(IN_USE))
    [cases] = arrays(session, in_use)
    ids, sources = np.divmod(cases >> 1, len(Source))
    made = first_reads(session, study, ids)
    made[Level.NOVICE] = made[Level.NOVICE][cases & 1 > 0]
    reads = {
        level: (int(np.minimum(made[level], seats).sum()), seats * len(made[level]))
        for level in Level
        if (seats := seats_a_case(session, study, level))
    }
    counts = zip(Source, np.bincount(sources).tolist(), strict=False)
    return StudyProgress(len(ids), {source: count for source, count in counts if count}, reads)


def first_reads(session: Session, study: Study, case_ids: Ints) -> dict[Level, Ints]:
    """For each level, the first-round reads of each of these cases. One pass counts them all."""
    seat = cast(Assignment.case_id, BigInteger) * 2 + bit(Assignment.level == Level.EXPERT, 0)
    made = select(seat).where(unindexed(Assignment.study_id) == study.id)
    [seats] = arrays(session, made.where(Assignment.round == 1, Assignment.turn == Turn.READ))
    counts = np.bincount(seats, minlength=2 * case_ids.max(initial=0) + 2)
    return {Level.EXPERT: counts[2 * case_ids + 1], Level.NOVICE: counts[2 * case_ids]}


def readers(session: Session, reviewer: User, study: Study) -> list[Reader]:
    require(reviewer, Role.REVIEWER)
    answered = select(func.count()).select_from(Assignment)
    answered = answered.filter_by(study_id=study.id, reader_id=User.id, turn=Turn.READ)
    rows = select(User, Enrolment.level, answered.scalar_subquery()).join(Enrolment)
    rows = rows.where(Enrolment.study_id == study.id, Enrolment.active)
    return [Reader(*row) for row in session.execute(rows.order_by(User.folded_name))]
