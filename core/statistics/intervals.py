"""95% intervals that resample groups.

The variance is the jackknife's, leaving out one group at a time, so it has no Monte Carlo error
and does not depend on names or order. It sets an effective sample size (Korn and Graubard, Survey
Methodology 1998;24:193), on which Wilson's score interval is taken with Student's t. Unlike a
bootstrap percentile, that interval keeps its width when every group looks the same.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtri, stdtrit

from polypdesk.core.statistics.reads import Floats

ONE_GROUP = "An interval needs cases from at least two patients."
# Replicates that differ only by rounding must count as no spread at all.
ROUNDING = 1e-24


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval. Whatever is None is explained by `reason`.

    `n` is the denominator: cases read at least twice for agreement, reads for accuracy.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None = None

    @classmethod
    def missing(cls, reason: str, *, n: int) -> "Estimate":
        return cls(None, None, None, n, reason)


@dataclass(frozen=True, eq=False)
class Resampled:
    """An estimate, and how far it moves when each block is left out: (blocks,), or empty."""

    estimate: Estimate
    shifts: Floats = field(default_factory=lambda: np.empty(0))


def leave_one_out(sums: Floats) -> Floats:
    """From (..., blocks) to (..., 1 + blocks): the total, then the total less each block."""
    total = sums.sum(axis=-1, keepdims=True)
    return np.concatenate([total, total - sums], axis=-1)


def proportion(hits: Floats, trials: Floats, *, empty: str) -> Estimate:
    """The share of trials that are hits, both summed by block: (blocks,)."""
    n, blocks = int(trials.sum()), int(np.count_nonzero(trials))
    if not n:
        return Estimate.missing(empty, n=0)
    value = float(hits.sum() / n)
    if blocks < 2:
        return Estimate(value, None, None, n, ONE_GROUP)
    shifts = (value * trials - hits) / (n - trials)
    return Estimate(value, *_wilson(value, shifts, blocks=blocks, most=n, fallback=blocks), n)


def most_disagreement(prevalence: Floats) -> float:
    """The largest share of pairs that could disagree: each needs a read outside the top category.

    Measured against this, kappa for a rare class is as uncertain as its few reads warrant.
    """
    return min(1.0, 2 * (1 - float(prevalence.max())))


def coefficient(
    observed: Floats,
    expected: Floats,
    *,
    ceiling: float,
    cases: int,
    pairs: int,
    groups: int,
    blocks: int,
) -> Resampled:
    """One less the ratio of observed to expected disagreement, each (1 + blocks,).

    The interval is taken on disagreement as a share of its `ceiling`, then mapped back. `cases`,
    `pairs` of reads, `groups` and `blocks` count only what has at least two reads to compare.
    """
    if cases < 2:
        return Resampled(Estimate.missing("Fewer than two cases have been read twice.", n=cases))
    if expected[0] < 1e-12:
        reason = "The reads do not vary, so agreement cannot be told from chance."
        return Resampled(Estimate.missing(reason, n=cases))
    value = float(1 - observed[0] / expected[0])
    if blocks < 2:
        return Resampled(Estimate(value, None, None, cases, ONE_GROUP))
    ceiling = max(ceiling, float(observed[0]))
    span = ceiling / float(expected[0])
    # If one group holds all the variety, the figure is undefined without it and has no variance.
    usable = bool((expected[1:] > 1e-12).all())
    shifts = 1 - observed[1:] / expected[1:] - value if usable else np.zeros(len(expected) - 1)
    least, most = _wilson(
        float(observed[0]) / ceiling,
        shifts / span,
        blocks=blocks,
        most=pairs * ceiling,
        fallback=groups * ceiling,
    )
    low, high = min(value, max(-1.0, 1 - most * span)), max(value, 1 - least * span)
    return Resampled(Estimate(value, low, high, cases), shifts)


def subtract(first: Resampled, second: Resampled) -> Estimate:
    """First minus second, by MOVER (Zou and Donner, Stat Med 2008;27:1693).

    The two intervals are combined with the correlation of their replicates, so groups that both
    sets share are paired. `n` is the smaller of the two.
    """
    a, b = first.estimate, second.estimate
    n = min(a.n, b.n)
    if a.value is None or b.value is None:
        return Estimate.missing(str(a.reason if a.value is None else b.reason), n=n)
    value = a.value - b.value
    if a.low is None or a.high is None or b.low is None or b.high is None:
        return Estimate(value, None, None, n, a.reason or b.reason)
    spreads = float(first.shifts @ first.shifts), float(second.shifts @ second.shifts)
    correlation = 0.0
    if min(spreads) > ROUNDING:
        correlation = float(first.shifts @ second.shifts) / math.sqrt(math.prod(spreads))
        # A few groups can move in perfect step by luck, which would cancel the whole width.
        moved = int(np.count_nonzero(np.abs(first.shifts) + np.abs(second.shifts) > 1e-12))
        correlation *= 1 - 2 / max(moved, 2)

    def reach(x: float, y: float) -> float:
        return math.sqrt(x * x + y * y - 2 * correlation * x * y)

    low = value - reach(a.value - a.low, b.high - b.value)
    return Estimate(value, low, value + reach(a.high - a.value, b.value - b.low), n)


def _wilson(
    share: float, shifts: Floats, *, blocks: int, most: float, fallback: float
) -> tuple[float, float]:
    """Wilson's limits on an effective sample size of at `most` the real one.

    With no spread to go by, each group is assumed to repeat itself, which leaves `fallback`.
    """
    variance = float(shifts @ shifts) * (blocks - 1) / blocks
    binomial = share * (1 - share)
    if variance > ROUNDING and binomial > 1e-12:
        size, quantile = min(most, binomial / variance), float(stdtrit(blocks - 1, 0.975))
    else:
        size, quantile = fallback, float(ndtri(0.975))
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * binomial + pull**2 / 4) / (1 + pull)
    return min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half))
