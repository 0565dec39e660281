"""One reader's progress, from whether each of their answers was right, in order."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polypdesk.core.statistics.reads import Floats, integers

ACCEPTABLE, UNACCEPTABLE = 0.10, 0.20
# Any fixed limit is reached by luck in a long enough run, so after STEADY reads it rises with the
# logarithm of their number. python -m benchmarks.coverage simulates how many readers pass.
LIMIT, STEADY, RISE = 3.75, 80, 3


@dataclass(frozen=True, eq=False)
class Cusum:
    """The score and the limit after each read (reads,), and how many reads it took to reach it."""

    scores: Floats
    limits: Floats
    reached_at: int | None


def lc_cusum(right: ArrayLike) -> Cusum:
    """Evidence that the error rate is ACCEPTABLE rather than UNACCEPTABLE.

    Biau et al., Br J Surg 2008;95:925. The score never falls below zero, so early mistakes are not
    held against a learner.
    """
    gain = math.log((1 - ACCEPTABLE) / (1 - UNACCEPTABLE))
    walk = np.where(integers(right), gain, math.log(ACCEPTABLE / UNACCEPTABLE)).cumsum()
    scores = walk - np.minimum.accumulate(np.minimum(walk, 0))
    limits = LIMIT + RISE * np.log(np.maximum(np.arange(1, len(scores) + 1) / STEADY, 1))
    reached = np.flatnonzero(scores >= limits)
    return Cusum(scores, limits, int(reached[0]) + 1 if len(reached) else None)


def learning_curve(right: ArrayLike, *, window: int = 20) -> Floats:
    """After each read, the share right of the last `window`, or of all so far: (reads,)."""
    if window < 1:
        raise ValueError("window must be at least one read")
    total = np.concatenate([[0], (integers(right) != 0).cumsum()])
    end = np.arange(1, len(total))
    start = np.maximum(end - window, 0)
    curve: Floats = (total[end] - total[start]) / (end - start)
    return curve
