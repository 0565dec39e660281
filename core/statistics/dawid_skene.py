"""Readers' errors without a reference (Dawid and Skene, Appl Stat 1979;28:20)."""

from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from polypdesk.core.statistics.reads import Counts, Floats, Ints, Reads

ErrorMatrix = tuple[tuple[float, ...] | None, ...]

# EM crawls when a category is given but never true. This bounds steps * patterns * categories.
WORK = 25_000_000


@dataclass(frozen=True, eq=False)
class DawidSkene:
    """`errors[reader][true][given]` is the chance of that answer on a case of that category.

    A row is None if the reader met no such case. `likeliest` (cases,) is each case's most probable
    category, or -1 if it was left out. When the model cannot be fitted, `reason` says why and there
    are no figures.
    """

    counts: Counts
    prevalence: tuple[float, ...] | None = None
    errors: dict[int, ErrorMatrix] = field(default_factory=dict)
    log_likelihood: float | None = None
    converged: bool = False
    likeliest: Ints | None = None
    reason: str | None = None


def dawid_skene(
    reads: Reads, *, tolerance: float = 1e-10, max_steps: int | None = None
) -> DawidSkene:
    """Unsmoothed EM from vote shares, until the log-likelihood gains under `tolerance` of itself.

    A reader may read a case several times. Cases seen by one reader are left out: nothing could
    contradict them. The model assumes that readers err independently, so a mistake that most of
    them share is taken for the truth. By default a larger study is allowed fewer steps, from
    5,000 down to 30; `converged` says whether they were enough.
    """
    someone = np.zeros(len(reads.group), dtype=np.intp)
    someone[reads.case] = reads.reader
    shared = np.zeros(len(reads.group), dtype=bool)
    shared[reads.case[reads.reader != someone[reads.case]]] = True
    reads = reads.where(shared[reads.case])
    counts, readers, k = reads.counts(), reads.readers(), reads.categories
    if counts.readers < 3 or counts.cases < 2:
        return DawidSkene(counts, reason="This needs three readers with cases in common.")
    if (reads.category == reads.category[0]).all():
        return DawidSkene(counts, reason="The reads do not vary, so errors cannot be estimated.")

    patterns, weight, pattern = _patterns(reads, readers)
    belief = np.ascontiguousarray((patterns @ np.tile(np.eye(k), (len(readers), 1))).T)
    belief *= weight / belief.sum(axis=0)
    previous, likelihood, converged = -np.inf, -np.inf, False
    for _ in range(max_steps or min(5000, max(30, WORK // belief.size))):
        prevalence = belief.sum(axis=1) / counts.cases
        tallies = np.asarray(patterns.T @ belief.T).reshape(len(readers), k, k)
        met = tallies.sum(axis=1, keepdims=True)
        rates = tallies / np.where(met > 0, met, 1)
        with np.errstate(divide="ignore"):
            belief = np.ascontiguousarray((patterns @ np.log(rates).reshape(-1, k)).T)
            belief += np.log(prevalence)[:, None]
        peak = belief.max(axis=0)
        belief -= peak
        evidence = np.exp(belief, out=belief).sum(axis=0)
        belief *= weight / evidence
        previous, likelihood = likelihood, float((weight * (np.log(evidence) + peak)).sum())
        if converged := likelihood - previous <= tolerance * abs(likelihood):
            break
    errors = {
        reader: tuple(
            tuple(rates[at, :, true].tolist()) if met[at, 0, true] > 1e-6 else None
            for true in range(k)
        )
        for at, reader in enumerate(readers)
    }
    likeliest = np.full(len(shared), -1)
    likeliest[shared] = belief.argmax(axis=0)[pattern]
    return DawidSkene(counts, tuple(prevalence.tolist()), errors, likelihood, converged, likeliest)


def _patterns(reads: Reads, readers: list[int]) -> tuple["csr_array[np.float64]", Floats, Ints]:
    """Distinct rows of counts (patterns, readers * categories), how many cases have each, and which
    of them each case that was read has.
    """
    column = np.searchsorted(readers, reads.reader) * reads.categories + reads.category
    shape = len(reads.group), len(readers) * reads.categories
    # Sums of random 64-bit keys tell rows apart far faster than sorting the rows themselves.
    keys = np.random.default_rng(0).integers(2**64, size=shape[1], dtype=np.uint64)
    digest = np.zeros(shape[0], dtype=np.uint64)
    np.add.at(digest, reads.case, keys[column])
    cases = np.flatnonzero(np.bincount(reads.case))
    _, first, pattern, weight = np.unique_all(digest[cases])
    rows = csr_array((np.ones(len(column)), (reads.case, column)), shape=shape)
    return rows[cases[first]], weight.astype(float), pattern
