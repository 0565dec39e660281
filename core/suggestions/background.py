"""Asking for the job that keeps a study's suggestions up to date."""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.db.tables import Job, Model, Study, Suggestion
from polypdesk.db.terms import JobState


def ask(session: Session, study: Study) -> None:
    """Call in the transaction that changes the live model, or a study's frames or groups."""
    left_over = exists().where(Suggestion.model_id == Model.id)
    wanted = exists().where(Model.study_id == study.id, Model.live | left_over)
    # Locked, so that the job cannot start, and miss this change, before it is committed.
    queued = select(Job.id).filter_by(study_id=study.id, kind=Kind.PREDICT, state=JobState.QUEUED)
    if session.scalar(select(wanted)) and not session.scalar(queued.with_for_update()):
        ledger.ask(session, OPERATOR, study, Kind.PREDICT)
