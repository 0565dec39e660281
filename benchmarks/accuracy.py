"""Out-of-fold accuracy of the default recipe on the UAH lesions, as means over five seeds.

Run as `python -m benchmarks.accuracy DATA [PART ...]`. DATA holds uah/stills, uah/clips, their
manifests, uah/histology.csv and normal/. A seed draws both the folds and the weights.
"""

import argparse
import csv
import io
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from polypdesk.core.intake.decoding import KEY_FRAMES
from polypdesk.core.network.examples import CLASSES, Example, Source
from polypdesk.core.network.folds import assign_folds
from polypdesk.core.network.ranking import contradictions
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.training import train
from polypdesk.core.pixels import video
from polypdesk.core.pixels.picture import Picture
from polypdesk.core.pixels.stills import read_still
from polypdesk.core.statistics.accuracy import Accuracy, accuracy
from polypdesk.core.statistics.reads import Reads

Chances = dict[int, dict[str, float]]


@dataclass(frozen=True)
class Lesion:
    label: str
    frames: list[Source]


def source_of(picture: Picture) -> Source:
    return Source(picture.sha256, lambda: Image.open(io.BytesIO(picture.data)), picture.field)


def examples_of(lesions: Sequence[Lesion], seed: int) -> list[Example]:
    folds = assign_folds({case: [each.label] for case, each in enumerate(lesions)}, {}, seed=seed)
    return [
        Example(frame, case, case, folds[case], lesion.label)
        for case, lesion in enumerate(lesions)
        for frame in lesion.frames
    ]


class Data:
    """The lesions, read as an import would read them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def stills(self) -> list[Lesion]:
        return self._lesions("stills", lambda path: [read_still(path.read_bytes())])

    @cached_property
    def clips(self) -> list[Lesion]:
        return self._lesions("clips", _key_frames)

    @cached_property
    def normal(self) -> list[Lesion]:
        paths = sorted((self.folder / "normal").glob("*.jpg"))
        return [Lesion("normal", [source_of(read_still(path.read_bytes()))]) for path in paths]

    def _lesions(self, name: str, read: Callable[[Path], list[Picture]]) -> list[Lesion]:
        histology = {row["case"]: row["histology"] for row in self._rows("histology")}
        lesions: dict[str, Lesion] = {}
        for row in self._rows(name):
            label = histology[row["case"]].replace("hyperplasic", "hyperplastic")
            frames = map(source_of, read(self.folder / "uah" / name / row["file"]))
            lesions.setdefault(row["case"], Lesion(label, [])).frames.extend(frames)
        return list(lesions.values())

    def _rows(self, name: str) -> list[dict[str, str]]:
        return list(csv.DictReader((self.folder / "uah" / f"{name}.csv").read_text().splitlines()))


@dataclass(frozen=True)
class Bench:
    data: Data
    store: FeatureStore
    seeds: range

    def chances(self, lesions: Sequence[Lesion], seed: int) -> Chances:
        with tempfile.TemporaryDirectory() as work:
            examples = examples_of(lesions, seed)
            return train(examples, work=Path(work), out=None, seed=seed, store=self.store).cases

    def stills(self) -> None:
        self._report("stills", self.data.stills, "target 78%, aim 82%")

    def clips(self) -> None:
        self._report("clips", self.data.clips, "target 60%")

    def normal(self) -> None:
        self._report("stills and normal", self.data.stills + self.data.normal, "all four work")

    def shuffled(self) -> None:
        scores = []
        for seed in self.seeds:
            stills = self.data.stills
            labels = np.random.default_rng(seed).permutation([each.label for each in stills])
            lesions = [replace(a, label=str(b)) for a, b in zip(stills, labels, strict=True)]
            scores.append(_score(lesions, self.chances(lesions, seed)))
        right = np.mean([score.overall.value for score in scores])
        balanced = np.mean([list(_sensitivities(score).values()) for score in scores])
        print(f"shuffled labels: {right:.1%} right, balanced {balanced:.1%} (chance 33.3%)")

    def audit(self) -> None:
        shares = []
        for seed in self.seeds:
            random, lesions = np.random.default_rng(seed), list(self.data.stills)
            flipped = random.permutation(len(lesions))[: round(len(lesions) / 10)].tolist()
            for case in flipped:
                others = [name for name in CLASSES[1:] if name != lesions[case].label]
                lesions[case] = replace(lesions[case], label=str(random.choice(others)))
            labels = {case: each.label for case, each in enumerate(lesions)}
            queue = contradictions(self.chances(lesions, seed), labels)
            top = {each.case for each in queue[: len(lesions) // 5]}
            shares.append(len(top & set(flipped)) / len(flipped))
        print(f"flipped labels in the top fifth of cases: {np.mean(shares):.1%} (aim 70%)")

    def _report(self, name: str, lesions: Sequence[Lesion], target: str) -> None:
        runs = [self.chances(lesions, seed) for seed in self.seeds]
        scores = [_score(lesions, chances) for chances in runs]
        right, low, high = np.mean(
            [(s.overall.value, s.overall.low, s.overall.high) for s in scores], 0
        )
        each = " ".join(f"{score.overall.value:.0%}" for score in scores)
        print(
            f"{name}: {right:.1%} of {len(lesions)} right, {low:.0%}-{high:.0%} ({target}): {each}"
        )
        by_seed = [_sensitivities(score) for score in scores]
        for label in by_seed[0]:
            print(f"  {label} sensitivity: {np.mean([found[label] for found in by_seed]):.1%}")
        sure = np.mean([max(chance.values()) for run in runs for chance in run.values()])
        print(f"  mean confidence: {sure:.1%}")


def _key_frames(path: Path) -> list[Picture]:
    scan = video.scan(path, progress=lambda done: None)
    chosen = video.key_moments(scan.moments, limit=KEY_FRAMES)
    return video.frames_at(path, [scan.moments[at].time for at in chosen], scan.field)


def _score(lesions: Sequence[Lesion], chances: Chances) -> Accuracy:
    said = [CLASSES.index(max(each, key=each.__getitem__)) for each in chances.values()]
    reads = Reads.of(list(chances), [0] * len(said), said, categories=len(CLASSES))
    return accuracy(reads, [CLASSES.index(each.label) for each in lesions])


def _sensitivities(score: Accuracy) -> dict[str, float]:
    values = (each.sensitivity.value for each in score.by_category)
    return {name: value for name, value in zip(CLASSES, values, strict=True) if value is not None}


def main() -> None:
    usual = ["stills", "clips", "shuffled", "normal", "audit"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=usual, help=", ".join(usual))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--features", type=Path, help="a folder that keeps features between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        store = FeatureStore(arguments.features or Path(scratch))
        bench = Bench(Data(arguments.data), store, range(arguments.seeds))
        for part in arguments.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
