"""The JSON card beside a model's weights: all that is needed to rebuild and use it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from polypdesk.core.errors import Refused
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.folds import FOLDS
from polypdesk.core.network.recipe import Recipe

CARD, TENSORS = "card.json", "model.safetensors"
_MAX_BYTES = 64 * 2**20

Digest = Annotated[str, Meta(pattern="^[0-9a-f]{64}$")]
Fold = Annotated[int, Meta(ge=0, lt=FOLDS)]


@dataclass(frozen=True)
class Card:
    """`temperatures` has an entry for each head, under the fold that it held out.

    `mean` and `deviation` normalise the input, whose side is `recipe.size`. `features` names a
    frozen trunk's cached features. `images` are the hashes of the pictures trained on.
    """

    format: Literal["polypdesk-model-1"]
    recipe: Recipe
    seed: int
    pretrained: str
    classes: tuple[str, ...]
    mean: tuple[float, ...]
    deviation: tuple[float, ...]
    temperatures: dict[Fold, Annotated[float, Meta(ge=1e-3, le=1e3)]]
    unsure_below: Annotated[float, Meta(ge=0, le=1)]
    unfamiliar_above: Annotated[float, Meta(ge=0)]
    features: Digest | None
    images: tuple[Digest, ...]
    sha256: Digest

    @property
    def folds(self) -> list[int]:
        return sorted(self.temperatures)

    def trunk_of(self, fold: int) -> int:
        """Heads share a frozen trunk, which is filed under the first fold."""
        return self.folds[0] if self.recipe.frozen else fold


def read_card(folder: Path) -> Card:
    """The card of a saved model, once it and the weights that it names have been checked."""
    try:
        if (folder / CARD).stat().st_size > _MAX_BYTES:
            raise Refused(f"A model's {CARD} is at most {_MAX_BYTES // 2**20} MiB.")
        card = msgspec.json.decode((folder / CARD).read_bytes(), type=Card)
        digest = digest_of(folder / TENSORS)
    except OSError as error:
        raise Refused(f"A model needs both {CARD} and {TENSORS}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused(f"The model's {CARD} is not valid: {error}.") from None
    if len(card.classes) < 2 or list(card.classes) != [c for c in CLASSES if c in card.classes]:
        raise Refused(f"A model's classes are two or more of {', '.join(CLASSES)}, in that order.")
    if not card.temperatures:
        raise Refused(f"The model's {CARD} lists no heads.")
    if digest != card.sha256:
        raise Refused(f"The model's {TENSORS} is damaged, or belongs to another card.")
    return card


def write_card(folder: Path, card: Card) -> None:
    (folder / CARD).write_bytes(msgspec.json.format(msgspec.json.encode(card)))


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
