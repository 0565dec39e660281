"""Finding a study's models and their files, and which head may predict a case. No torch."""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import func, select
from sqlalchemy.orm import Session, aliased

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.snapshots import GROUP, cases_of
from polypdesk.core.durable import sync
from polypdesk.core.errors import NotFound
from polypdesk.core.home import Home
from polypdesk.core.network.card import Card, read_card
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.store import FeatureStore
from polypdesk.db.statements import among, rows_among
from polypdesk.db.tables import Case, Frame, Image, Model, Snapshot, Study, User
from polypdesk.db.terms import CaseStatus, Role

if TYPE_CHECKING:
    from polypdesk.core.network.predictor import Predictor

NOT_A_DEVICE = "For research and teaching. Not a medical device."
# In place of a fold, for a picture that no head is known to have held out.
_NO_HEAD = -1

_parent, _dropped = aliased(Frame), aliased(Frame)
# A merge or split leaves dropped frames behind. They show the lesion, and may have been trained on.
_LEFT_BEHIND = (
    select(Frame.case_id, Image.sha256)
    .join_from(Frame, _parent, (_parent.image_id == Frame.image_id) & (_parent.id != Frame.id))
    .join(_dropped, (_dropped.case_id == _parent.case_id) & _dropped.dropped)
    .join(Image, Image.id == _dropped.image_id)
)


def live_model(session: Session, study: Study) -> Model | None:
    return session.scalar(select(Model).filter_by(study_id=study.id, live=True))


def versions(session: Session, reviewer: User, study: Study) -> Sequence[Model]:
    """Newest first, without the experiments."""
    require(reviewer, Role.REVIEWER)
    listing = select(Model).where(Model.study_id == study.id, Model.version.is_not(None))
    return session.scalars(listing.order_by(Model.id.desc())).all()


def next_version(session: Session, study: Study) -> int:
    """Hold the study's lock."""
    last = select(func.max(Model.version)).where(Model.study_id == study.id)
    return (session.scalar(last) or 0) + 1


def get_model(session: Session, reviewer: User, study: Study, name: str) -> Model:
    """By its id, or by its version number."""
    for model in versions(session, reviewer, study):
        if name in (model.code, str(model.version)):
            return model
    raise NotFound(f"The study has no model {name!r}.")


def folder(home: Home, model: Model) -> Path:
    return home.path / "models" / model.code


def move_in(home: Home, model: Model, saved: Path) -> None:
    """Last in the transaction that adds the model, so that no row lacks its files."""
    target = folder(home, model)
    target.parent.mkdir(exist_ok=True)
    shutil.move(saved, target)
    sync([target.parent])


def feature_store(home: Home) -> FeatureStore:
    return FeatureStore(home.path / "cache" / "features")


def card(home: Home, model: Model) -> Card:
    return _card(folder(home, model))


def predictor(home: Home, model: Model) -> "Predictor":
    return _predictor(folder(home, model), feature_store(home).folder)


def heads(
    session: Session, home: Home, model: Model, case_ids: Collection[int]
) -> dict[int, int | None]:
    """For each case that the model may predict, the `fold` to give its predictor.

    That is None, for all heads, if no picture of the case's group was trained on, and else the one
    fold that held them all out. A case is left out if there is no such fold: its group has since
    merged with one from another fold, or the model was imported or split 80:20. Groups are taken
    as they are now and pictures by their hash, so this holds for merged and split cases, and for
    another study's.
    """
    chosen = select(Case.id, GROUP, Case.study_id).where(among(session, Case.id, case_ids))
    cases = session.connection().execute(chosen).all()
    pictures = select(Case.id, GROUP, Image.sha256).join_from(Case, Frame).join(Image)
    pictures = pictures.where(
        among(session, Case.study_id, {study_id for _, _, study_id in cases}),
        among(session, GROUP, {group for _, group, _ in cases}),
        (Case.status != CaseStatus.REPLACED) | among(session, Case.id, case_ids),
    )
    images, groups = defaultdict(list), {}
    for case_id, group, sha256 in session.connection().execute(pictures):
        images[group].append(sha256)
        groups[case_id] = group
    for case_id, sha256 in rows_among(session, _LEFT_BEHIND, Frame.case_id, groups):
        images[groups[case_id]].append(sha256)
    trained = _trained(session, home, model)
    folds = {group: _fold(trained, each) for group, each in images.items()}
    return {case: folds.get(group) for case, group, _ in cases if folds.get(group) != _NO_HEAD}


def heads_for_pictures(
    session: Session, home: Home, model: Model, hashes: Iterable[str]
) -> dict[str, int | None]:
    """As `heads`, for loose pictures by hash. One that the study holds goes by its case."""
    trained = _trained(session, home, model)
    folds = {sha256: trained.get(sha256) for sha256 in hashes}
    stored = select(Image.sha256, Case.id).join_from(Case, Frame).join(Image)
    stored = stored.where(
        Case.study_id == model.study_id,
        Case.status != CaseStatus.REPLACED,
        among(session, Image.sha256, folds),
    )
    cases = dict(session.execute(stored).all())
    allowed = heads(session, home, model, set(cases.values()))
    folds |= {sha256: allowed.get(case_id, _NO_HEAD) for sha256, case_id in cases.items()}
    return {sha256: fold for sha256, fold in folds.items() if fold != _NO_HEAD}


def _fold(trained: Mapping[str, int], images: Iterable[str]) -> int | None:
    folds = {trained[sha256] for sha256 in images if sha256 in trained}
    return _NO_HEAD if len(folds) > 1 else next(iter(folds), None)


def _trained(session: Session, home: Home, model: Model) -> Mapping[str, int]:
    """The head that held out each picture on the model's card."""
    known = _held_out(folder(home, model))
    if not known:
        its = card(home, model)
        folds = dict.fromkeys(its.images, _NO_HEAD)
        if model.snapshot_id is not None:
            for case in cases_of(session, session.get_one(Snapshot, model.snapshot_id)):
                if case.label in CLASSES and case.fold in its.folds:
                    folds |= {frame.sha256: case.fold for frame in case.frames}
        known.update(folds)
    return known


@lru_cache(maxsize=8)
def _held_out(path: Path) -> dict[str, int]:
    """Filled by `_trained`, once for each model."""
    return {}


_card = lru_cache(maxsize=8)(read_card)


@lru_cache(maxsize=2)
def _predictor(path: Path, features: Path) -> "Predictor":
    from polypdesk.core.network.predictor import Predictor

    return Predictor(path, store=FeatureStore(features))
