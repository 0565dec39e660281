"""Training from labelled frames to a saved model and its out-of-fold probabilities."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from polypdesk.core.network.augmentation import View
from polypdesk.core.network.calibration import (
    UNSURE_BELOW,
    case_probabilities,
    fit_temperature,
    softmax,
)
from polypdesk.core.network.card import Card
from polypdesk.core.network.checkpoints import Standing
from polypdesk.core.network.derivation import derive
from polypdesk.core.network.examples import Example
from polypdesk.core.network.familiarity import Familiar, unfamiliar_above
from polypdesk.core.network.feeds import frozen_feed, pixels_of
from polypdesk.core.network.fitting import Fitter, Network, best_device
from polypdesk.core.network.outcome import Epoch, Progress, Trained
from polypdesk.core.network.plan import Round, classes_of, plan
from polypdesk.core.network.recipe import DEFAULT, WEIGHTS, Recipe
from polypdesk.core.network.saving import new_folder, write_model
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.trunk import Trunk, pretrained_trunk

Watcher = Callable[[Progress], None]


def train(
    examples: Sequence[Example],
    *,
    work: Path,
    out: Path | None,
    recipe: Recipe = DEFAULT,
    seed: int = 0,
    store: FeatureStore | None = None,
    weights: Path | None = None,
    progress: Watcher = lambda progress: None,
) -> Trained:
    """Train, and save the model as the new folder `out`; with None, only score the recipe.

    `work` holds the checkpoints: the same call resumes from them, and the caller removes the
    folder once it is done with it. `weights` is a local folder of pretrained weights. `progress`
    is called before every batch, and may raise to cancel.
    """
    rounds, classes = plan(examples, recipe), classes_of(examples)
    if out is not None and out.exists():
        raise FileExistsError(out)
    work.mkdir(parents=True, exist_ok=True)
    trunk = pretrained_trunk(recipe, weights).to(best_device())
    digest = trunk.digest()
    run = _Run(rounds, progress, work / _name(examples, recipe, seed, digest))
    with _fitter(examples, rounds, trunk, seed, store, work, progress) as fitter:
        frames: list[dict[str, float] | None] = [None] * len(examples)
        networks, temperatures = {}, {}
        for each in rounds:
            fold = each.trial.fold
            networks[fold], temperatures[fold] = run.round(fitter, each)
            logits = fitter.logits(networks[fold], each.scored, run.tick)
            for view, row in zip(each.scored, softmax(logits / temperatures[fold]), strict=True):
                frames[view.frame] = dict(zip(classes, row.tolist(), strict=True))
        pooled = fitter.pooled(networks[min(networks)], _whole(examples), run.tick)

    card = Card(
        format="polypdesk-model-1",
        recipe=recipe,
        seed=seed,
        pretrained=WEIGHTS[recipe.architecture],
        classes=classes,
        mean=trunk.normalisation[0],
        deviation=trunk.normalisation[1],
        temperatures=temperatures,
        unsure_below=UNSURE_BELOW,
        unfamiliar_above=unfamiliar_above(pooled, np.array([each.fold for each in examples])),
        features=digest if recipe.frozen else None,
        images=tuple(sorted({example.source.image for example in examples})),
        sha256="",
    )
    curves = tuple(run.curves)
    if out is not None:
        with new_folder(out) as folder:
            card = write_model(folder, card, trunk, networks, Familiar.of(pooled))
            sources = [example.source for example in examples]
            derive(
                folder,
                sources,
                store=store,
                progress=lambda done: progress(Progress("saving", done, curves)),
            )
    return Trained(card, frames, _by_case(examples, frames, classes), curves)


class _Run:
    """Carries out the rounds, and reports on them as one stage."""

    def __init__(self, rounds: Sequence[Round], progress: Watcher, stem: Path) -> None:
        self.progress, self.stem = progress, stem
        self.total = sum(fit.steps for each in rounds for fit in each.fits)
        self.done = 0
        self.curves: list[Epoch] = []

    def round(self, fitter: Fitter, round: Round) -> tuple[Network, float]:
        """The network that scores a fold, and its temperature."""
        for fit in round.fits:
            kind = "trial" if fit is round.trial else "refit"
            checkpoint = Path(f"{self.stem}-{fit.fold}-{kind}.safetensors")
            network, curve = fitter.fit(fit, checkpoint, self.report)
            self.done += fit.steps
            self.curves += curve
            if fit is round.trial:
                temperature = fit_temperature(
                    fitter.logits(network, fit.validation, self.tick),
                    fitter.labels_of(fit.validation),
                    fitter.cases_of(fit.validation),
                )
        return network, temperature

    def report(self, standing: Standing) -> None:
        done = (self.done + standing.step) / self.total
        self.progress(Progress("training", done, (*self.curves, *standing.curve)))

    def tick(self) -> None:
        self.report(Standing())


@contextmanager
def _fitter(
    examples: Sequence[Example],
    rounds: Sequence[Round],
    trunk: Trunk,
    seed: int,
    store: FeatureStore | None,
    work: Path,
    progress: Watcher,
) -> Iterator[Fitter]:
    recipe = trunk.recipe
    fitter = partial(Fitter, recipe, trunk, trunk.layout(), examples=examples, seed=seed)
    if not recipe.frozen:
        yield fitter(partial(pixels_of, size=recipe.size))
        return
    views = _whole(examples) + [v for each in rounds for fit in each.fits for v in fit.training]
    with frozen_feed(
        trunk, views, store, work, lambda done: progress(Progress("features", done, ()))
    ) as feed:
        yield fitter(feed)


def _whole(examples: Sequence[Example]) -> list[View]:
    return [View(frame, example.source) for frame, example in enumerate(examples)]


def _name(examples: Sequence[Example], recipe: Recipe, seed: int, trunk: str) -> str:
    """Of this training's checkpoints, so that no other training resumes from them."""
    hashed = hashlib.sha256(repr((recipe, seed, trunk)).encode())
    for each in examples:
        source = each.source
        facts = source.image, source.crop, source.masks, each.case, each.fold, each.label, each.box
        hashed.update(repr(facts).encode())
    return hashed.hexdigest()[:16]


def _by_case(
    examples: Sequence[Example], frames: Sequence[dict[str, float] | None], classes: Sequence[str]
) -> dict[int, dict[str, float]]:
    rows: dict[int, list[list[float]]] = {}
    for example, frame in zip(examples, frames, strict=True):
        if frame is not None:
            rows.setdefault(example.case, []).append(list(frame.values()))
    return {
        case: dict(zip(classes, case_probabilities(each).tolist(), strict=True))
        for case, each in rows.items()
    }
