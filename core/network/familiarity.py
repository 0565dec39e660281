"""Embeddings, and how far a picture lies from the frames that a model was trained on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from polypdesk.core.network.examples import Array
from polypdesk.core.statistics.reads import Ints

_FLOOR = 0.2  # share of the mean deviation added to each, for channels that hardly fire
_QUANTILE, _MARGIN = 0.95, 1.25


@dataclass(frozen=True, eq=False)
class Familiar:
    """The training frames' pooled tokens, by channel. It holds no label and no one frame."""

    mean: Array
    deviation: Array

    @classmethod
    def of(cls, pooled: Array) -> Self:
        """From each frame's pooled tokens: (frames, channels)."""
        deviation = pooled.std(axis=0)
        return cls(pooled.mean(axis=0), deviation + _FLOOR * deviation.mean() + np.float32(1e-6))

    def distance(self, pooled: Array) -> Array:
        """In deviations, as a root mean square over the channels."""
        distance: Array = np.sqrt(np.square((pooled - self.mean) / self.deviation).mean(axis=-1))
        return distance

    def embedding(self, pooled: Array) -> Array:
        """Of unit length, so that the dot product of two is their likeness."""
        centred = (pooled - self.mean) / self.deviation
        length = np.linalg.norm(centred, axis=-1, keepdims=True)
        embedding: Array = centred / np.maximum(length, np.float32(1e-6))
        return embedding


def unfamiliar_above(pooled: Array, folds: Ints) -> float:
    """A distance somewhat beyond that of most frames from the other folds."""
    distances = [
        Familiar.of(pooled[folds != fold]).distance(pooled[folds == fold])
        for fold in np.unique(folds)
    ]
    return _MARGIN * float(np.quantile(np.concatenate(distances), _QUANTILE))
