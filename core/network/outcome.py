"""What training reports, as it goes and at its end. Importing this does not import torch."""

from dataclasses import dataclass
from typing import Literal

from polypdesk.core.network.card import Card


@dataclass(frozen=True)
class Epoch:
    """A point of the curves. Validation is on a fold other than `fold`, the one to be scored."""

    fold: int
    epoch: int
    loss: float
    accuracy: float
    validation_loss: float
    validation_accuracy: float


@dataclass(frozen=True)
class Progress:
    """`done` is the share of this stage. Stopping early makes it jump."""

    stage: Literal["features", "training", "saving"]
    done: float
    curves: tuple[Epoch, ...]


@dataclass(frozen=True)
class Trained:
    """Calibrated, out-of-fold probabilities, of the classes seen.

    `frames` follows the examples. Under an 80:20 split, a frame that was trained on has None, and
    its case is left out of `cases`.
    """

    card: Card
    frames: list[dict[str, float] | None]
    cases: dict[int, dict[str, float]]
    curves: tuple[Epoch, ...]
