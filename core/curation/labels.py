"""The curated label and the doubts about it: derived here, and kept on the case for queries."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select, update
from sqlalchemy.orm import Session, aliased

from polypdesk.core.curation.doubts import NO_DOUBT, Doubt
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.db.statements import among, lock, rows_among
from polypdesk.db.tables import Assignment, Case, Decision, Histology, Read, Study
from polypdesk.db.terms import Answer, Level, Source, Verdict


class CuratedLabel(NamedTuple):
    answer: Answer | None
    source: Source


class Ruling(NamedTuple):
    """The standing decision, as it bears on the standing histology."""

    answer: Answer | None
    saw_histology: bool = False
    sets_histology_aside: bool = False
    verdict: Verdict | None = Verdict.DECIDED
    last_read_id: int = 0
    votes: int = 0


_UNRULED = Ruling(None, verdict=None)
# A read's id, and a doubt that it raises by itself.
Mark = tuple[int, Doubt]
State = tuple[CuratedLabel, int]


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


def doubt(
    *,
    votes: Sequence[Answer],
    quorum: int,
    histology: Answer | None,
    ruling: Ruling | None,
    marks: Iterable[Mark] = (),
) -> Doubt:
    """What a reviewer has yet to look at. A verdict covers what was before the reviewer."""
    ruling = ruling or _UNRULED
    found, agreed = NO_DOUBT, consensus(votes, quorum)
    awaited = ruling.verdict is Verdict.REREAD and len(votes) <= ruling.votes
    looked = awaited or ruling.verdict in (Verdict.DECIDED, Verdict.SET_ASIDE)
    stands = None if ruling.sets_histology_aside else histology
    for read_id, mark in marks:
        known = looked and read_id <= ruling.last_read_id
        if not known and not (mark is Doubt.CANCER and stands is Answer.CANCER):
            found |= mark
    if awaited:
        return found | Doubt.AWAITED
    if ruling.verdict is Verdict.REREAD:
        found |= Doubt.RETURNED
    elif ruling.verdict is Verdict.REOPENED:
        found |= Doubt.REOPENED
    if not ruling.answer and len(set(votes)) > 1:
        found |= Doubt.SPLIT if not agreed else NO_DOUBT if looked else Doubt.DISSENT
    if stands and not ruling.saw_histology and ruling.answer != stands:
        if differ_on_lesion(stands, agreed):
            found |= Doubt.LESION
        elif (ruling.answer or agreed) not in (stands, Answer.CANNOT_ASSESS, None):
            found |= Doubt.HISTOLOGY
    if Doubt.LESION in found or (Doubt.SPLIT in found and not stands):
        found |= Doubt.UNLABELLED
    return found


def changes(
    session: Session,
    study: Study,
    case_ids: Collection[int] | None = None,
    *,
    quorum: int,
    supposed_votes: Mapping[tuple[int, int], Answer | None] = {},
    supposed_histology: Mapping[int, Answer | None] = {},
) -> list[tuple[int, CuratedLabel, CuratedLabel]]:
    """Each case whose label would change on these terms: its id, its label, the new one.

    A supposed vote, by case and reader, replaces that reader's. Supposed histology is a new record.
    """
    derived = _derive(session, study, case_ids, quorum, supposed_votes, supposed_histology)
    return [(case_id, was, will) for case_id, (was, _), (will, _) in derived if was != will]


def refresh(session: Session, study: Study, case_ids: Collection[int] | None = None) -> None:
    """Call in the transaction of any change to reads, histology, decisions or the quorum."""
    lock(session, study.id)
    quorum, by_state = protocol_of(session, study).quorum, defaultdict(list)
    for case_id, was, will in _derive(session, study, case_ids, quorum, {}, {}):
        if was != will:
            by_state[will].append(case_id)
    for ((answer, source), doubted), ids in by_state.items():
        statement = update(Case).where(among(session, Case.id, ids))
        session.execute(statement.values(label=answer, source=source, doubt=doubted))


def _derive(
    session: Session,
    study: Study,
    case_ids: Collection[int] | None,
    quorum: int,
    supposed_votes: Mapping[tuple[int, int], Answer | None],
    supposed_histology: Mapping[int, Answer | None],
) -> Iterator[tuple[int, State, State]]:
    """Each case's id, with its label and doubt as stored and as they should be."""

    @cache  # a large study has few distinct panels of votes
    def state(
        votes: tuple[Answer, ...], histology: Answer | None, ruling: Ruling | None, *marks: Mark
    ) -> State:
        label = curate(votes=votes, quorum=quorum, histology=histology, ruling=ruling)
        found = doubt(votes=votes, quorum=quorum, histology=histology, ruling=ruling, marks=marks)
        return label, int(found)

    def rows(statement: Select[*tuple[Any, ...]]) -> Sequence[Sequence[Any]]:
        if case_ids is None:
            return session.connection().execute(statement.where(Case.study_id == study.id)).all()
        return rows_among(session, statement, Case.id, case_ids)

    session.flush()
    votes: dict[int, tuple[Answer, ...]] = defaultdict(tuple)
    for case_id, reader_id, answer in rows(_VOTES):
        if answer and (case_id, reader_id) not in supposed_votes:
            votes[case_id] += (answer,)
    for (case_id, _), answer in supposed_votes.items():
        votes[case_id] += (answer,) if answer else ()
    marks: dict[int, list[Mark]] = defaultdict(list)
    for case_id, read_id, *raised in rows(_MARKS):
        marks[case_id] += [(read_id, mark) for mark in compress(_MARKED, raised)]
    for row in rows(_FACTS):
        case_id, label, source, doubted, histology_id, histology, verdict, *decision = row
        if case_id in supposed_histology:
            histology_id, histology = None, supposed_histology[case_id]
        ruling = None
        if verdict:
            decided, seen_id, aside, last_read_id, voted = decision
            saw = histology_id is not None and seen_id == histology_id
            ruling = Ruling(decided, saw, saw and aside, verdict, last_read_id, voted)
        fresh = state(votes[case_id], histology, ruling, *marks.get(case_id, ()))
        yield case_id, (CuratedLabel(label, source), doubted), fresh


