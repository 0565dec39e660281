"""Reads against a reference, such as histology."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from polypdesk.core.statistics.intervals import Estimate, proportion
from polypdesk.core.statistics.reads import Counts, Floats, Ints, Reads, crosstab, integers

NO_REFERENCE = -1


@dataclass(frozen=True)
class Diagnostic:
    """One category, or a set of them, against every other answer."""

    sensitivity: Estimate
    specificity: Estimate
    ppv: Estimate
    npv: Estimate


@dataclass(frozen=True, eq=False)
class Accuracy:
    """`confusion` counts reads, with the reference in its rows and the answer in its columns."""

    overall: Estimate
    confusion: Ints
    by_category: tuple[Diagnostic, ...]
    positive: Diagnostic | None
    counts: Counts


def accuracy(reads: Reads, reference: ArrayLike, *, positive: Collection[int] = ()) -> Accuracy:
    """All the reads pooled, each weighing the same.

    `reference` (cases,) holds each case's true category, or NO_REFERENCE to leave it out.
    `positive` names categories to score as one, such as the neoplastic ones. Every other answer is
    a negative call, so drop "cannot assess" beforehand unless it should count as one.
    """
    k, truth = reads.categories, integers(reference)
    if len(truth) != len(reads.group) or ((truth < NO_REFERENCE) | (truth >= k)).any():
        raise ValueError("reference must hold a category, or NO_REFERENCE, for each case")
    if not set(positive) <= set(range(k)):
        raise ValueError(f"every positive category must be from 0 to {k - 1}")
    reads = reads.where(truth[reads.case] != NO_REFERENCE)
    cell = truth[reads.case] * k + reads.category
    table = crosstab(cell, reads.block[reads.case], (k * k, reads.blocks))
    table = table.reshape(k, k, reads.blocks)
    cube = table.astype(float)
    size = cube.sum(axis=(0, 1))
    return Accuracy(
        overall=proportion(np.trace(cube), size, empty="No case that was read has a reference."),
        confusion=table.sum(axis=2),
        by_category=tuple(_diagnostic(cube, size, [category]) for category in range(k)),
        positive=_diagnostic(cube, size, sorted(set(positive))) if len(positive) else None,
        counts=reads.counts(),
    )


def _diagnostic(cube: Floats, size: Floats, positive: list[int]) -> Diagnostic:
    """From counts of shape (reference, answer, blocks), and their totals (blocks,)."""
    present, called = cube[positive].sum(axis=(0, 1)), cube[:, positive].sum(axis=(0, 1))
    found = cube[np.ix_(positive, positive)].sum(axis=(0, 1))
    cleared = size - present - called + found
    return Diagnostic(
        sensitivity=proportion(found, present, empty="No case of this kind was read."),
        specificity=proportion(cleared, size - present, empty="No case of another kind was read."),
        ppv=proportion(found, called, empty="This answer was never given."),
        npv=proportion(cleared, size - called, empty="No other answer was given."),
    )
