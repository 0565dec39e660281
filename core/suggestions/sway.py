"""Which first reads the model had a chance to change, with nothing else to share the credit."""

from sqlalchemy import Select, exists, select
from sqlalchemy.orm import aliased

from polypdesk.core.reading.blinding import SUGGESTION
from polypdesk.db.statements import unindexed
from polypdesk.db.tables import Assignment, Exposure, Frame, Read

_other, _here, _there = aliased(Exposure), aliased(Frame), aliased(Frame)


def advised(study_id: int) -> Select[int, int]:
    """The case and reader of each unaided first read that was followed by a suggestion.

    A read that was answered again is left out if its reader had by then also seen the case's
    histology, name or other reads.
    """
    twins = select(_there.case_id).join(_here, _here.image_id == _there.image_id)
    twins = twins.where(_here.case_id == Assignment.case_id).correlate(Assignment)
    told_more = exists().where(
        _other.user_id == Assignment.reader_id,
        _other.case_id.in_(twins),
        _other.where != SUGGESTION,
        _other.created_at <= Read.made_at,
    )
    unchanged = Assignment.read_id == Assignment.unaided_read_id
    swayed = (Read.made_at >= Exposure.created_at) & ~told_more.correlate(Assignment, Read)
    same = (Assignment.case_id == Exposure.case_id) & (Assignment.reader_id == Exposure.user_id)
    return (
        select(Assignment.case_id, Assignment.reader_id)
        .join_from(Exposure, Assignment, same)
        .join(Read, Read.id == Assignment.read_id)
        .where(Exposure.where == SUGGESTION, unindexed(Assignment.study_id) == study_id)
        .where(Assignment.round == 1, Assignment.unaided_read_id.is_not(None), unchanged | swayed)
    )
