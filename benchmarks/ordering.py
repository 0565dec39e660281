"""Labels saved by reading the most informative cases first, against a random order.

Run as `python -m benchmarks.ordering DATA`, with DATA as for benchmarks.accuracy. Four folds are
labelled five cases at a time and the fifth is scored. The thousand retrainings that this takes
stop at the default recipe's probe.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from benchmarks.accuracy import Data, Lesion, examples_of
from polypdesk.core.network.augmentation import View
from polypdesk.core.network.calibration import softmax
from polypdesk.core.network.feeds import frozen_feed
from polypdesk.core.network.head import Head
from polypdesk.core.network.plan import classes_of
from polypdesk.core.network.probe import fit_probe
from polypdesk.core.network.ranking import informativeness
from polypdesk.core.network.recipe import DEFAULT
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.trunk import pretrained_trunk

FIRST, STEP, SEEDS = 15, 5, 5


def compare(name: str, lesions: Sequence[Lesion], store: FeatureStore, scratch: Path) -> None:
    examples, trunk = examples_of(lesions, 0), pretrained_trunk(DEFAULT, None)
    classes = classes_of(examples)
    head = Head(DEFAULT, trunk.layout(), len(classes)).requires_grad_(False)
    views = [View(frame, each.source) for frame, each in enumerate(examples)]
    with frozen_feed(trunk, views, store, scratch, lambda done: None) as feed:
        pooled = head.summarise(feed(views).float())
    case = np.array([each.case for each in examples])
    truth = np.array([classes.index(each.label) for each in lesions])
    means = torch.stack([pooled[case == each].mean(dim=0) for each in range(len(lesions))])
    sizes = range(FIRST, len(lesions) * 4 // 5, STEP)

    def right(order: list[int], scored: np.ndarray, informed: bool) -> list[int]:
        counts = []
        for size in sizes:
            known = np.isin(case, order[:size])
            cases, labels = torch.from_numpy(case[known]), torch.from_numpy(truth[case[known]])
            scaled = head.standardise(pooled[known])
            weight, bias = fit_probe(
                scaled, labels=labels, cases=cases, groups=cases, classes=len(classes)
            )
            chances = softmax(((means - head.mean) * head.scale @ weight.T + bias).numpy())
            counts.append(int((chances.argmax(axis=1) == truth)[scored].sum()))
            if informed:
                scores = [informativeness(dict(zip(classes, row, strict=True))) for row in chances]
                order = order[:size] + sorted(order[size:], key=scores.__getitem__, reverse=True)
        return counts

    curves = np.zeros((2, len(sizes)))
    for seed in range(SEEDS):
        folds = np.array(list({e.case: e.fold for e in examples_of(lesions, seed)}.values()))
        random = np.random.default_rng(seed)
        for fold in range(5):
            order = random.permutation(np.flatnonzero(folds != fold)).tolist()
            curves += [right(order, folds == fold, informed) for informed in (False, True)]
    by_chance, by_score = curves / (SEEDS * len(lesions))
    print(f"{name}, labels: {' '.join(f'{size:4}' for size in sizes)}")
    for title, curve in (("random", by_chance), ("informative", by_score)):
        print(f"{name}, {title}: {' '.join(f'{100 * each:.1f}' for each in curve)}")
    at = len(sizes) * 2 // 3
    needed = [
        next((size for size, a in zip(sizes, curve, strict=True) if a >= by_chance[at]), None)
        for curve in (by_chance, by_score)
    ]
    print(f"{name}: {by_chance[at]:.1%} takes {needed[1]} labels, or {needed[0]} in random order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", type=Path, help="a folder that keeps features between runs")
    arguments = parser.parse_args()
    data = Data(arguments.data)
    with tempfile.TemporaryDirectory() as scratch:
        store = FeatureStore(arguments.features or Path(scratch))
        compare("stills", data.stills, store, Path(scratch))
        compare("stills and normal", data.stills + data.normal, store, Path(scratch))


if __name__ == "__main__":
    main()
