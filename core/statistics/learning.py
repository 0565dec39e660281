"""One reader's progress, from whether each of their answers was right, in order."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polypdesk.core.statistics.reads import Floats, integers

# In simulation with the default rates, under 5% of readers at the unacceptable rate reach this
# within 100 reads (python -m benchmarks.coverage). More get there by luck in a longer run.
LIMIT = 3.75


@dataclass(frozen=True, eq=False)
class Cusum:
    """The score after each read (reads,), and how many reads it took to reach the limit."""

    scores: Floats
    limit: float
    reached_at: int | None


def lc_cusum(
    right: ArrayLike, *, acceptable: float = 0.10, unacceptable: float = 0.20, limit: float = LIMIT
) -> Cusum:
    """Evidence that the error rate is `acceptable` rather than `unacceptable`.

    Biau et al., Br J Surg 2008;95:925. The score never falls below zero, so early mistakes are not
    held against a learner. Other rates need a limit of their own.
    """
    if not 0 < acceptable < unacceptable < 1 or limit <= 0:
        raise ValueError("expected 0 < acceptable < unacceptable < 1, and a positive limit")
    gain = math.log((1 - acceptable) / (1 - unacceptable))
    walk = np.where(integers(right), gain, math.log(acceptable / unacceptable)).cumsum()
    scores = walk - np.minimum.accumulate(np.minimum(walk, 0))
    reached = np.flatnonzero(scores >= limit)
    return Cusum(scores, limit, int(reached[0]) + 1 if len(reached) else None)


def learning_curve(right: ArrayLike, *, window: int = 20) -> Floats:
    """After each read, the share right of the last `window`, or of all so far: (reads,)."""
    if window < 1:
        raise ValueError("window must be at least one read")
    total = np.concatenate([[0], (integers(right) != 0).cumsum()])
    end = np.arange(1, len(total))
    start = np.maximum(end - window, 0)
    curve: Floats = (total[end] - total[start]) / (end - start)
    return curve
