"""Which cases would teach the live model most."""

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from polypdesk.db.tables import Case, Model, Suggestion

# A reader draws at random from this many, so a case's place in the queue tells little about it.
POOL = 16


def most_informative(session: Session, study_id: int, cases: Select[int, float]) -> list[int]:
    """The ids of the open `cases` whose two likeliest classes are closest."""
    live = select(Model.id).filter_by(study_id=study_id, live=True).scalar_subquery()
    # Asked case by case, so that the search can stop at the head of the index.
    is_open = cases.where(Case.id == Suggestion.case_id).exists()
    ranked = select(Suggestion.case_id).where(Suggestion.model_id == live, is_open)
    return list(session.scalars(ranked.order_by(Suggestion.informativeness.desc()).limit(POOL)))
