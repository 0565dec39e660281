"""An int8 copy of a frozen ResNet trunk, and the close calls that it leaves to the float one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from polypdesk.core.network.calibration import softmax
from polypdesk.core.network.examples import Array, Source
from polypdesk.core.network.int8 import int8_trunk
from polypdesk.core.network.recipe import Recipe
from polypdesk.core.network.runtime import CLOSE_CALL, int8_is_exact, open_session, trunk_file
from polypdesk.core.network.saving import Model
from polypdesk.core.network.store import FeatureStore

TUNING_FRAMES, CHECKED_FRAMES = 16, 64
_FEWEST_CHECKED = 10
_CAUTION = 1.5  # times the median error of a lead
_LARGEST = 512  # pixels: the tuning frames' maps are all in memory at once


def try_int8(
    model: Model,
    derived: Path,
    frames: Sequence[Source],
    *,
    store: FeatureStore | None,
    progress: Callable[[float], None],
) -> None:
    """Tune on some of the frames and check on others. `derived` already has the float files."""
    card, first, threads = model.card, model.card.folds[0], torch.get_num_threads()
    if not suits_int8(card.recipe, len(frames)):
        return
    drawn = [frames[at] for at in np.random.default_rng(0).permutation(len(frames))]
    tuning = np.stack([source.pixels(card.recipe.size) for source in drawn[:TUNING_FRAMES]])
    path = trunk_file(derived, first, int8=True)
    progress(0)
    graph = int8_trunk(model.trunks[first], torch.from_numpy(tuning), path)
    fast = open_session(graph.SerializeToString(), threads)
    exact = open_session(trunk_file(derived, first), threads)
    checked, pairs = drawn[TUNING_FRAMES:][:CHECKED_FRAMES], []
    for number, source in enumerate(checked):
        progress(0.5 + 0.5 * number / len(checked))
        pixels = {"input": source.pixels(card.recipe.size)[None]}
        cached = store.get(card.features, source) if store and card.features else None
        wanted = exact.run(None, pixels)[0][0] if cached is None else cached
        pairs.append(np.stack([wanted, fast.run(None, pixels)[0][0]], dtype=np.float32))
    with torch.no_grad():
        logits = [
            [head(torch.from_numpy(pair)).sum(dim=1) / card.temperatures[fold] for pair in pairs]
            for fold, head in model.heads.items()
        ]
    lead = close_call(*np.log(softmax(logits).mean(axis=0) + 1e-12).swapaxes(0, 1))
    if lead is None:
        path.unlink()
    else:
        onnx.helper.set_model_props(graph, {CLOSE_CALL: str(lead)})
        onnx.save(graph, path)


def suits_int8(recipe: Recipe, frames: int) -> bool:
    resnet = recipe.frozen and recipe.architecture == "crp-vit" and recipe.size <= _LARGEST
    return resnet and frames >= TUNING_FRAMES + _FEWEST_CHECKED and int8_is_exact()


def close_call(exact: Array, rounded: Array) -> float | None:
    """The lead below which the float trunk is asked, or None if it would be asked too often.

    From each trunk's log probabilities (frames, classes). It covers the usual error of a lead,
    and every answer that was overturned.
    """
    rows, (*_, second, first) = np.arange(len(exact)), rounded.argsort(axis=1).T
    leads = rounded[rows, first] - rounded[rows, second]
    errors = leads - (exact[rows, first] - exact[rows, second])
    overturned = leads[first != exact.argmax(axis=1)]
    lead = float(max(_CAUTION * np.median(np.abs(errors)), overturned.max(initial=0)))
    return lead if np.mean(leads <= lead) < 0.5 else None
