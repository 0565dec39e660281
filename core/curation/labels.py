"""The curated label. It is derived here, and kept on the case for filters and exports."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from polypdesk.core.reading.protocol import protocol_of
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Assignment, Case, Decision, Histology, Read, Study
from polypdesk.db.terms import Answer, Level, Source


class CuratedLabel(NamedTuple):
    answer: Answer | None
    source: Source


class Ruling(NamedTuple):
    """The standing decision, as it bears on the standing histology."""

    answer: Answer | None
    saw_histology: bool = False
    sets_histology_aside: bool = False


def consensus(votes: Sequence[Answer], quorum: int) -> Answer | None:
    """A strict majority of the experts' votes, with at least the quorum behind it."""
    for answer, count in Counter(votes).most_common(1):
        if 2 * count > len(votes) and count >= quorum:
            return answer
    return None


def differ_on_lesion(one: Answer | None, other: Answer | None) -> bool:
    """Whether one says normal and the other a lesion. 'Cannot assess' says neither."""
    pair = {one, other}
    return Answer.NORMAL in pair and bool(pair - {Answer.NORMAL, Answer.CANNOT_ASSESS, None})


def curate(
    *, votes: Sequence[Answer], quorum: int, histology: Answer | None, ruling: Ruling | None
) -> CuratedLabel:
    agreed = consensus(votes, quorum)
    if histology and not (ruling and ruling.sets_histology_aside):
        looked = ruling is not None and (ruling.saw_histology or ruling.answer == histology)
        if differ_on_lesion(histology, agreed) and not looked:
            return CuratedLabel(None, Source.CONFLICT)
        return CuratedLabel(histology, Source.HISTOLOGY)
    if ruling and ruling.answer:
        return CuratedLabel(ruling.answer, Source.DECISION)
    return CuratedLabel(agreed, Source.CONSENSUS if agreed else Source.NONE)


def changes(
    session: Session, study: Study, case_ids: Collection[int] | None = None, *, quorum: int
) -> list[tuple[int, CuratedLabel, CuratedLabel]]:
    """Each case whose stored label is not what this quorum gives: its id, that label, the new."""
    chosen = Case.study_id == study.id if case_ids is None else among(session, Case.id, case_ids)
    session.flush()
    connection = session.connection()
    votes: dict[int, list[Answer]] = defaultdict(list)
    for case_id, answer in connection.execute(_VOTES.where(chosen)):
        assert answer is not None
        votes[case_id].append(answer)
    found = []
    for row in connection.execute(_FACTS.where(chosen)):
        case_id, label, source, histology_id, histology, decision_id, decided, seen_id, aside = row
        saw = histology_id is not None and seen_id == histology_id
        ruling = Ruling(decided, saw, saw and aside) if decision_id else None
        fresh = curate(votes=votes[case_id], quorum=quorum, histology=histology, ruling=ruling)
        if fresh != (label, source):
            found.append((case_id, CuratedLabel(label, source), fresh))
    return found


def refresh(session: Session, study: Study, case_ids: Collection[int] | None = None) -> None:
    """Call in the transaction of any change to reads, histology, decisions or the quorum."""
    lock(session, study.id)
    quorum = protocol_of(session, study).quorum
    by_label = defaultdict(list)
    for case_id, _, fresh in changes(session, study, case_ids, quorum=quorum):
        by_label[fresh].append(case_id)
    for (answer, source), ids in by_label.items():
        statement = update(Case).where(among(session, Case.id, ids))
        session.execute(statement.values(label=answer, source=source))


# The rows that stand for a case, to join on.
STANDING_HISTOLOGY = (
    Histology.id
    == select(func.max(Histology.id)).filter_by(case_id=Case.id).correlate(Case).scalar_subquery()
)
STANDING_DECISION = (
    Decision.id
    == select(func.max(Decision.id)).filter_by(case_id=Case.id).correlate(Case).scalar_subquery()
)
# A reader counts with their unaided read, or their aided one if they have no other.
COUNTED_READ = Read.id == func.coalesce(Assignment.unaided_read_id, Assignment.read_id)

_VOTES = (
    select(Case.id, Read.answer)
    .join_from(Case, Assignment)
    .join(Read, COUNTED_READ)
    .where(Assignment.round == 1, Read.level == Level.EXPERT)
)
_FACTS = (
    select(
        Case.id,
        Case.label,
        Case.source,
        Histology.id,
        Histology.answer,
        Decision.id,
        Decision.answer,
        Decision.histology_id,
        Decision.sets_histology_aside,
    )
    .outerjoin_from(Case, Histology, STANDING_HISTOLOGY)
    .outerjoin(Decision, STANDING_DECISION)
)
