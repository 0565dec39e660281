"""Cohen's kappa (Educ Psychol Meas 1960;20:37) between two readers, or one reader's two rounds."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from polypdesk.core.statistics.intervals import (
    Estimate,
    coefficient,
    leave_one_out,
    most_disagreement,
)
from polypdesk.core.statistics.reads import Ints, Reads, crosstab


@dataclass(frozen=True, eq=False)
class Pair:
    """Agreement on the cases that both sides read; `table` has the first side in its rows."""

    kappa: Estimate
    raw: Estimate
    table: Ints
    cases: int
    groups: int


def reader_pairs(reads: Reads) -> dict[tuple[int, int], Pair]:
    """Every pair of readers, the lower number first, including those with no case in common."""
    sheets = _sheets(reads, reads.readers())
    return {(a, b): _pair(reads, sheets[a], sheets[b]) for a, b in combinations(sheets, 2)}


def repeats(first: Reads, again: Reads) -> dict[int, Pair]:
    """Each reader in `again` against their own `first` reads; both are subsets of one `Reads`."""
    first.require_same_cases(again)
    readers = again.readers()
    before, after = _sheets(first, readers), _sheets(again, readers)
    return {reader: _pair(first, before[reader], after[reader]) for reader in readers}


def _sheets(reads: Reads, readers: list[int]) -> dict[int, NDArray[np.int16]]:
    """Each reader's answer on every case, or -1."""
    reads.require_single_reads()
    sheets = {reader: np.full(len(reads.group), -1, dtype=np.int16) for reader in readers}
    for reader, sheet in sheets.items():
        own = np.flatnonzero(reads.reader == reader)
        sheet[reads.case[own]] = reads.category[own]
    return sheets


def _pair(reads: Reads, first: NDArray[np.int16], second: NDArray[np.int16]) -> Pair:
    shared = np.flatnonzero((first >= 0) & (second >= 0))
    a, b, block = first[shared].astype(np.intp), second[shared].astype(np.intp), reads.block[shared]
    shape = reads.categories, reads.blocks
    rows, columns = (leave_one_out(crosstab(side, block, shape).astype(float)) for side in (a, b))
    size = np.bincount(block, minlength=reads.blocks)
    n = np.maximum(leave_one_out(size.astype(float)), 1)
    observed = leave_one_out(np.bincount(block, a != b, reads.blocks).astype(float)) / n
    expected = 1 - (rows * columns).sum(axis=0) / n**2
    ceiling = most_disagreement((rows[:, 0] + columns[:, 0]) / (2 * n[0]))
    cases, groups = len(shared), reads.groups_among(shared)
    sizes = {"cases": cases, "pairs": cases, "groups": groups, "blocks": int((size > 0).sum())}
    return Pair(
        kappa=coefficient(observed, expected, ceiling=ceiling, **sizes).estimate,
        raw=coefficient(observed, np.ones_like(observed), ceiling=1, **sizes).estimate,
        table=crosstab(a, b, (reads.categories, reads.categories)),
        cases=cases,
        groups=groups,
    )
