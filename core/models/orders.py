"""Asking for a training or a comparison. The web process does this, so there is no torch here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models.readiness import shortfall
from polypdesk.core.models.sources import freeze_labelled
from polypdesk.core.network.outcome import Epoch
from polypdesk.core.network.recipe import DEFAULT, RECIPES, Recipe
from polypdesk.db.statements import lock
from polypdesk.db.tables import Job, Study, User
from polypdesk.db.terms import Role

MAX_SEED = 2**31 - 1
KINDS = Kind.TRAINING, Kind.ESTIMATE, Kind.EXPERIMENTS, Kind.MODEL_TEST, Kind.MODEL_IMPORT
CURVES = "curves.json"


@dataclass(frozen=True)
class Order:
    """A job keeps its snapshot, so that it resumes on the same cases whatever is labelled since."""

    snapshot_id: int
    recipes: tuple[Recipe, ...]
    seed: int
    automatic: bool = False

    @property
    def recipe(self) -> Recipe:
        [recipe] = self.recipes
        return recipe

    @classmethod
    def of(cls, job: Job) -> Self:
        return msgspec.json.decode(job.arguments["order"], type=cls)


def recipe_named(name: str, changes: Mapping[str, Any] = {}) -> Recipe:
    """One of the recipes with some fields changed, which its name then says."""
    if name not in RECIPES:
        raise Refused(f"There is no recipe {name!r}. Choose from {', '.join(RECIPES)}.")
    recipe = RECIPES[name]
    changed = {k: v for k, v in changes.items() if v is not None and v != getattr(recipe, k)}
    words = [name, *(f"{field}={value}".lower() for field, value in changed.items())]
    return replace(recipe, name=" ".join(words), **changed)


def prepare(
    session: Session,
    admin: User,
    study: Study,
    *recipes: Recipe,
    seed: int = 0,
    automatic: bool = False,
) -> Order:
    """Freeze the labelled cases, or say which are lacking."""
    require(admin, Role.ADMIN)
    if not 0 <= seed <= MAX_SEED:
        raise Refused(f"The seed must be from 0 to {MAX_SEED}.")
    if lacking := shortfall(session, admin, study):
        raise Refused(lacking)
    snapshot = freeze_labelled(session, admin, study, seed=seed)
    return Order(snapshot.id, recipes or (DEFAULT,), seed, automatic)


def ask(
    session: Session,
    admin: User,
    study: Study,
    kind: Kind,
    *recipes: Recipe,
    seed: int = 0,
    automatic: bool = False,
) -> Job:
    refuse_if_busy(session, admin, study)
    order = prepare(session, admin, study, *recipes, seed=seed, automatic=automatic)
    return ledger.ask(session, admin, study, kind, order=msgspec.json.encode(order).decode())


def refuse_if_busy(session: Session, admin: User, study: Study) -> None:
    require(admin, Role.ADMIN)
    lock(session, study.id)
    job = latest(session, admin, study)
    if job and job.state in ledger.OPEN:
        raise Refused("A job of this study's models is under way. Let it end, or cancel it, first.")


def latest(session: Session, admin: User, study: Study, *kinds: Kind) -> Job | None:
    """The open job of this study's models, or else the last one."""
    require(admin, Role.ADMIN)
    jobs = select(Job).where(Job.study_id == study.id, Job.kind.in_(kinds or KINDS))
    return session.scalar(jobs.order_by(Job.state.in_(ledger.OPEN).desc(), Job.id.desc()).limit(1))


def live_curves(home: Home, job: Job) -> list[Epoch]:
    try:
        return msgspec.json.decode((home.scratch(job.code) / CURVES).read_bytes(), type=list[Epoch])
    except FileNotFoundError:
        return []
