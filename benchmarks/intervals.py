"""Kappa and alpha with intervals that resample groups, beside statsmodels and krippendorff."""

from collections.abc import Iterator
from statistics import median

import krippendorff
import numpy as np
from statsmodels.stats.inter_rater import fleiss_kappa

from benchmarks import meter
from benchmarks.figures import Figure, Options
from polypdesk.core.statistics.agreement import agreement
from polypdesk.core.statistics.reads import Reads

CASES, READERS, CATEGORIES, CASES_A_GROUP = 100_000, 4, 4, 3
RESAMPLES = 1000


def measure(options: Options) -> Iterator[Figure]:
    """Both sides start from reads in memory."""
    cases, random = options.scaled(CASES), np.random.default_rng(0)
    case, reader = np.divmod(np.arange(cases * READERS), READERS)
    truth = random.integers(CATEGORIES, size=cases)[case]
    slips = random.random(len(case)) < 0.3
    category = np.where(slips, random.integers(CATEGORIES, size=len(case)), truth)
    group = np.arange(cases) // CASES_A_GROUP

    def reads() -> Reads:
        return Reads.of(case, reader, category, categories=CATEGORIES, group=group)

    def ours() -> tuple[float | None, float | None]:
        found = agreement(reads())
        return found.fleiss_kappa.value, found.krippendorff_alpha.value

    def theirs(table: np.ndarray) -> tuple[float, float]:
        alpha = krippendorff.alpha(value_counts=table, level_of_measurement="nominal")
        return fleiss_kappa(table), alpha

    def bootstrap() -> None:
        groups = group.max() + 1
        for _ in range(RESAMPLES):
            times = np.bincount(random.integers(groups, size=groups), minlength=groups)
            theirs(np.repeat(votes, times[group], axis=0))

    votes = reads().votes()
    np.testing.assert_allclose(np.array(ours(), float), theirs(votes))
    yield Figure(
        f"Kappa and alpha with intervals, {len(case):,} reads",
        median(meter.seconds(ours) for _ in range(3)),
        "s",
        peer=f"statsmodels and krippendorff, {RESAMPLES:,} resamples",
        theirs=meter.seconds(bootstrap),
    )
