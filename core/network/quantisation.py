"""An int8 copy of a frozen ResNet trunk, and the close calls that it leaves to the float one."""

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

from polypdesk.core.network.calibration import softmax
from polypdesk.core.network.examples import Array, Pixels, Source
from polypdesk.core.network.exporting import export
from polypdesk.core.network.recipe import Recipe
from polypdesk.core.network.runtime import CLOSE_CALL, int8_is_exact, open_session, trunk_file
from polypdesk.core.network.saving import Model
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.trunk import Trunk

TUNING_FRAMES, CHECKED_FRAMES = 16, 64
_FEWEST_CHECKED = 10
_CAUTION = 1.5  # times the median error of a lead
_RESNET = ("/conv1/", "/act1/", "/maxpool/", "/layer", "/pools")  # how the exporter names its nodes


def try_int8(
    model: Model,
    derived: Path,
    frames: Sequence[Source],
    *,
    store: FeatureStore | None,
    progress: Callable[[float], None],
) -> None:
    """Tune on some of the frames and check on others. `derived` already has the float files."""
    card, first, threads = model.card, model.card.folds[0], torch.get_num_threads()
    if not suits_int8(card.recipe, len(frames)):
        return
    drawn = [frames[at] for at in np.random.default_rng(0).permutation(len(frames))]
    tuning = [source.pixels(card.recipe.size)[None] for source in drawn[:TUNING_FRAMES]]
    path = trunk_file(derived, first, int8=True)
    progress(0)
    graph = _quantise(model.trunks[first], tuning, path)
    fast = open_session(graph.SerializeToString(), threads)
    exact = open_session(trunk_file(derived, first), threads)
    checked, pairs = drawn[TUNING_FRAMES:][:CHECKED_FRAMES], []
    for number, source in enumerate(checked):
        progress(0.5 + 0.5 * number / len(checked))
        pixels = {"input": source.pixels(card.recipe.size)[None]}
        cached = store.get(card.features, source) if store and card.features else None
        wanted = exact.run(None, pixels)[0][0] if cached is None else cached
        pairs.append(np.stack([wanted, fast.run(None, pixels)[0][0]], dtype=np.float32))
    with torch.no_grad():
        logits = [
            [head(torch.from_numpy(pair)).sum(dim=1) / card.temperatures[fold] for pair in pairs]
            for fold, head in model.heads.items()
        ]
    lead = close_call(*np.log(softmax(logits).mean(axis=0) + 1e-12).swapaxes(0, 1))
    if lead is None:
        path.unlink()
    else:
        onnx.helper.set_model_props(graph, {CLOSE_CALL: str(lead)})
        onnx.save(graph, path)


def suits_int8(recipe: Recipe, frames: int) -> bool:
    resnet = recipe.frozen and recipe.architecture == "crp-vit"
    return resnet and frames >= TUNING_FRAMES + _FEWEST_CHECKED and int8_is_exact()


def close_call(exact: Array, rounded: Array) -> float | None:
    """The lead below which the float trunk is asked, or None if it would be asked too often.

    From each trunk's log probabilities (frames, classes). It covers the usual error of a lead,
    and every answer that was overturned.
    """
    rows, (*_, second, first) = np.arange(len(exact)), rounded.argsort(axis=1).T
    leads = rounded[rows, first] - rounded[rows, second]
    errors = leads - (exact[rows, first] - exact[rows, second])
    overturned = leads[first != exact.argmax(axis=1)]
    lead = float(max(_CAUTION * np.median(np.abs(errors)), overturned.max(initial=0)))
    return lead if np.mean(leads <= lead) < 0.5 else None


class _Reader:
    """The tuning frames, as ONNX Runtime asks for them."""

    def __init__(self, frames: Sequence[Pixels]) -> None:
        self.inputs = ({"input": frame} for frame in frames)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self.inputs, None)


def _quantise(trunk: Trunk, tuning: Sequence[Pixels], path: Path) -> onnx.ModelProto:
    """`path` is worked in."""
    trunk = copy.deepcopy(trunk)
    wanted = _even_out(trunk, tuning)
    _reshape(trunk)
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
    return _corrected(onnx.load(path), made, wanted)


class _Blocks(nn.Module):
    """Each 2x2 block of pixels as twelve channels, moved in the order of the input's bytes."""

    def forward(self, maps: Tensor) -> Tensor:
        count, side = len(maps), int(maps.shape[2]) // 2
        blocks = maps.permute(0, 2, 3, 1).reshape(-1, 2, side, 6).transpose(1, 2)
        return blocks.reshape(count, side, side, 12).permute(0, 3, 1, 2)


@torch.no_grad()
def _reshape(trunk: Trunk) -> None:
    """The same sums, in forms for which there are fast int8 kernels."""
    blocks, stem = _Blocks(), nn.Conv2d(12, 64, 4, bias=False)
    stem.weight.copy_(blocks(nn.functional.pad(trunk.body.conv1.weight, (1, 0, 1, 0))))
    trunk.body.conv1 = nn.Sequential(blocks, nn.ZeroPad2d((2, 1, 2, 1)), stem)
    for at, (pool, width) in enumerate(zip(trunk.pools, trunk.widths, strict=True)):
        average = nn.Conv2d(width, width, pool.kernel_size, pool.stride, groups=width, bias=False)
        average.weight.fill_(1 / average.weight[0].numel())
        trunk.pools[at] = average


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


def _corrected(model: onnx.ModelProto, made: Array, wanted: Array) -> onnx.ModelProto:
    """Give each channel back its mean and spread, undoing the rescaling and the rounding's bias."""
    gain = (wanted.std(axis=(0, 1)) + 1e-6) / (made.std(axis=(0, 1)) + 1e-6)
    gain = np.minimum(gain, 2)  # rescaling only magnifies, so more is a channel rounded to nothing
    offset = wanted.mean(axis=(0, 1)) - gain * made.mean(axis=(0, 1))
    graph = model.graph
    for name, values in (("gain", gain), ("offset", offset)):
        graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    graph.node.append(onnx.helper.make_node("Mul", [graph.output[0].name, "gain"], ["scaled"]))
    graph.node.append(onnx.helper.make_node("Add", ["scaled", "offset"], ["corrected"]))
    graph.output[0].name = "corrected"
    return model
