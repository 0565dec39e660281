"""Deriving, from a saved model, the ONNX files that the predictor runs."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from polypdesk.core.network.card import CARD, TENSORS, Card, read_card
from polypdesk.core.network.examples import Source
from polypdesk.core.network.exporting import export
from polypdesk.core.network.head import Head
from polypdesk.core.network.quantisation import try_int8
from polypdesk.core.network.runtime import DERIVED, head_file, record_hashes, trunk_file
from polypdesk.core.network.saving import load_model, new_folder
from polypdesk.core.network.store import FeatureStore


class _Served(nn.Module):
    """A head that also gives the pooled tokens, from which the embedding is made."""

    def __init__(self, head: Head) -> None:
        super().__init__()
        self.head = head

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        return self.head(tokens)[0], self.head.pool(tokens)[0]


def derive(
    folder: Path,
    frames: Sequence[Source] = (),
    *,
    store: FeatureStore | None = None,
    progress: Callable[[float], None] = lambda done: None,
) -> None:
    """Make or remake the ONNX files. An int8 trunk needs real `frames` to be tuned and tried on."""
    progress(0)
    model = load_model(folder)
    size = model.card.recipe.size
    pixels = torch.zeros((1, size, size, 3), dtype=torch.uint8)
    with torch.no_grad():
        tokens = model.trunks[model.card.folds[0]](pixels)
    shutil.rmtree(folder / DERIVED, ignore_errors=True)
    with new_folder(folder / DERIVED) as derived:
        for fold, trunk in model.trunks.items():
            progress(0.1)
            export(trunk, pixels, trunk_file(derived, fold))
        for fold, head in model.heads.items():
            progress(0.2)
            export(_Served(head), tokens, head_file(derived, fold))
        try_int8(
            model,
            derived,
            frames,
            store=store,
            progress=lambda done: progress(0.3 + 0.7 * done),
        )
        record_hashes(derived)
    progress(1)


def install(source: Path, target: Path, frames: Sequence[Source] = ()) -> Card:
    """Take in a model from elsewhere. Only its card and weights are copied, never its ONNX."""
    card = read_card(source)
    with new_folder(target) as folder:
        for name in (CARD, TENSORS):
            shutil.copyfile(source / name, folder / name)
        derive(folder, frames)
    return card
