"""What training leaves on disk beside a model: checkpoints, and how long anything is kept."""

import hashlib
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import scratch
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.core.models.promotion import predecessor
from polypdesk.core.network.recipe import Recipe
from polypdesk.db.tables import Model, Study

CHECKPOINT_DAYS = 30
AUTOMATIC_KEPT = 5


@contextmanager
def checkpoints(home: Home, study: Study, recipe: Recipe, seed: int) -> Iterator[Path]:
    """A folder that outlives a cancelled or killed training, and goes when the block ends well."""
    root = _checkpoints_of(home, study)
    name = hashlib.sha256(repr((recipe, seed)).encode()).hexdigest()[:16]
    turn = FileLock(root / f"{name}.lock", blocking=False)
    try:
        turn.acquire()
    except Timeout:
        raise Refused("This very training is already under way. Let it end first.") from None
    try:
        for other in root.glob("*/"):
            with suppress(FileNotFoundError):
                if time.time() - other.stat().st_mtime > CHECKPOINT_DAYS * 24 * 3600:
                    shutil.rmtree(other)
        yield root / name
        shutil.rmtree(root / name, ignore_errors=True)
    finally:
        turn.release()


def prune(home: Home, study: Study) -> None:
    """Drop the weights of older automatic models, and keep their figures.

    The live one and the one that a roll-back returns to always stay.
    """
    with home.db.write() as session:
        automatic = select(Model).filter_by(study_id=study.id, automatic=True, has_weights=True)
        older = session.scalars(automatic.order_by(Model.id.desc()).offset(AUTOMATIC_KEPT))
        fallback = predecessor(session, OPERATOR, study)
        spare = [model for model in older if not model.live and model is not fallback]
        for model in spare:
            model.has_weights = False
    for model in spare:
        shutil.rmtree(registry.folder(home, model), ignore_errors=True)


def erase(session: Session, home: Home, study: Study, hashes: Collection[str]) -> None:
    """For a patient's erasure: their features, unfinished trainings and killed work's files go.

    Imported models that list their pictures are marked here; the others are by their snapshot.
    """
    registry.feature_store(home).erase(hashes)
    scratch.sweep(home)
    for folder in _checkpoints_of(home, study).glob("*/"):
        shutil.rmtree(folder, ignore_errors=True)
    for model in session.scalars(select(Model).filter_by(snapshot_id=None, has_weights=True)):
        with suppress(Refused):  # a damaged model must not hold up an erasure
            model.trained_on_erased |= not set(hashes).isdisjoint(registry.card(home, model).images)


def _checkpoints_of(home: Home, study: Study) -> Path:
    return home.path / "cache" / "checkpoints" / study.code
