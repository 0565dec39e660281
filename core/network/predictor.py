"""Predictions from a saved model, on ONNX Runtime. Importing this does not import torch."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import safe_open

from polypdesk.core.errors import Refused
from polypdesk.core.network.calibration import softmax
from polypdesk.core.network.card import TENSORS, read_card
from polypdesk.core.network.examples import Array, Source
from polypdesk.core.network.familiarity import Familiar
from polypdesk.core.network.runtime import (
    CLOSE_CALL,
    DERIVED,
    HASHES,
    UNOPENABLE,
    hashes,
    head_file,
    int8_is_exact,
    open_session,
    record_hashes,
    trunk_file,
)
from polypdesk.core.network.store import FeatureStore

_CLOSE_CALL = 0.25  # for an int8 trunk that gives none
_DAMAGED = (
    "The model's ONNX files are missing or damaged. Restore a backup, or export the model and "
    "import it again."
)


@dataclass(frozen=True, eq=False)
class Prediction:
    """`probabilities` has the classes that the model saw, and `label` is the likeliest.

    `heat` is a square grid from 0 to 1 that spans the crop: where the evidence for `label` over
    the other classes lies. `embedding` has unit length, and is the same whichever head is asked.
    """

    label: str
    probabilities: dict[str, float]
    unsure: Literal["unfamiliar", "uncertain"] | None
    heat: Array
    embedding: Array


class Predictor:
    """Threads may share one. With a `store`, features cached by training spare the trunk."""

    def __init__(
        self,
        folder: Path,
        *,
        store: FeatureStore | None = None,
        threads: int = 1,
        int8: bool = True,
    ) -> None:
        self.card = card = read_card(folder)
        self._store = store
        derived = folder / DERIVED
        first, recorded = card.folds[0], (derived / HASHES).exists()
        if recorded and (derived / HASHES).read_bytes() != hashes(derived):
            raise Refused(_DAMAGED)
        self.int8 = int8 and trunk_file(derived, first, int8=True).exists() and int8_is_exact()
        self._fast, self._close_call = None, 0.0
        try:
            if self.int8:
                self._fast = open_session(trunk_file(derived, first, int8=True), threads)
                properties = self._fast.get_modelmeta().custom_metadata_map
                self._close_call = float(properties.get(CLOSE_CALL, _CLOSE_CALL))
            self._trunks = {
                fold: open_session(trunk_file(derived, fold), threads)
                for fold in set(map(card.trunk_of, card.folds))
            }
            self._heads = {fold: open_session(head_file(derived, fold), 1) for fold in card.folds}
        except UNOPENABLE:
            raise Refused(_DAMAGED) from None
        if not recorded:  # it was saved without them
            with suppress(OSError):
                record_hashes(derived)
        with safe_open(folder / TENSORS, "numpy") as file:
            self._familiar = Familiar(
                file.get_tensor("familiar.mean"), file.get_tensor("familiar.deviation")
            )

    def predict(self, source: Source, *, fold: int | None = None) -> Prediction:
        """From all the heads, or for a group that was trained on, from the one that held it out."""
        card = self.card
        if fold is not None and fold not in card.folds:
            raise Refused("Every head of this model was trained on that case's group.")
        folds = card.folds if fold is None else [fold]
        # Rounding moves a lone head's answer further than the mean of them all.
        doubt = self._close_call * (len(card.folds) / len(folds)) ** 0.5
        for tokens in self._tokens(source, folds):
            outputs = {
                each: self._heads[each].run(None, {"input": tokens[card.trunk_of(each)]})
                for each in {card.folds[0], *folds}
            }
            evidence = np.stack([outputs[each][0] / card.temperatures[each] for each in folds])
            probabilities = softmax(evidence.sum(axis=1)).mean(axis=0)
            second, best = np.log(np.sort(probabilities)[-2:] + 1e-12)
            if best - second > doubt:
                break
        top = int(probabilities.argmax())
        pooled = outputs[card.folds[0]][1]
        unsure: Literal["unfamiliar", "uncertain"] | None = None
        if self._familiar.distance(pooled) > card.unfamiliar_above:
            unsure = "unfamiliar"
        elif probabilities[top] < card.unsure_below:
            unsure = "uncertain"
        return Prediction(
            label=card.classes[top],
            probabilities=dict(zip(card.classes, probabilities.tolist(), strict=True)),
            unsure=unsure,
            heat=_heat(evidence.mean(axis=0), top),
            embedding=self._familiar.embedding(pooled),
        )

    def _tokens(self, source: Source, folds: list[int]) -> Iterator[dict[int, Array]]:
        """Tokens by trunk: the quickest to make, then exact ones to settle a close call."""
        card, first = self.card, self.card.folds[0]
        cached = self._store.get(card.features, source) if self._store and card.features else None
        if cached is not None:
            yield {first: cached[None].astype(np.float32)}
            return
        pixels = {"input": source.pixels(card.recipe.size)[None]}
        if self._fast:
            yield {first: self._fast.run(None, pixels)[0]}
        trunks = {first, *map(card.trunk_of, folds)}
        yield {each: self._trunks[each].run(None, pixels)[0] for each in trunks}


def _heat(evidence: Array, top: int) -> Array:
    favour = np.maximum(evidence[:, top] - evidence.mean(axis=1), 0)
    side = math.isqrt(len(favour))
    heat: Array = (favour / max(favour.max(), np.float32(1e-12))).reshape(side, side)
    return heat
