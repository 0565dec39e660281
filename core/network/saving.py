"""A model as a folder: every weight in one safetensors file, and a card."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from polypdesk.core.errors import Refused
from polypdesk.core.network.card import CARD, TENSORS, Card, digest_of, read_card, write_card
from polypdesk.core.network.checkpoints import plain, under
from polypdesk.core.network.familiarity import Familiar
from polypdesk.core.network.fitting import Network
from polypdesk.core.network.head import Head
from polypdesk.core.network.trunk import Trunk


@dataclass(frozen=True)
class Model:
    """A saved model in PyTorch. Trunks and heads are filed by fold, as the card says."""

    card: Card
    trunks: dict[int, Trunk]
    heads: dict[int, Head]


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which becomes `target` only once it is whole and on the disk."""
    target.parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f".{target.name}-", dir=target.parent))
    try:
        yield folder
        for path in filter(Path.is_file, folder.rglob("*")):
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        folder.rename(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def write_model(
    folder: Path, card: Card, trunk: Trunk, networks: Mapping[int, Network], familiar: Familiar
) -> Card:
    """Returns the card as written, which names the weights by their hash."""
    tensors = {
        "familiar.mean": torch.from_numpy(familiar.mean),
        "familiar.deviation": torch.from_numpy(familiar.deviation),
    }
    for fold, network in networks.items():
        tensors |= plain(network.head, f"head.{fold}.")
        if card.trunk_of(fold) == fold:
            tensors |= plain(network.trunk or trunk, f"trunk.{fold}.")
    save_file(tensors, folder / TENSORS)
    card = replace(card, sha256=digest_of(folder / TENSORS))
    write_card(folder, card)
    return card


def load_model(folder: Path) -> Model:
    """Check every weight against the card. It needs no pretrained weights."""
    card = read_card(folder)
    mismatch = Refused(f"The model's {TENSORS} does not hold the network that {CARD} describes.")
    try:
        tensors = load_file(folder / TENSORS)
    except SafetensorError:
        raise Refused(f"The model's {TENSORS} is not a safetensors file.") from None
    trunks = {fold: Trunk(card.recipe, None) for fold in set(map(card.trunk_of, card.folds))}
    first = trunks[card.folds[0]]
    layout = first.layout()
    heads = {fold: Head(card.recipe, layout, len(card.classes)) for fold in card.folds}
    parts: dict[str, nn.Module] = {f"trunk.{fold}.": trunk for fold, trunk in trunks.items()}
    parts |= {f"head.{fold}.": head.eval() for fold, head in heads.items()}
    expected = {
        f"familiar.{name}": ((layout.channels,), torch.float32) for name in ("mean", "deviation")
    }
    for prefix, part in parts.items():
        expected |= {
            prefix + name: (tuple(t.shape), t.dtype) for name, t in part.state_dict().items()
        }
    if expected != {name: (tuple(tensor.shape), tensor.dtype) for name, tensor in tensors.items()}:
        raise mismatch
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise Refused(f"The model's {TENSORS} holds values that are not numbers.")
    for prefix, part in parts.items():
        part.load_state_dict(under(prefix, tensors))
    if (
        (card.mean, card.deviation) != first.normalisation
        or card.features != (first.digest() if card.recipe.frozen else None)
        or (tensors["familiar.deviation"] <= 0).any()
    ):
        raise mismatch
    return Model(card, trunks, heads)
