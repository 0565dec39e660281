"""The commands that train or use a model, on a study that is already there.

To train on a large study takes an hour, nearly all of it in the network, which benchmarks.model
times. So what runs the network does so on a few labelled frames among all the study's cases. All
else meets a model that lists every labelled case as trained on, and has a made-up score for each.
"""

import io
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from sqlalchemy import func, select, update

from benchmarks import meter
from benchmarks.figures import Figure
from benchmarks.filling import analyse
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import histology
from polypdesk.core.models import registry, scores
from polypdesk.core.models.sources import freeze_labelled, labelled_cases
from polypdesk.core.network.card import write_card
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.recipe import DEFAULT, WEIGHTS
from polypdesk.core.network.weights import find_weights
from polypdesk.db.tables import Case, Model, Snapshot, Study
from tests.harness.clinic import Clinic

WIDTH, HEIGHT = 768, 576
TRAINED, NEW = 32, 12
REPORTS = "normal mucosa", "hyperplastic polyp", "sessile serrated lesion", "tubular adenoma"


def add_scored_model(clinic: Clinic, study: Study) -> Model:
    """Version 1, with no weights yet. It is not live, so it changes no page but Models."""
    random = np.random.default_rng(0)
    with clinic.home.db.write() as session:
        snapshot = freeze_labelled(session, OPERATOR, study)
        cases = labelled_cases(session, snapshot)
        chances = random.dirichlet([3.5, 1, 1, 1], len(cases)).tolist()
        made_up = {}
        for case, row in zip(cases, chances, strict=True):
            right = CLASSES.index(str(case.label))
            made_up[case.case_id] = {name: row[at - right] for at, name in enumerate(CLASSES)}
        metrics = {"cases": len(cases), "frames": len(cases), "boxes": 0, "seconds": 0}
        model = Model(study_id=study.id, snapshot_id=snapshot.id, version=1, has_weights=False)
        model.recipe, model.classes, model.metrics = asdict(DEFAULT), list(CLASSES), metrics
        session.add(model)
        session.flush()
        scores.save(session, model, cases, made_up)
    analyse(clinic)
    return model


def figures(clinic: Clinic, study: Study, model: Model) -> Iterator[Figure]:
    """Last, since it takes the study's labels away."""
    home, folder = clinic.home, clinic.home.path.parent
    find_weights(WEIGHTS["crp-vit"], None)  # the download is not timed

    def timed(job: str, *arguments: object) -> Figure:
        return meter.command(home.settings, *arguments, "--study", study.name).figure(job)

    yield timed("`train --estimate`, every case labelled", "train", "--estimate")
    with home.db.write() as session:
        whole = session.scalars(select(func.max(Snapshot.id))).one()
        session.execute(update(Case).values(label=None))
    _add_labelled(clinic, study, range(TRAINED))
    yield timed(f"`train`, {TRAINED} cases labelled", "train", "--json")
    _lend_weights(clinic, study, model, whole)
    _add_labelled(clinic, study, range(TRAINED, TRAINED + NEW))
    compare = "model", "compare", "default"
    yield timed(f"`model compare`, one recipe, {TRAINED + NEW} cases labelled", *compare)
    yield timed("`model export`", "model", "export", 1, folder / "model.zip")
    yield timed("`model import`", "model", "import", folder / "model.zip")
    yield timed(f"`model test`, {NEW} new cases", "model", "test", 3, "--on", study.name)
    yield timed("`model promote`", "model", "promote", 1)
    yield timed(f"`predict`, {NEW} files", "predict", _loose_files(folder / "loose"))
    yield timed("`model rollback`", "model", "rollback")


def _add_labelled(clinic: Clinic, study: Study, numbers: range) -> None:
    clinic.files(study, {f"mottle {number}.jpg": mottled_jpeg(number) for number in numbers})
    newest = clinic.all(select(Case.id).order_by(Case.id.desc()).limit(len(numbers)))
    texts = {case: REPORTS[n % 4] for case, n in zip(sorted(newest), numbers, strict=True)}
    clinic.do(histology.record, OPERATOR, study, texts, imported=False)


def _lend_weights(clinic: Clinic, study: Study, model: Model, snapshot_id: int) -> None:
    """Those of version 2, with a card that lists the snapshot's pictures too."""
    home, trained = clinic.home, clinic.do(registry.get_model, OPERATOR, study, "2")
    folder = shutil.copytree(registry.folder(home, trained), registry.folder(home, model))
    card = registry.card(home, trained)
    with home.db.write() as session:
        cases = labelled_cases(session, session.get_one(Snapshot, snapshot_id))
        stored = session.get_one(Model, model.id)
        stored.snapshot_id, stored.has_weights = snapshot_id, True
    listed = (frame.sha256 for case in cases for frame in case.frames)
    write_card(folder, replace(card, images=(*card.images, *listed)))


def _loose_files(folder: Path) -> Path:
    folder.mkdir()
    for number in range(1000, 1000 + NEW):
        (folder / f"{number}.jpg").write_bytes(mottled_jpeg(number))
    return folder


@cache
def mottled_jpeg(number: int) -> bytes:
    """A reddish mottle whose grain depends on the class."""
    random, grain = np.random.default_rng(number), 4 * (1 + number % 4)
    tint = random.normal((190, 110, 90), 12)
    cells = tint + random.normal(0, 18, (HEIGHT // grain, WIDTH // grain, 1))
    image, buffer = Image.fromarray(cells.clip(0, 255).astype(np.uint8)), io.BytesIO()
    image.resize((WIDTH, HEIGHT)).save(buffer, "JPEG")
    return buffer.getvalue()
