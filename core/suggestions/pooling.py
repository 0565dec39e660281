"""One verdict from the predictions on several frames of one lesion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from polypdesk.core.network.calibration import case_probabilities
from polypdesk.core.network.card import Card

if TYPE_CHECKING:
    from polypdesk.core.network.predictor import Prediction


@dataclass(frozen=True)
class Pooled:
    label: str
    probabilities: dict[str, float]
    unsure: str | None


def pool(card: Card, frames: Sequence["Prediction"]) -> Pooled:
    """Pooled as in training's scores. It is unfamiliar if most of its frames are."""
    chances = case_probabilities([[each.probabilities[c] for c in card.classes] for each in frames])
    unsure = None
    if 2 * sum(each.unsure == "unfamiliar" for each in frames) > len(frames):
        unsure = "unfamiliar"
    elif chances.max() < card.unsure_below:
        unsure = "uncertain"
    probabilities = dict(zip(card.classes, chances.tolist(), strict=True))
    return Pooled(card.classes[int(chances.argmax())], probabilities, unsure)
