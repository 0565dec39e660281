"""The time and memory of training and inference.

Run as `python -m benchmarks.model [PART ...]`. Frames are generated. With `--data DATA`, as for
benchmarks.accuracy, inference is trained on half of the real lesions and timed on the others.
"""

import argparse
import hashlib
import io
import itertools
import resource
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.accuracy import Data, examples_of
from polypdesk.core.network.examples import CLASSES, Example, Source
from polypdesk.core.network.predictor import Predictor
from polypdesk.core.network.recipe import DEFAULT, PAPER
from polypdesk.core.network.saving import load_model
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.timing import forecast
from polypdesk.core.network.training import train
from polypdesk.core.network.trunk import pretrained_trunk
from polypdesk.core.pixels.picture import Box

WIDTH, HEIGHT = 768, 576


@cache
def jpeg(number: int) -> bytes:
    """A reddish mottle whose grain depends on the class."""
    random, grain = np.random.default_rng(number), 4 * (1 + number % len(CLASSES))
    tint = random.normal((190, 110, 90), 12)
    cells = tint + random.normal(0, 18, (HEIGHT // grain, WIDTH // grain, 1))
    buffer = io.BytesIO()
    Image.fromarray(cells.clip(0, 255).astype(np.uint8)).resize((WIDTH, HEIGHT)).save(
        buffer, "JPEG"
    )
    return buffer.getvalue()


def _open(number: int) -> Image.Image:
    return Image.open(io.BytesIO(jpeg(number)))


def generated(count: int, first: int = 0) -> list[Example]:
    """Beyond 400, the pictures repeat under other names."""
    examples = []
    for number in range(first, first + count):
        jpeg(number % 400)
        name = hashlib.sha256(b"%d" % number).hexdigest()
        source = Source(name, partial(_open, number % 400), Box(0, 0, WIDTH, HEIGHT))
        examples.append(Example(source, number, number, number % 5, CLASSES[number % 4]))
    return examples


@contextmanager
def timed(name: str, target: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name}: {wall:.1f} s, {cpu:.1f} s of CPU ({target})")


def training(scratch: Path, data: Path | None) -> None:
    examples, store = generated(200), FeatureStore(scratch / "features")
    for name, target in (("cold", 120), ("cached", 30)):
        expected = forecast(examples, store=store).seconds
        with timed(f"200 frames, {name}", f"target {target} s, forecast {expected:.0f} s"):
            train(examples, work=scratch / f"work-{name}", out=scratch / name, store=store)


def memory(scratch: Path, data: Path | None) -> None:
    examples, store = generated(10_000), FeatureStore(scratch / "features")
    with timed("10,000 frames, cold", "no target"):
        train(examples, work=scratch / "work", out=scratch / "model", store=store)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"10,000 frames, peak memory: {peak / 1e9:.2f} GB (target 4 GB)")


def inference(scratch: Path, data: Path | None) -> None:
    if data is None:
        examples, frames = generated(100), [each.source for each in generated(100, 100)]
    else:
        real = Data(data)
        lesions = real.stills + real.clips + real.normal
        examples = examples_of(lesions[::2], 0)
        frames = [frame for lesion in lesions[1::2] for frame in lesion.frames]
    train(examples, work=scratch / "work", out=scratch / "model")
    compare(scratch / "model", frames)


def compare(folder: Path, frames: Sequence[Source]) -> None:
    """Both sides start from pixels at the input size, and run the trunk and every head."""
    model, predictor = load_model(folder), Predictor(folder, threads=torch.get_num_threads())
    card, size = model.card, model.card.recipe.size

    def eager(source: Source) -> str:
        with torch.inference_mode():
            tokens = model.trunks[card.folds[0]](torch.from_numpy(source.pixels(size)[None]))
            chances = sum(
                (head(tokens).sum(dim=1) / card.temperatures[fold]).softmax(dim=1)
                for fold, head in model.heads.items()
            )
        return card.classes[int(chances.argmax())]

    def resized(source: Source) -> Source:
        return replace(
            source, load=Image.fromarray(source.pixels(size)).copy, crop=Box(0, 0, size, size)
        )

    def run(predict: Callable[[Source], str]) -> tuple[list[str], np.ndarray]:
        predict(ready[0])
        labels, marks = [], [(time.perf_counter(), time.process_time())]
        for source in ready:
            labels.append(predict(source))
            marks.append((time.perf_counter(), time.process_time()))
        return labels, np.diff(marks, axis=0) * 1000

    ready = [resized(source) for source in frames]
    (slow_labels, slow), (fast_labels, fast) = run(eager), run(lambda s: predictor.predict(s).label)
    for (statistic, average), (at, clock) in itertools.product(
        (("median", np.median), ("mean", np.mean)), enumerate(("wall", "CPU"))
    ):
        before, after = average(slow[:, at]), average(fast[:, at])
        print(
            f"inference, {statistic} {clock} time: {after:.1f} ms against {before:.1f} ms eager, "
            f"{before / after:.1f}x (target 5x)"
        )
    same = np.mean(np.array(slow_labels) == fast_labels)
    trunk = "int8" if predictor.int8 else "float"
    print(f"same top class, {trunk} trunk: {same:.1%} of {len(frames)} new frames (target 99%)")


def paper(scratch: Path, data: Path | None) -> None:
    cpu, wall = time.process_time(), time.perf_counter()
    timing = forecast(generated(240), recipe=PAPER)
    cores = (time.process_time() - cpu) / (time.perf_counter() - wall)
    print(
        f"paper recipe on {timing.device}: {timing.seconds_a_trained_frame:.2f} s a frame, at most "
        f"{timing.seconds / 3600:.0f} h for 240 frames, with {cores:.1f} cores busy (no target)"
    )


def main() -> None:
    parts = {part.__name__: part for part in (memory, training, inference, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    pretrained_trunk(DEFAULT, None)  # the download is not timed
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch), arguments.data)


if __name__ == "__main__":
    main()
