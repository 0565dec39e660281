"""A small study with a live model, which is really trained once a session and then copied."""

import io
import os
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import histology
from polypdesk.core.models import orders
from polypdesk.core.report import Watch
from polypdesk.db.tables import Case, random_code
from tests.network.conftest import TINTS, TINY, weights

__all__ = ["TINY", "labelled", "tinted", "tiny_model", "trained_study", "weights"]

TEXTS = {
    "hyperplastic": "hyperplastic polyp",
    "serrated": "sessile serrated lesion",
    "adenoma": "tubular adenoma",
}
# Every test module that imports the fixture gets its own instance, so the model is kept here.
_TRAINED = {}


@cache
def tinted(label, seed):
    """A JPEG that the tiny model calls `label`. Seeds from 1000 up were never trained on."""
    random = np.random.default_rng([seed, list(TINTS).index(label)])
    pixels = random.normal(TINTS[label], 5) + random.normal(0, 12, (24, 24, 3))
    image, buffer = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), io.BytesIO()
    image.resize((96, 96), Image.Resampling.BICUBIC).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def labelled(clinic, study, seeds, classes=tuple(TINTS)):
    """One-frame cases named `LABEL-SEED`, with the classes in turn and histology to match."""
    labels = {seed: classes[seed % len(classes)] for seed in seeds}
    files = {f"{label}-{seed}.jpg": tinted(label, seed) for seed, label in labels.items()}
    assert clinic.files(study, files).added == len(files)
    cases = clinic.all(select(Case).filter_by(study_id=study.id).order_by(Case.id))[-len(files) :]
    texts = {case.id: TEXTS[case.name.partition("-")[0]] for case in cases}
    clinic.do(histology.record, OPERATOR, study, texts, imported=False)
    return clinic.all(select(Case).where(Case.id.in_(texts)).order_by(Case.id))


@pytest.fixture(scope="session")
def tiny_model(weights, tmp_path_factory):
    """Takes a Training on the thirty cases to its saved folder and its outcome."""

    def made(training):
        from polypdesk.core.network.training import train

        examples = training.examples
        if not _TRAINED:
            work = tmp_path_factory.mktemp("tiny")
            trained = train(examples, work=work, out=work / "model", recipe=TINY, weights=weights)
            _TRAINED.update(folder=work / "model", trained=trained, examples=examples)
        first = {each.source.image: each for each in _TRAINED["examples"]}
        assert all(first[each.source.image].fold == each.fold for each in examples)
        trained = _TRAINED["trained"]
        cases = {each.case: trained.cases[first[each.source.image].case] for each in examples}
        return _TRAINED["folder"], replace(trained, cases=cases)

    return made


def add_model(clinic, tiny_model, study, *, automatic=False, alter=lambda cases: cases):
    """Register the tiny model as the study's next version. `alter` changes its scores."""
    from polypdesk.core.models.training import Training

    order = clinic.do(orders.prepare, OPERATOR, study, TINY, automatic=automatic)
    training = Training(clinic.home, OPERATOR, study, order)
    folder, trained = tiny_model(training)
    copy = shutil.copytree(folder, clinic.home.scratch("tiny"), copy_function=os.link)
    trained = replace(trained, cases=alter(trained.cases))
    return training.register(trained, copy, code=random_code("model"), seconds=1, watch=Watch())


def trained_study(clinic, tiny_model, **terms):
    """Thirty cases with histology, and a live model. `terms` are those of `Clinic.study`."""
    study = clinic.study(**terms)
    labelled(clinic, study, range(30))
    model = add_model(clinic, tiny_model, study)
    assert model.live, model.verdict
    return study, model
