"""The paper's experiments: recipes scored on one snapshot's folds, and found again to compare."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.models.orders import Order
from polypdesk.core.names import duration
from polypdesk.core.network.recipe import DEFAULT, experiments
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Model, Study, User
from polypdesk.db.terms import Role

USUAL = (DEFAULT.name, *experiments(frozen=True))


def run(home: Home, admin: User, study: Study, order: Order, watch: Watch) -> Report:
    """Recipes already scored on this snapshot and seed are passed over, which resumes a run.

    One that cannot run, as for lack of its weights, is reported, and the others go on.
    """
    from polypdesk.core.models.training import Training

    report = Report()
    with home.db.read() as session:
        known = [each.recipe for each in _scored(session, order.snapshot_id, order.seed)]

    def step(place: int, doing: str, done: float) -> None:
        watch.step((place + done) / len(order.recipes), doing)

    for place, recipe in enumerate(order.recipes):
        if msgspec.json.decode(msgspec.json.encode(asdict(recipe))) in known:
            report.duplicates += 1
            continue
        try:
            training = Training(home, admin, study, replace(order, recipes=(recipe,)))
            training.experiment(partial(step, place, f"Scoring {recipe.name}"))
            report.added += 1
        except Refused as error:
            report.refuse(recipe.name, error)
    with home.db.write() as session:
        watch.finish(session, report)
    return report


def estimate(home: Home, admin: User, study: Study, order: Order) -> tuple[float, str]:
    """Seconds, and a sentence. Recipes that share a trunk will take less than their sum."""
    from polypdesk.core.models.training import Training

    if len(order.recipes) == 1:
        forecast = Training(home, admin, study, order).forecast
        return forecast.seconds, f"It will take {forecast.describe()}."
    seconds, lacking = 0.0, []
    for recipe in order.recipes:
        try:
            one = replace(order, recipes=(recipe,))
            seconds += Training(home, admin, study, one).forecast.seconds
        except Refused:
            lacking.append(recipe.name)
    without = f", without {', '.join(lacking)}, which cannot run" * bool(lacking)
    return seconds, f"The comparison will take at most about {duration(seconds)}{without}."


def compared(
    session: Session, reviewer: User, study: Study, order: Order | None = None
) -> list[Model]:
    """A model for each recipe on one snapshot and seed: the order's, or the last experiment's."""
    require(reviewer, Role.REVIEWER)
    newest = select(Model).filter_by(study_id=study.id, version=None).order_by(Model.id.desc())
    like = order or session.scalar(newest.limit(1))
    if like is None or like.snapshot_id is None:
        return []
    models = _scored(session, like.snapshot_id, like.seed)
    return list({model.recipe["name"]: model for model in models}.values())


def _scored(session: Session, snapshot_id: int, seed: int) -> Sequence[Model]:
    listing = select(Model).filter_by(snapshot_id=snapshot_id, seed=seed).order_by(Model.id)
    return session.scalars(listing).all()
