"""Retraining that starts by itself, after enough new labels."""

from contextlib import suppress

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import OPERATOR, require
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import orders, readiness
from polypdesk.core.models.sources import TRAINABLE
from polypdesk.core.reading.protocol import Preset, protocol_of
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, Model, SnapshotCase, Study, User
from polypdesk.db.terms import CaseStatus, Role

USUAL, MOST = 20, 100_000


def interval(session: Session, study: Study) -> int:
    """The number of new labels that starts a training, or 0 for never."""
    if study.retrain_after is not None:
        return study.retrain_after
    return USUAL if protocol_of(session, study).preset is Preset.JUST_ME else 0


def set_interval(session: Session, admin: User, study: Study, labels: int) -> None:
    require(admin, Role.ADMIN)
    if not 0 <= labels <= MOST:
        raise Refused(f"Retraining starts after 1 to {MOST:,} new labels, or with 0 never.")
    study.retrain_after = labels
    audit.record(session, admin, "model.retraining_set", study_id=study.id, labels=labels)


def new_labels(session: Session, study: Study) -> int | None:
    """Labels added or changed since the last attempt at training; None if there was none.

    A failed or cancelled attempt counts, so a failure is never tried again on the same labels.
    """
    attempts = []
    if job := orders.latest(session, OPERATOR, study, Kind.TRAINING):
        attempts.append((job.created_at, orders.Order.of(job).snapshot_id))
    trained = select(Model.created_at, Model.snapshot_id).where(
        Model.study_id == study.id, Model.version.is_not(None), Model.snapshot_id.is_not(None)
    )
    attempts += [(when, snapshot_id or 0) for when, snapshot_id in session.execute(trained)]
    if not attempts:
        return None
    seen = exists().where(
        SnapshotCase.snapshot_id == max(attempts)[1],
        SnapshotCase.case_id == Case.id,
        SnapshotCase.label == Case.label,
    )
    fresh = select(func.count(Case.id)).filter_by(study_id=study.id, status=CaseStatus.ACTIVE)
    return session.scalar(fresh.where(TRAINABLE, ~seen)) or 0


def start_what_is_due(home: Home) -> None:
    """The worker calls this every few seconds."""
    if not home.settings.retrain:
        return
    with home.db.read() as session:
        due = [study.id for study in session.scalars(select(Study)).all() if _due(session, study)]
    for study_id in due:
        with suppress(Refused), home.db.write() as session:
            lock(session, study_id)
            if _due(session, study := session.get_one(Study, study_id)):
                orders.ask(session, OPERATOR, study, Kind.TRAINING, automatic=True)


def _due(session: Session, study: Study) -> bool:
    """The first model is trained as soon as it can be."""
    if not (wanted := interval(session, study)):
        return False
    job = orders.latest(session, OPERATOR, study)
    if job and job.state in ledger.OPEN:
        return False
    fresh = new_labels(session, study)
    return (fresh is None or fresh >= wanted) and readiness.is_ready(session, study)
