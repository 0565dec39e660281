"""Which model is live: the rule for a new one, and an admin's overruling of it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.models.registry import live_model
from polypdesk.core.models.scores import Probabilities, Scored, by_class
from polypdesk.core.suggestions import background
from polypdesk.db.statements import lock
from polypdesk.db.tables import Model, Study, User, now
from polypdesk.db.terms import Role

_ROUNDING = 1e-9


class Rival(NamedTuple):
    """The live model, and what it makes of those of the new model's cases that it may predict."""

    model: Model
    probabilities: Probabilities


class Verdict(NamedTuple):
    goes_live: bool
    # It holds no figure, which could tell a reader of a case ahead of them.
    reason: str


def judge(rows: Scored, rival: Rival | None) -> Verdict:
    if not rows.above_chance:
        return Verdict(
            False,
            "It did not go live: its balanced accuracy is not clearly above chance. "
            "Label more cases, of the rarest class above all.",
        )
    if rival is None:
        return Verdict(True, "It went live: its balanced accuracy is clearly above chance.")
    name, theirs = f"version {rival.model.version}", rival.probabilities
    shared = rows[np.isin(rows.case_id, list(theirs))]
    new = shared.balanced.value
    old = replace(shared, probabilities=by_class([theirs[at] for at in shared.case_id.tolist()]))
    if new is None or old.balanced.value is None:
        return Verdict(False, f"It did not go live: too few cases can compare it with {name}.")
    if new < old.balanced.value - _ROUNDING:
        return Verdict(
            False, f"It did not go live: on the same cases, {name} has a higher balanced accuracy."
        )
    return Verdict(True, f"It went live: on the same cases, it is no worse than {name}.")


def promote(session: Session, admin: User, model: Model) -> None:
    require(admin, Role.ADMIN)
    lock(session, model.study_id)
    session.refresh(model)
    if not model.has_weights:
        raise Refused("This model's weights were not kept, so it cannot go live. Train another.")
    if not model.live:
        model.went_live_at = now()
        _switch(session, session.get_one(Study, model.study_id), model)
        audit.record(session, admin, "model.promoted", study_id=model.study_id, model_id=model.id)


def predecessor(session: Session, reviewer: User, study: Study) -> Model | None:
    """The model that rolling back returns to."""
    require(reviewer, Role.REVIEWER)
    earlier = select(Model).filter_by(study_id=study.id, live=False, has_weights=True)
    earlier = earlier.where(Model.went_live_at.is_not(None)).order_by(Model.went_live_at.desc())
    return session.scalar(earlier.limit(1))


def roll_back(session: Session, admin: User, study: Study) -> Model | None:
    """Return to the model that was live before, or to none. Each call goes one further back."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    current, earlier = live_model(session, study), predecessor(session, admin, study)
    if current is None:
        raise Refused("No model is live, so there is nothing to roll back.")
    current.went_live_at = None
    if earlier:
        earlier.went_live_at = now()
    _switch(session, study, earlier)
    audit.record(session, admin, "model.rolled_back", study_id=study.id, model_id=current.id)
    return earlier


def _switch(session: Session, study: Study, model: Model | None) -> None:
    if current := live_model(session, study):
        current.live = False
    if model:
        model.live = True
    session.flush()
    background.ask(session, study)