# The rows that stand for a case, to join on.
STANDING_HISTOLOGY = (
    Histology.id
    == select(func.max(Histology.id)).filter_by(case_id=Case.id).correlate(Case).scalar_subquery()
)
STANDING_DECISION = (
    Decision.id
    == select(func.max(Decision.id)).filter_by(case_id=Case.id).correlate(Case).scalar_subquery()
)
# The standing decisions that set a histology record aside, whether or not that record stands.
ASIDES = (
    select(Decision)
    .join_from(Case, Decision, STANDING_DECISION)
    .where(Decision.sets_histology_aside)
)
# A reader counts with their unaided read, or their aided one if they have no other.
COUNTED_READ = Read.id == func.coalesce(Assignment.unaided_read_id, Assignment.read_id)

_VOTES = (
    select(Case.id, Assignment.reader_id, Read.answer)
    .join_from(Case, Assignment)
    .join(Read, COUNTED_READ)
    .where(Assignment.round == 1, Read.level == Level.EXPERT)
)
_unaided = aliased(Read)
_last = Read.sequence == Assignment.sequence
_MARKED = {
    Doubt.FLAGGED: Read.flagged & _last,
    Doubt.CANCER: (Read.answer == Answer.CANCER) & (_last | (Read.id == _unaided.id)),
    Doubt.CHANGED: (Read.id == Assignment.read_id)
    & (Read.answer != _unaided.answer)
    & (Read.level == Level.EXPERT)
    & (Read.round == 1),
}
_MARKS = (
    select(Case.id, Read.id, *_MARKED.values())
    .join_from(Case, Read)
    .join(
        Assignment,
        (Assignment.case_id == Read.case_id)
        & (Assignment.reader_id == Read.reader_id)
        & (Assignment.round == Read.round),
    )
    .outerjoin(_unaided, _unaided.id == Assignment.unaided_read_id)
    .where(Read.flagged | Read.aided | (Read.answer == Answer.CANCER))
)
_FACTS = (
    select(
        Case.id,
        Case.label,
        Case.source,
        Case.doubt,
        Histology.id,
        Histology.answer,
        Decision.verdict,
        Decision.answer,
        Decision.histology_id,
        Decision.sets_histology_aside,
        Decision.last_read_id,
        Decision.votes,
    )
    .outerjoin_from(Case, Histology, STANDING_HISTOLOGY)
    .outerjoin(Decision, STANDING_DECISION)
)
