"""Which networks are fitted on which frames, so that none learns from the fold that it scores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from polypdesk.core.errors import Refused
from polypdesk.core.network.augmentation import View, training_views
from polypdesk.core.network.examples import CLASSES, Example
from polypdesk.core.network.folds import FOLDS
from polypdesk.core.network.recipe import Recipe

FEWEST_FOLDS = 3


@dataclass(frozen=True)
class Fit:
    """One network to train for scoring `fold`. `validation` is empty for a refit."""

    fold: int
    training: list[View]
    validation: list[View]
    batches: int
    epochs: int

    @property
    def steps(self) -> int:
        return self.batches * self.epochs


@dataclass(frozen=True)
class Round:
    """`trial` leaves out the scored fold and the next, on which it stops and is calibrated.

    Where there is no stopping, `refit` then trains the same way on that next fold too.
    """

    scored: list[View]
    trial: Fit
    refit: Fit | None

    @property
    def fits(self) -> list[Fit]:
        return [self.trial, self.refit] if self.refit else [self.trial]


def classes_of(examples: Sequence[Example]) -> tuple[str, ...]:
    seen = {example.label for example in examples}
    return tuple(name for name in CLASSES if name in seen)


def plan(examples: Sequence[Example], recipe: Recipe) -> list[Round]:
    _check(examples)
    folds = sorted({example.fold for example in examples})

    def whole(fold: int) -> list[View]:
        return [View(at, each.source) for at, each in enumerate(examples) if each.fold == fold]

    def fit(fold: int, validation: int | None) -> Fit:
        frames = [at for at, each in enumerate(examples) if each.fold not in (fold, validation)]
        views = training_views(examples, frames, augment=recipe.augment)
        batches = math.ceil(len(views) / recipe.batch)
        checked = [] if validation is None else whole(validation)
        return Fit(fold, views, checked, batches, recipe.epochs)

    pairs = list(zip(folds, folds[1:] + folds[:1], strict=True))
    return [
        Round(whole(fold), fit(fold, following), None if recipe.patience else fit(fold, None))
        for fold, following in (pairs[:1] if recipe.split == "80:20" else pairs)
    ]


def _check(examples: Sequence[Example]) -> None:
    cases: dict[int, tuple[int, str]] = {}
    groups: dict[int, int] = {}
    images: dict[str, int] = {}
    for each in examples:
        if each.label not in CLASSES or each.fold not in range(FOLDS):
            raise ValueError(f"case {each.case} has an unknown class or fold")
        if cases.setdefault(each.case, (each.group, each.label)) != (each.group, each.label):
            raise ValueError(f"case {each.case} has more than one group or label")
        if groups.setdefault(each.group, each.fold) != each.fold:
            raise ValueError(f"group {each.group} is in more than one fold")
        if images.setdefault(each.source.image, each.fold) != each.fold:
            raise ValueError(f"an image of case {each.case} is in more than one fold")
    if len(classes_of(examples)) < 2:
        raise Refused("Training needs labelled cases of at least two classes. Label more cases.")
    if len(set(groups.values())) < FEWEST_FOLDS:
        raise Refused(
            f"Training needs labelled cases in at least {FEWEST_FOLDS} folds. "
            "Label cases of more patients."
        )
