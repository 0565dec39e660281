"""What an import would do to the curated labels, worked out without writing anything."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.orm import Session

from polypdesk.core.curation import labels
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.db.tables import Study
from polypdesk.db.terms import Answer

# By case and reader; None is no vote.
Votes = Mapping[tuple[int, int], Answer | None]


@dataclass(frozen=True)
class LabelEffect:
    gained: int
    changed: int
    lost: int


def label_effect(
    session: Session, study: Study, votes: Votes, histology: Mapping[int, Answer | None]
) -> LabelEffect:
    """Cases that are not stored yet have negative ids."""
    quorum = protocol_of(session, study).quorum
    case_ids = {case_id for case_id, _ in votes} | histology.keys()
    moves = [
        (was.answer, will.answer)
        for _, was, will in labels.changes(
            session,
            study,
            case_ids,
            quorum=quorum,
            supposed_votes=votes,
            supposed_histology=histology,
        )
    ]
    cast = defaultdict(list)
    for (case_id, _), answer in votes.items():
        if answer:
            cast[case_id].append(answer)
    for new in (case_id for case_id in case_ids if case_id < 0):
        will = labels.curate(
            votes=cast[new], quorum=quorum, histology=histology.get(new), ruling=None
        )
        moves.append((None, will.answer))
    return LabelEffect(
        gained=sum(bool(will and not was) for was, will in moves),
        changed=sum(bool(was and will and was != will) for was, will in moves),
        lost=sum(bool(was and not will) for was, will in moves),
    )
