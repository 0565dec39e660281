"""Reads in long form: the one input of every statistic."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]

# A jackknife over this many blocks gives the standard error to within about 2%.
MAX_BLOCKS = 2000


@dataclass(frozen=True)
class Counts:
    """What a set of figures rests on."""

    cases: int
    reads: int
    readers: int
    groups: int


@dataclass(frozen=True, eq=False)
class Reads:
    """Who gave which answer on which case. Build one with `of`, and narrow it with `where`.

    `case`, `reader` and `category` have shape (reads,); `group` and `block` have shape (cases,).
    A block is what the jackknife leaves out: one group, or several drawn at random (with a fixed
    seed) when there are more than MAX_BLOCKS. No group is ever split.
    """

    case: Ints
    reader: Ints
    category: Ints
    categories: int
    group: Ints
    block: Ints
    blocks: int

    @classmethod
    def of(
        cls,
        case: ArrayLike,
        reader: ArrayLike,
        category: ArrayLike,
        *,
        categories: int,
        group: ArrayLike | None = None,
    ) -> Self:
        """Check and hold reads; a missing read is simply not listed.

        `case` indexes `group`, which gives each case's patient as any integer; without it every
        case is its own group. `reader` is any integer and keys the results. `category` is below
        `categories`, the number of answers on offer, used or not.
        """
        case, reader, category = integers(case), integers(reader), integers(category)
        group = np.arange(case.max(initial=-1) + 1) if group is None else integers(group)
        if not len(case) == len(reader) == len(category):
            raise ValueError("case, reader and category must have the same length")
        if categories < 2:
            raise ValueError("there must be at least two categories")
        if ((category < 0) | (category >= categories)).any():
            raise ValueError(f"every category must be from 0 to {categories - 1}")
        if ((case < 0) | (case >= len(group))).any():
            raise ValueError("every case must be an index into group")
        names, group = np.unique(group, return_inverse=True)
        block = group
        if len(names) > MAX_BLOCKS:
            block = (np.random.default_rng(0).permutation(len(names)) % MAX_BLOCKS)[group]
        return cls(case, reader, category, categories, group, block, min(len(names), MAX_BLOCKS))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """The reads marked in `keep` (reads,), with cases and groups numbered as before."""
        if keep.dtype != np.bool_ or keep.shape != self.case.shape:
            raise ValueError("keep must hold one boolean for each read")
        at = np.flatnonzero(keep)
        return replace(self, case=self.case[at], reader=self.reader[at], category=self.category[at])

    def readers(self) -> list[int]:
        """Everyone with a read, in ascending order."""
        return sorted(np.unique_values(self.reader).tolist())

    def counts(self) -> Counts:
        seen = np.zeros(len(self.group), dtype=bool)
        seen[self.case] = True
        cases = np.flatnonzero(seen)
        return Counts(len(cases), len(self.case), len(self.readers()), self.groups_among(cases))

    def groups_among(self, cases: Ints) -> int:
        seen = np.zeros(len(self.group), dtype=bool)
        seen[self.group[cases]] = True
        return int(np.count_nonzero(seen))

    def votes(self) -> Ints:
        """How many reads of each case gave each category: (cases, categories)."""
        return crosstab(self.case, self.category, (len(self.group), self.categories))

    def require_single_reads(self) -> None:
        """A repeat counted as a second reader would inflate agreement."""
        keys = np.sort(self.reader * len(self.group) + self.case)
        if (keys[1:] == keys[:-1]).any():
            raise ValueError("a reader has more than one read of a case")

    def require_same_cases(self, other: "Reads") -> None:
        if self.categories != other.categories or not np.array_equal(self.group, other.group):
            raise ValueError("both sets of reads must share their cases, groups and categories")


def integers(values: ArrayLike) -> Ints:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iub"):
        raise ValueError("expected a one-dimensional array of integers")
    return array.astype(np.intp, copy=False)


def crosstab(row: Ints, column: Ints, shape: tuple[int, int]) -> Ints:
    return np.bincount(row * shape[1] + column, minlength=shape[0] * shape[1]).reshape(shape)
