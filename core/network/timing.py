"""How long a training will take here, from a few timed steps of it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from polypdesk.core.names import duration
from polypdesk.core.network.augmentation import View
from polypdesk.core.network.examples import Example
from polypdesk.core.network.feeds import distinct, extraction_batch, features_of, pixels_of
from polypdesk.core.network.fitting import Fitter, best_device
from polypdesk.core.network.plan import plan
from polypdesk.core.network.quantisation import CHECKED_FRAMES, TUNING_FRAMES, suits_int8
from polypdesk.core.network.recipe import DEFAULT, Recipe
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.trunk import pretrained_trunk

# Saving, in passes of the trunk: to export a trunk or a head, and for each frame that tunes or
# checks the int8 trunk.
_TRUNK_EXPORT, _HEAD_EXPORT, _TUNING, _CHECK = 20, 2, 4, 0.3


@dataclass(frozen=True)
class Forecast:
    """Seconds by stage. They allow for every epoch, so stopping early may take much less."""

    stages: dict[str, float]
    device: str
    stops_early: bool

    @property
    def seconds(self) -> float:
        return sum(self.stages.values())

    def describe(self) -> str:
        where = "a GPU" if self.device == "cuda" else "this CPU"
        return f"{'at most' if self.stops_early else 'about'} {duration(self.seconds)} on {where}"


def forecast(
    examples: Sequence[Example],
    *,
    recipe: Recipe = DEFAULT,
    store: FeatureStore | None = None,
    weights: Path | None = None,
) -> Forecast:
    """Takes a few seconds, and refuses whatever `train` would refuse at its start."""
    rounds = plan(examples, recipe)
    fits = [fit for each in rounds for fit in each.fits]
    device = best_device()
    trunk = pretrained_trunk(recipe, weights).to(device)
    views = [View(frame, example.source) for frame, example in enumerate(examples)]
    some = views[: extraction_batch(trunk)]
    tokens = torch.from_numpy(features_of(trunk, some))
    trunk_pass = _seconds(lambda: features_of(trunk, some)) / len(some)

    def feed(batch: Sequence[View]) -> Tensor:
        if recipe.frozen:
            return tokens[:1].repeat(len(batch), 1, 1)
        return pixels_of(batch, recipe.size)

    fitter = Fitter(recipe, trunk, trunk.layout(), feed, examples, 0)
    network = fitter.network(0)
    optimiser, scaler = fitter.optimiser(network), fitter.scaler()
    batch = views[:1] * fitter.together
    fitter.step(network, optimiser, scaler, batch)
    step = _seconds(lambda: fitter.step(network, optimiser, scaler, batch)) / len(batch)

    missing = 0
    if recipe.frozen:
        digest = trunk.digest()
        wanted = distinct(views + [view for fit in fits for view in fit.training])
        missing = sum(not (store and store.has(digest, v.source, v.name)) for v in wanted)
    # A forward pass is about half a step.
    trained = sum(fit.epochs * (len(fit.training) + len(fit.validation) / 2) for fit in fits)
    if recipe.frozen:  # each fit starts with a pass over its views
        trained += sum(len(fit.training) / 2 for fit in fits)
    trunks = 1 if recipe.frozen else len(rounds)
    saving: float = _HEAD_EXPORT * len(rounds) + _TRUNK_EXPORT * trunks
    if suits_int8(recipe, len(examples)):
        checked = min(len(examples) - TUNING_FRAMES, CHECKED_FRAMES)
        saving += _TUNING * TUNING_FRAMES + _CHECK * checked
    stages = {
        "features": trunk_pass * missing,
        "training": step * (trained + len(views)),
        "saving": trunk_pass * saving,
    }
    return Forecast(stages, device.type, recipe.patience is not None)


def _seconds(work: Callable[[], object]) -> float:
    """The mean of as many runs as fit in a third of a second, and at least one.

    Each brings its result to the CPU, and so waits for a GPU.
    """
    start, runs = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < 0.3:
        work()
        runs += 1
    return spent / runs
