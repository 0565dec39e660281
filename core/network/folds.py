"""Giving each group a fold, which it then keeps."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

FOLDS = 5


def assign_folds(
    labels: Mapping[int, Sequence[str]], fixed: Mapping[int, int], *, seed: int = 0
) -> dict[int, int]:
    """A fold for every group in `labels`, which lists the label of each of a group's cases.

    Groups in `fixed` stay where they are. The others go, largest first, to the fold that has the
    least of their classes, and among those to the smallest.
    """
    totals = Counter(label for cases in labels.values() for label in cases)
    held: list[Counter[str]] = [Counter() for _ in range(FOLDS)]
    folds = {group: fixed[group] for group in labels if group in fixed}
    for group, fold in folds.items():
        held[fold].update(labels[group])
    random = np.random.default_rng(seed)
    new = sorted(labels.keys() - folds.keys())
    shuffled = [new[index] for index in random.permutation(len(new))]
    for group in sorted(shuffled, key=lambda group: -len(labels[group])):
        crowding = [
            (sum(counts[label] / totals[label] for label in labels[group]), counts.total())
            for counts in held
        ]
        folds[group] = min(random.permutation(FOLDS).tolist(), key=crowding.__getitem__)
        held[folds[group]].update(labels[group])
    return folds
