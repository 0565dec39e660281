"""From logits to probabilities that mean what they say, for frames and for cases."""

import numpy as np
from numpy.typing import ArrayLike

from polypdesk.core.network.examples import Array
from polypdesk.core.statistics.reads import Ints

UNSURE_BELOW = 0.6

_TEMPERATURES = np.geomspace(0.05, 50, 301)
# Of the prior on the log temperature, without which a few easy cases would imply certainty.
_PRIOR_DEVIATION = 0.7


def softmax(logits: ArrayLike) -> Array:
    """Over the last axis."""
    values = np.asarray(logits, np.float32)
    raised = np.exp(values - values.max(axis=-1, keepdims=True))
    probabilities: Array = raised / raised.sum(axis=-1, keepdims=True)
    return probabilities


def log_loss(logits: Array, labels: Ints) -> Array:
    """Of each row of (frames, classes)."""
    losses: Array = np.logaddexp.reduce(logits, axis=1) - logits[np.arange(len(labels)), labels]
    return losses


def fit_temperature(logits: Array, labels: Ints, cases: Ints) -> float:
    """What to divide held-out logits by (Guo et al., ICML 2017). Each case counts once."""
    _, case, frames = np.unique(cases, return_inverse=True, return_counts=True)
    losses = [log_loss(logits / each, labels) @ (1 / frames[case]) for each in _TEMPERATURES]
    prior = (np.log(_TEMPERATURES) / _PRIOR_DEVIATION) ** 2 / 2
    return float(_TEMPERATURES[np.argmin(losses + prior)])


def case_probabilities(frames: ArrayLike) -> Array:
    """A case's probabilities from its frames', (frames, classes): their geometric mean."""
    return softmax(np.log(np.maximum(np.asarray(frames, np.float32), 1e-12)).mean(axis=0))
