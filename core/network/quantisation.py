"""An int8 copy of a frozen ResNet trunk, kept only if it gives the same answers."""

import copy
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static  # type: ignore[import-untyped]
from torch import Tensor, nn

from polypdesk.core.network.examples import Array, Pixels, Source
from polypdesk.core.network.exporting import export
from polypdesk.core.network.predictor import Predictor
from polypdesk.core.network.runtime import int8_is_exact, open_session, trunk_file
from polypdesk.core.network.saving import Model
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.trunk import Trunk

TUNING_FRAMES, CHECKED_FRAMES = 16, 120
_FEWEST_CHECKED = 10
_AGREEMENT = 0.99
_RESNET = ("/conv1/", "/act1/", "/maxpool/", "/layer")  # how the exporter names its nodes


def try_int8(
    model: Model,
    folder: Path,
    derived: Path,
    frames: Sequence[Source],
    *,
    store: FeatureStore | None,
    progress: Callable[[float], None],
) -> None:
    """Tune on some of the frames and check on others. `derived` already has the float files."""
    recipe, first = model.card.recipe, model.card.folds[0]
    suits = recipe.frozen and recipe.architecture == "crp-vit"
    if not suits or len(frames) < TUNING_FRAMES + _FEWEST_CHECKED or not int8_is_exact():
        return
    drawn = [frames[at] for at in np.random.default_rng(0).permutation(len(frames))]
    tuning = [source.pixels(recipe.size)[None] for source in drawn[:TUNING_FRAMES]]
    path, threads = trunk_file(derived, first, int8=True), torch.get_num_threads()
    progress(0)
    _quantise(model.trunks[first], tuning, path)
    exact = Predictor(folder, store=store, threads=threads, int8=False, derived=derived)
    fast = Predictor(folder, threads=threads, derived=derived)
    checked, same = drawn[TUNING_FRAMES:][:CHECKED_FRAMES], 0
    for number, source in enumerate(checked):
        progress(0.5 + 0.5 * number / len(checked))
        # One head at a time is the harder test, and some of these have not seen the frame.
        fold = model.card.folds[number % len(model.card.folds)]
        same += exact.predict(source, fold=fold).label == fast.predict(source, fold=fold).label
    if same < _AGREEMENT * len(checked):
        path.unlink()


class _Reader:
    """The tuning frames, as ONNX Runtime asks for them."""

    def __init__(self, frames: Sequence[Pixels]) -> None:
        self.inputs = ({"input": frame} for frame in frames)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self.inputs, None)


def _quantise(trunk: Trunk, tuning: Sequence[Pixels], path: Path) -> None:
    trunk = copy.deepcopy(trunk)
    wanted = _even_out(trunk, tuning)
    export(trunk, torch.from_numpy(tuning[0]), path)
    graph = onnx.load(path)
    logging.disable(logging.WARNING)  # it advises a step that the exporter has done
    try:
        quantize_static(
            graph,
            path,
            _Reader(tuning),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            nodes_to_quantize=[n.name for n in graph.graph.node if n.name.startswith(_RESNET)],
        )
    finally:
        logging.disable(logging.NOTSET)
    session = open_session(path, torch.get_num_threads())
    made = np.concatenate([session.run(None, {"input": frame})[0] for frame in tuning])
    _correct(path, made, wanted)


@torch.no_grad()
def _even_out(trunk: Trunk, tuning: Sequence[Pixels]) -> Array:
    """Rescale channels so that faint ones survive rounding (Nagel et al., ICCV 2019).

    Returns the tokens that the trunk made beforehand.
    """
    links = list(_links(trunk.body))
    peaks: dict[nn.Module, list[Tensor]] = {conv: [] for _, convs in links for conv in convs}

    def note(conv: nn.Module, inputs: tuple[Tensor]) -> None:
        peaks[conv].append(inputs[0].amax(dim=(0, 2, 3)))

    hooks = [conv.register_forward_pre_hook(note) for conv in peaks]
    tokens = torch.cat([trunk(torch.from_numpy(frame)) for frame in tuning])
    for hook in hooks:
        hook.remove()
    for norms, convs in links:
        peak = torch.stack([each for conv in convs for each in peaks[conv]]).amax(dim=0)
        scale = (peak / peak.max().clamp(min=1e-6)).clamp(min=0.02).sqrt()
        for norm in norms:
            norm.weight /= scale
            norm.bias /= scale
        for conv in convs:
            conv.weight *= scale.view(1, -1, 1, 1)
    return tokens.numpy()


def _links(resnet: Any) -> Iterator[tuple[list[Any], list[Any]]]:
    """For each set of channels, the normalisations that write it and the convolutions that read."""
    norms, convs = [resnet.bn1], []
    stages = (stage for name, stage in resnet.named_children() if name.startswith("layer"))
    for block in (block for stage in stages for block in stage):
        convs.append(block.conv1)
        if block.downsample is not None:
            yield norms, [*convs, block.downsample[0]]
            norms, convs = [block.downsample[1]], []
        norms.append(block.bn3)
        yield [block.bn1], [block.conv2]
        yield [block.bn2], [block.conv3]
    if convs:
        yield norms, convs


def _correct(path: Path, made: Array, wanted: Array) -> None:
    """Give each channel back its mean and spread, undoing the rescaling and the rounding's bias."""
    gain = (wanted.std(axis=(0, 1)) + 1e-6) / (made.std(axis=(0, 1)) + 1e-6)
    gain = np.minimum(gain, 2)  # rescaling only magnifies, so more is a channel rounded to nothing
    offset = wanted.mean(axis=(0, 1)) - gain * made.mean(axis=(0, 1))
    model = onnx.load(path)
    graph = model.graph
    for name, values in (("gain", gain), ("offset", offset)):
        graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    graph.node.append(onnx.helper.make_node("Mul", [graph.output[0].name, "gain"], ["scaled"]))
    graph.node.append(onnx.helper.make_node("Add", ["scaled", "offset"], ["corrected"]))
    graph.output[0].name = "corrected"
    onnx.save(model, path)
