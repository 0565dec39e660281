"""A model's probabilities against labels: plain functions over arrays."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polypdesk.core.statistics.accuracy import Accuracy, accuracy
from polypdesk.core.statistics.intervals import Estimate
from polypdesk.core.statistics.reads import Floats, Ints, Reads

_BINS = 10


class Roc(NamedTuple):
    false_positives: Floats
    true_positives: Floats

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.true_positives, self.false_positives))


class Bin(NamedTuple):
    confidence: float
    right: float
    cases: int


@dataclass(frozen=True, eq=False)
class Figures:
    """`label` and `group` have shape (cases,), and `probabilities` (cases, classes)."""

    label: Ints
    group: Ints
    probabilities: Floats

    @cached_property
    def call(self) -> Ints:
        calls: Ints = self.probabilities.argmax(axis=1)
        return calls

    @cached_property
    def present(self) -> list[int]:
        return [int(each) for each in np.unique(self.label)]

    @cached_property
    def accuracy(self) -> Accuracy:
        return accuracy(self._reads(self.call), self.label)

    def one_against_rest(self, category: int) -> Estimate:
        """The share of cases rightly called this class, or rightly called another."""
        return accuracy(self._reads(self.call == category), self.label == category).overall

    @property
    def chance(self) -> float:
        """The balanced accuracy of any guess."""
        return 1 / max(1, len(self.present))

    @cached_property
    def balanced(self) -> Estimate:
        """The mean sensitivity of the classes present.

        Their grouped intervals are combined by MOVER. A class of one group could have any
        sensitivity, so it widens the interval by its own share and no more.
        """
        n, k = len(self.label), len(self.present)
        if k < 2:
            return Estimate.missing("Balanced accuracy needs cases of two classes.", n=n)
        found = [self.accuracy.by_category[each].sensitivity for each in self.present]
        values = np.array([each.value for each in found], float)
        lows = np.array([each.low or 0 for each in found], float)
        highs = np.array([1 if each.high is None else each.high for each in found], float)
        value = float(values.mean())
        below, above = math.dist(values, lows) / k, math.dist(values, highs) / k
        return Estimate(value, value - below, value + above, n)

    @property
    def above_chance(self) -> bool:
        return (self.balanced.low or 0) > self.chance

    @cached_property
    def rocs(self) -> dict[int, Roc]:
        """Each class against the rest. Tied cases make one diagonal step."""
        curves = {}
        for category in self.present if len(self.present) > 1 else ():
            _, level = np.unique(-self.probabilities[:, category], return_inverse=True)
            has = self.label == category
            false, true = (np.bincount(level, side).cumsum() / side.sum() for side in (~has, has))
            curves[category] = Roc(np.r_[0, false], np.r_[0, true])
        return curves

    @property
    def auc(self) -> float | None:
        """The mean over the classes."""
        return float(np.mean([roc.area for roc in self.rocs.values()])) if self.rocs else None

    @cached_property
    def reliability(self) -> list[Bin]:
        """Cases by tenth of their top probability."""
        top, right = self.probabilities.max(axis=1), self.call == self.label
        tenth = np.minimum((top * _BINS).astype(int), _BINS - 1)
        bins = (tenth == each for each in np.unique(tenth))
        return [Bin(float(top[at].mean()), float(right[at].mean()), int(at.sum())) for at in bins]

    @property
    def calibration_error(self) -> float:
        gaps = (abs(each.confidence - each.right) * each.cases for each in self.reliability)
        return sum(gaps) / len(self.label)

    def _reads(self, calls: np.ndarray) -> Reads:
        cases, classes = self.probabilities.shape
        everyone = np.arange(cases)
        return Reads.of(everyone, everyone * 0, calls, categories=classes, group=self.group)
