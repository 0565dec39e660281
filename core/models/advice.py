"""What the Home page says about a study's model."""

from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR, may
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import orders, readiness, registry
from polypdesk.db.tables import Study, User
from polypdesk.db.terms import JobState, Role


def advice(session: Session, user: User, study: Study) -> str | None:
    """None for an annotator, to whom counts by class would hint at the cases ahead."""
    if not may(user, Role.REVIEWER):
        return None
    job = orders.latest(session, OPERATOR, study, Kind.TRAINING)
    if job and job.state in ledger.OPEN:
        return "A model is training."
    failed = ""
    if job and job.state == JobState.FAILED and job.outcome:
        failed = f" The last training failed. {job.outcome['cause']}"
    if live := registry.live_model(session, study):
        failed *= bool(job and job.created_at > live.created_at)
        erased = " It was trained on a patient who has since been erased." * live.trained_on_erased
        return f"Version {live.version} is live.{erased}{failed}"
    if lacking := readiness.shortfall(session, user, study):
        return lacking
    if registry.versions(session, user, study):
        return f"No model is live yet.{failed}"
    return f"There are enough labels for a first model.{failed}"
