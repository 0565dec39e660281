"""Training beside the paper's recipe, and inference beside eager PyTorch.

It needs the pretrained ResNet50. With real data, as for benchmarks.accuracy, inference is trained
on half of the lesions and timed on the others. Otherwise the frames are generated.
"""

import copy
import io
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import torch
from PIL import Image

from benchmarks.accuracy import Data, Lesion, examples_of
from benchmarks.figures import Figure, Options
from benchmarks.meter import command
from benchmarks.model_commands import HEIGHT, WIDTH, mottled_jpeg
from polypdesk.core.network.examples import CLASSES, Source
from polypdesk.core.network.predictor import Predictor
from polypdesk.core.network.recipe import PAPER, WEIGHTS
from polypdesk.core.network.saving import load_model
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.training import train
from polypdesk.core.network.trunk import Trunk
from polypdesk.core.network.weights import find_weights
from polypdesk.core.pixels.picture import Box
from polypdesk.core.settings import Settings

STUDY = "--study", "Benchmark"
PAPER_EPOCHS = 22  # fewer than its limit of 50, as it stops early


def measure(options: Options) -> Iterator[Figure]:
    find_weights(WEIGHTS["crp-vit"], None)  # the download is not timed
    for part in training, inference:
        with TemporaryDirectory() as scratch:
            yield from part(options, Path(scratch))


def training(options: Options, scratch: Path) -> Iterator[Figure]:
    """The whole command. The peer's time is that of a few steps, times the steps it would take."""
    settings, folder, sheet = Settings(home=scratch / "home"), scratch / "frames", scratch / "h.csv"

    def run(*arguments: object) -> None:
        command(settings, "import", *arguments, *STUDY)

    if data := options.data:
        run("frames", data / "uah/stills", "--manifest", data / "uah/stills.csv")
        run("histology", data / "uah/histology.csv")
        folder = data / "normal"
        labels = {path.stem: "normal" for path in folder.iterdir()}
    else:
        folder.mkdir()
        labels = {f"case{n}": CLASSES[n % 4] for n in range(max(20, options.scaled(200)))}
        for number, name in enumerate(labels):
            (folder / f"{name}.jpg").write_bytes(mottled_jpeg(number))
    run("frames", folder)
    sheet.write_text("\n".join(map(",".join, [("case", "histology"), *labels.items()])))
    run("histology", sheet)
    frames = sum(path.is_file() for path in settings.home.glob("images/**/*"))
    paper = "--recipe", PAPER.name, "--epochs", PAPER_EPOCHS, "--estimate", "--json"
    theirs = command(settings, "train", *STUDY, *paper).json()["seconds"]
    for name, target in ("cold", 120), ("with cached features", 30):
        yield command(settings, "train", *STUDY, "--json").figure(
            f"Train on {frames} frames, five folds, {name}",
            target,
            peer="The paper's recipe, one fold, from timed steps",
            theirs=theirs,
        )


def inference(options: Options, scratch: Path) -> Iterator[Figure]:
    if options.data:
        real = Data(options.data)
        lesions = real.stills + real.clips + real.normal
        known, new = lesions[::2], lesions[1::2]
    else:
        half = max(30, options.scaled(100))
        lesions = generated(2 * half)
        known, new = lesions[:half], lesions[half:]
    store = FeatureStore(scratch / "features")
    train(examples_of(known, 0), work=scratch / "work", out=scratch / "model", store=store)
    yield from beside_eager(scratch / "model", [frame for each in new for frame in each.frames])


def beside_eager(folder: Path, frames: Sequence[Source]) -> Iterator[Figure]:
    """All start from pixels at the input size, and run the trunk and every head.

    The product gives each core a frame of its own. PyTorch is quicker with all cores on one frame.
    """
    model, cores = load_model(folder), torch.get_num_threads()
    predictor, sharing = Predictor(folder), Predictor(folder, threads=cores)
    card, size = model.card, model.card.recipe.size

    tuned = model.trunks[card.folds[0]]
    plain: Any = copy.deepcopy(tuned)
    plain.to(memory_format=torch.contiguous_format)

    @torch.inference_mode()
    def eager(trunk: Trunk, source: Source) -> str:
        pixels = torch.from_numpy(source.pixels(size)[None])
        if trunk is plain:  # laid out channel by channel, as PyTorch does unless told
            pixels = pixels.permute(0, 3, 1, 2).contiguous().permute(0, 2, 3, 1)
        tokens = trunk(pixels)
        chances = [
            (head(tokens).sum(dim=1) / card.temperatures[fold]).softmax(dim=1)
            for fold, head in model.heads.items()
        ]
        return card.classes[int(torch.cat(chances).mean(dim=0).argmax())]

    def ours(predictor: Predictor, source: Source) -> str:
        return predictor.predict(source).label

    square = Box(0, 0, size, size)
    ready = [replace(f, load=Image.fromarray(f.pixels(size)).copy, crop=square) for f in frames]
    labels: list[list[str]] = [[], [], [], []]
    seconds = [0.0] * 4
    with ThreadPoolExecutor(cores) as pool:
        sides = (
            partial(pool.map, partial(ours, predictor)),
            partial(map, partial(ours, sharing)),
            *(partial(map, partial(eager, trunk)) for trunk in (plain, tuned)),
        )
        # By turns, so that a busy spell of the machine falls on all.
        for at in range(0, len(ready), 26):
            for side, predict in enumerate(sides):
                list(predict(ready[:cores]))
                start = perf_counter()
                labels[side] += predict(ready[at : at + 26])
                seconds[side] += perf_counter() - start
    apart, shared, slow, less_slow = (1000 * each / len(ready) for each in seconds)
    job = f"Predict {len(ready)} frames in {'int8' if predictor.int8 else 'float'}"
    for how, fast in ("one on each core", apart), ("one at a time", shared):
        yield Figure(f"{job}, {how}", fast, "ms", slow / 5, peer="Eager PyTorch", theirs=slow)
    tidier = {"peer": "Eager PyTorch, channels last", "theirs": less_slow}
    yield Figure(f"{job}, one on each core", apart, "ms", **tidier)
    same = 100 * float(np.mean(np.equal(labels[0], labels[2])))
    yield Figure("The same top class as eager PyTorch", same, "%", 99, more_is_better=True)


def generated(count: int) -> list[Lesion]:
    """Of one frame each."""
    whole = Box(0, 0, WIDTH, HEIGHT)
    return [
        Lesion(CLASSES[n % 4], [Source(f"{n:064x}", partial(_open, n), whole)])
        for n in range(count)
    ]


def _open(number: int) -> Image.Image:
    return Image.open(io.BytesIO(mottled_jpeg(number)))
