"""Tiny generated pictures, and made-up weights in a local folder so that nothing is downloaded."""

import hashlib
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from polypdesk.core.network.examples import Example, Source
from polypdesk.core.network.recipe import DEFAULT, WEIGHTS
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.pixels.picture import Box

TINY = replace(DEFAULT, size=96, stages=(1,), width=32, batch=8)
TINTS = {"hyperplastic": (210, 170, 150), "serrated": (190, 150, 70), "adenoma": (160, 60, 60)}


def source_of(pixels):
    image = Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))
    return Source(
        hashlib.sha256(image.tobytes()).hexdigest(), lambda: image, Box(0, 0, *image.size)
    )


def picture(label, seed):
    random = np.random.default_rng(seed)
    return source_of(random.normal(TINTS[label], 5) + random.normal(0, 12, (40, 48, 3)))


def made_up(cases=15, frames=2):
    labels = list(TINTS)
    return [
        Example(
            picture(labels[case % 3], case * frames + n), case, case, case % 5, labels[case % 3]
        )
        for case in range(cases)
        for n in range(frames)
    ]


def unloadable(source):
    return replace(source, load=lambda: pytest.fail("the picture was loaded"))


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    import timm
    import torch
    from safetensors.torch import save_file

    torch.set_num_threads(1)
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("weights")
    state = timm.create_model("resnet50", num_classes=0, zero_init_last=False).state_dict()
    save_file(state, folder / f"{WEIGHTS['crp-vit']}.safetensors")
    return folder


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return FeatureStore(tmp_path_factory.mktemp("features"))


@pytest.fixture(scope="session")
def run(weights, store, tmp_path_factory):
    from polypdesk.core.network.training import train

    def run(examples, **options):
        usual = {"work": tmp_path_factory.mktemp("work"), "out": None, "recipe": TINY}
        return train(examples, **usual | {"store": store, "weights": weights} | options)

    return run


@pytest.fixture(scope="session")
def saved(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "first"
    return folder, run(made_up(), out=folder)
