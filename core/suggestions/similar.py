"""The confirmed cases that look most like a case, to the model."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.snapshots import GROUP
from polypdesk.core.network.ranking import most_similar
from polypdesk.core.reading import blinding
from polypdesk.core.review.queue import first_frames
from polypdesk.core.suggestions.stored import unpack_embedding
from polypdesk.db.tables import Case, Suggestion, User
from polypdesk.db.terms import Answer, CaseStatus, Role, Source

SHOWN = 4
# Few enough embeddings to stay in the processor's cache.
AT_ONCE = 128


@dataclass(frozen=True)
class Lookalike:
    frame: str
    label: Answer | None
    source: Source


def nearest(session: Session, reviewer: User, model_id: int, case: Case) -> list[int]:
    """Ids, nearest first, of cases of other groups that histology or a reviewer has confirmed."""
    require(reviewer, Role.REVIEWER)
    own = session.get(Suggestion, (model_id, case.id))
    if own is None:
        return []
    listing = select(Case.id, Suggestion.embedding).join(Suggestion)
    listing = listing.where(
        Suggestion.model_id == model_id,
        Case.status == CaseStatus.ACTIVE,
        Case.source.in_([Source.HISTOLOGY, Source.DECISION]),
        GROUP.is_distinct_from(case.group_id or case.id),
        ~blinding.masked(session, reviewer),
    )
    best: list[tuple[int, float]] = []
    embedding, streamed = unpack_embedding(own.embedding), {"yield_per": AT_ONCE}
    for rows in session.connection().execute(listing, execution_options=streamed).partitions():
        others = {case_id: unpack_embedding(packed) for case_id, packed in rows}
        best += most_similar(embedding, others, limit=SHOWN)
    return [case_id for case_id, _ in sorted(best, key=lambda each: -each[1])[:SHOWN]]


def show(session: Session, reviewer: User, case_ids: list[int]) -> list[Lookalike]:
    """An exposure. It is apart from the search, which is too long to hold the database for."""
    require(reviewer, Role.REVIEWER)
    visible = select(Case).where(Case.id.in_(case_ids), ~blinding.masked(session, reviewer))
    cases = sorted(session.scalars(visible), key=lambda case: case_ids.index(case.id))
    blinding.expose(session, reviewer, [case.id for case in cases], where="audit")
    return [
        Lookalike(frame, case.label, case.source)
        for case in cases
        for frame in first_frames(session, [case])
    ]
