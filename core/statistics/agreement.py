"""Agreement among any number of readers, with missing reads.

Fleiss, Psychol Bull 1971;76:378. Gwet, Br J Math Stat Psychol 2008;61:29, and Handbook of
Inter-Rater Reliability, 2014. Krippendorff, Computing Krippendorff's Alpha-Reliability, 2011.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polypdesk.core.statistics.intervals import (
    Estimate,
    Resampled,
    coefficient,
    leave_one_out,
    most_disagreement,
    subtract,
)
from polypdesk.core.statistics.reads import Counts, Floats, Reads


@dataclass(frozen=True)
class Coefficients:
    raw: Estimate
    fleiss_kappa: Estimate
    krippendorff_alpha: Estimate
    gwet_ac1: Estimate


@dataclass(frozen=True)
class Agreement(Coefficients):
    """`by_category` is Fleiss' kappa for each category against all the others.

    The standard errors are Gwet's linearised ones, summed within groups, for comparison with other
    software; the intervals do not use them. `counts` includes the cases that were read only once.
    """

    by_category: tuple[Estimate, ...]
    fleiss_se: float | None
    ac1_se: float | None
    counts: Counts


def agreement(reads: Reads) -> Agreement:
    """Unweighted coefficients. As in Gwet, a case read once counts towards prevalence only."""
    sums = _Sums(reads)
    raw, kappa, alpha, ac1 = (each.estimate for each in sums.coefficients())
    weights = sums.prevalence[:, 0]
    return Agreement(
        raw,
        kappa,
        alpha,
        ac1,
        by_category=tuple(sums.category_kappa(k) for k in range(reads.categories)),
        fleiss_se=sums.gwet_error(kappa, weights),
        ac1_se=sums.gwet_error(ac1, (1 - weights) / (reads.categories - 1)),
        counts=reads.counts(),
    )


def difference(first: Reads, second: Reads) -> Coefficients:
    """First minus second, for two subsets of one `Reads`, such as experts and novices."""
    first.require_same_cases(second)
    return Coefficients(*map(subtract, _Sums(first).coefficients(), _Sums(second).coefficients()))


def coincidences(reads: Reads) -> Floats:
    """Krippendorff's symmetric table of paired answers: (categories, categories).

    Each read of a case that was read at least twice adds one to its own row, shared among the
    answers of the other readers. Cells off the diagonal show which categories get confused.
    """
    reads.require_single_reads()
    votes = reads.votes()
    size = np.bincount(reads.case, minlength=len(votes))
    weight = (size > 1) / np.maximum(size - 1, 1)
    table: Floats = np.einsum("ij,ik->jk", votes * weight[:, None], votes)
    np.fill_diagonal(table, np.einsum("i,ij->j", weight, votes * (votes - 1)))
    return table


def ordinal_alpha(reads: Reads) -> float | None:
    """Krippendorff's alpha for ranked categories; None unless the paired reads vary."""
    table = coincidences(reads)
    totals = table.sum(axis=0)
    if np.count_nonzero(totals) < 2:
        return None
    midranks = totals.cumsum() - totals / 2
    distance = np.subtract.outer(midranks, midranks) ** 2
    return float(1 - (totals.sum() - 1) * (table * distance).sum() / (totals @ distance @ totals))


class _Sums:
    """Sums by block, from which every coefficient and its jackknife follow.

    Arrays are (blocks,) or (categories, blocks); `split` and `prevalence` are the means over all
    blocks followed by the means without each one.
    """

    def __init__(self, reads: Reads) -> None:
        reads.require_single_reads()
        size = np.bincount(reads.case, minlength=len(reads.group))
        paired = size > 1
        per_read, per_other = 1 / np.maximum(size, 1), paired / np.maximum(size - 1, 1)

        def by_block(values: ArrayLike) -> Floats:
            return np.bincount(reads.block, np.asarray(values), reads.blocks).astype(float)

        self.rated, self.paired = by_block(size > 0), by_block(paired)
        self.shares, self.splits, self.pairable, self.clashes = np.zeros(
            (4, reads.categories, reads.blocks)
        )
        for k, votes in enumerate(reads.votes().T):
            clashes = votes * (size - votes) * per_other
            self.shares[k] = by_block(votes * per_read)
            self.splits[k] = by_block(clashes * per_read)
            self.pairable[k] = by_block(votes * paired)
            self.clashes[k] = by_block(clashes)
        self.split = leave_one_out(self.splits) / np.maximum(leave_one_out(self.paired), 1)
        self.prevalence = leave_one_out(self.shares) / np.maximum(leave_one_out(self.rated), 1)
        # Variety among cases read only once must not turn one repeated answer into a kappa of 1.
        self.varied = np.count_nonzero(self.pairable.any(axis=1)) > 1
        self.sizes = {
            "cases": int(paired.sum()),
            "pairs": int(size @ (size - 1)) // 2,
            "groups": reads.groups_among(np.flatnonzero(paired)),
            "blocks": int(np.count_nonzero(self.paired)),
        }

    def coefficients(self) -> tuple[Resampled, Resampled, Resampled, Resampled]:
        """In the order of the fields of `Coefficients`."""
        observed = self.split.sum(axis=0)
        variety = (self.prevalence * (1 - self.prevalence)).sum(axis=0)
        totals = leave_one_out(self.pairable)
        n = np.maximum(totals.sum(axis=0), 2)
        return (
            coefficient(observed, np.ones_like(observed), ceiling=1, **self.sizes),
            coefficient(
                observed,
                variety * self.varied,
                ceiling=most_disagreement(self.prevalence[:, 0]),
                **self.sizes,
            ),
            coefficient(
                leave_one_out(self.clashes.sum(axis=0)) / n,
                (totals * (n - totals)).sum(axis=0) / (n * (n - 1)),
                ceiling=most_disagreement(totals[:, 0] / n[0]),
                **self.sizes,
            ),
            coefficient(observed, 1 - variety / (len(totals) - 1), ceiling=1, **self.sizes),
        )

    def category_kappa(self, category: int) -> Estimate:
        if self.paired.any() and not self.pairable[category].any():
            reason = "Nobody gave this answer on a case that was read twice."
            return Estimate.missing(reason, n=self.sizes["cases"])
        share = self.prevalence[category]
        ceiling = most_disagreement(np.array([share[0], 1 - share[0]]))
        observed, expected = 2 * self.split[category], 2 * share * (1 - share) * self.varied
        return coefficient(observed, expected, ceiling=ceiling, **self.sizes).estimate

    def gwet_error(self, estimate: Estimate, weights: Floats) -> float | None:
        """For a coefficient whose chance agreement is prevalence times `weights` (categories,)."""
        if estimate.value is None or estimate.low is None:
            return None
        chance, cases = weights @ self.prevalence[:, 0], self.rated.sum()
        beyond = (self.paired * (1 - chance) - self.splits.sum(axis=0)) * cases / self.paired.sum()
        drift = 2 * (1 - estimate.value) * (weights @ self.shares - chance * self.rated)
        residuals = (beyond - drift) / (1 - chance) - estimate.value * self.rated
        blocks = np.count_nonzero(self.rated)
        return float(np.sqrt(residuals @ residuals * blocks / (blocks - 1)) / cases)
