"""A ResNet trunk as an ONNX graph on bytes, built layer by layer beside the tuning frames.

ONNX Runtime's own quantiser gives a whole tensor one scale and rounds each weight alone, which
makes three times the error. Here each channel has its own step, folded into the weights that write
and read it, so the graph's scales are whole numbers.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval as fused

from polypdesk.core.network.exporting import export
from polypdesk.core.network.rounding import round_filters, steps_of
from polypdesk.core.network.trunk import CELL, Trunk

_SAMPLED = 4096  # patches that a filter's rounding is fitted to
_ZERO = 128  # the byte for 0 in a residual branch, which may be negative
_CONTRIB = "com.microsoft"


@dataclass(frozen=True)
class _Maps:
    """A tensor of the graph, its float values on the tuning frames, and each channel's step."""

    name: str
    values: Tensor
    steps: Tensor


@torch.no_grad()
def int8_trunk(trunk: Trunk, pixels: Tensor, path: Path) -> onnx.ModelProto:
    """Tuned on `pixels`, (frames, size, size, 3). `path` is worked in."""
    export(_Light(trunk), pixels[:1], path)
    model = onnx.load(path)
    model.opset_import.append(helper.make_opsetid(_CONTRIB, 1))
    graph, [output] = _Graph(model.graph), model.graph.output
    maps, patches = graph.stem(trunk, pixels), list[str]()
    for stage in range(1, trunk.recipe.stages[-1] + 1):
        maps = graph.stage(maps, getattr(trunk.body, f"layer{stage}"))
        if stage in trunk.recipe.stages:
            patches.append(graph.patches(maps, trunk.pools[len(patches)]))
    tokens = graph.node("Concat", *patches, output.name, axis=3)
    tokens = graph.node("Reshape", tokens, graph.whole(1, trunk.layout().grid ** 2, -1))
    output.CopyFrom(helper.make_tensor_value_info(tokens, TensorProto.FLOAT, None))
    return model


class _Light(nn.Module):
    """The channels that stay in float, (1, rows, columns, channels), summed in the bytes' order."""

    def __init__(self, trunk: Trunk) -> None:
        super().__init__()
        self.light = trunk.light

    def forward(self, pixels: Tensor) -> Tensor:
        side = int(pixels.shape[1]) // CELL
        columns = pixels.float().reshape(side, CELL, -1).sum(dim=1).reshape(-1, 3 * CELL)
        cells = columns @ (torch.eye(3).repeat(CELL, 1) / CELL**2)
        return torch.cat(self.light(cells.T.reshape(1, 3, side, side)), dim=1).permute(0, 2, 3, 1)


class _Graph:
    """Each method adds nodes, and returns the last one's output."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph = graph

    def stem(self, trunk: Trunk, pixels: Tensor) -> _Maps:
        """Kernels for three channels are slow, so a row of the 7x7 window becomes 24 channels.

        Normalisation goes into the weights, and the border is padded with the mean colour.
        """
        size, colour = pixels.shape[1], trunk.mean.flatten().round()

        def border(rows: int, columns: int) -> str:
            return self.constant(colour.expand(1, rows, columns, 3), np.uint8)

        rows = self.node("Concat", border(size, 3), "input", border(size, 3), axis=2)
        rows = self.node("Concat", border(3, size + 6), rows, border(2, size + 6), axis=1)
        rows = self.node("Reshape", rows, self.whole(size + 5, -1))
        # Windows start 6 bytes apart, so every fourth one follows on from the last.
        fourths = [
            self.node("Slice", rows, self.whole(start), self.whole(start + 3 * size), self.whole(1))
            for start in range(0, 24, 6)
        ]
        fourths = [self.node("Reshape", each, self.whole(-1, 24)) for each in fourths]
        name = self.node("Concat", *fourths, axis=1)
        name = self.node("Reshape", name, self.whole(1, size + 5, -1, 24))
        padded = nn.functional.pad(pixels - colour, (0, 0, 3, 3, 3, 2)) + colour
        windows = _Maps(
            self.node("Transpose", name, perm=(0, 3, 1, 2)),
            padded.flatten(2).unfold(2, 24, 6).permute(0, 3, 1, 2),
            torch.ones(24),
        )
        conv: Any = fused(trunk.body.conv1, trunk.body.bn1)
        weight = conv.weight / trunk.deviation
        bias = conv.bias - (weight * trunk.mean).sum(dim=(1, 2, 3))
        weight = nn.functional.pad(weight, (0, 1)).permute(0, 3, 1, 2).reshape(-1, 24, 7, 1)
        maps = self.conv(windows, weight, bias, stride=(2, 1))
        name = self.node("MaxPool", maps.name, kernel_shape=(3, 3), strides=(2, 2), pads=[1] * 4)
        return _Maps(name, trunk.body.maxpool(maps.values), maps.steps)

    def stage(self, maps: _Maps, blocks: Any) -> _Maps:
        """Its blocks' outputs share their steps, so that adding a branch rounds nothing."""
        values, each_blocks = maps.values, []
        for block in blocks:
            each_blocks.append(steps_of(values := block(values)))
        steps = torch.stack(each_blocks).amax(dim=0)
        for block in blocks:
            branch = maps
            convs: Any = [fused(block.conv1, block.bn1), fused(block.conv2, block.bn2)]
            for conv in convs:
                branch = self.conv(branch, conv.weight, conv.bias, stride=conv.stride)
            last: Any = fused(block.conv3, block.bn3)
            if block.downsample is not None:
                maps = self.joined(branch, last, maps, fused(*block.downsample), steps)
                continue
            branch = self.conv(branch, last.weight, last.bias, steps=2 * steps, zero=_ZERO)
            terms = maps.name, *self.scaled(), branch.name, *self.scaled(2, _ZERO)
            name = self.node("QLinearAdd", *terms, *self.scaled(), domain=_CONTRIB)
            maps = _Maps(name, (maps.values + branch.values).relu_(), steps)
        return maps

    def joined(self, branch: _Maps, last: Any, maps: _Maps, shortcut: Any, steps: Tensor) -> _Maps:
        """The sum of two 1x1 convolutions, as one on their inputs side by side."""
        name, gap = maps.name, shortcut.stride[0]
        if gap > 1:
            name = self.node("MaxPool", name, kernel_shape=(1, 1), strides=(gap, gap))
        both = _Maps(
            self.node("Concat", branch.name, name, axis=1),
            torch.cat([branch.values, maps.values[..., ::gap, ::gap]], dim=1),
            torch.cat([branch.steps, maps.steps]),
        )
        weight = torch.cat([last.weight, shortcut.weight], dim=1)
        return self.conv(both, weight, last.bias + shortcut.bias, steps=steps)

    def patches(self, maps: _Maps, pool: Any) -> str:
        """In float, with the channels last. A convolution averages faster than pooling does."""
        side, count, steps = pool.kernel_size, len(maps.steps), steps_of(pool(maps.values))
        filters = np.ones((count, 1, side, side)), np.zeros(count), maps.steps / steps / side**2
        name = self.filtered(maps.name, *filters, strides=(side, side), group=count)
        name = self.node("Transpose", name, perm=(0, 2, 3, 1))
        name = self.node("Cast", name, to=TensorProto.FLOAT)
        return self.node("Mul", name, self.constant(steps, np.float32))

    def conv(
        self,
        maps: _Maps,
        weight: Tensor,
        bias: Tensor,
        *,
        stride: tuple[int, int] = (1, 1),
        steps: Tensor | None = None,
        zero: int = 0,
    ) -> _Maps:
        """Bytes hold nothing below `zero`, so with a zero of 0 this includes the ReLU."""
        height, width = weight.shape[2:]
        pad = width // 2
        padded = nn.functional.pad(maps.values, [pad] * 4)
        values = nn.functional.conv2d(padded, weight, bias, stride)
        values = values if zero else values.relu_()
        steps = steps_of(values) if steps is None else steps
        windows = padded.unfold(2, height, stride[0]).unfold(3, width, stride[1]).movedim(1, 3)
        drawn = np.random.default_rng(0).integers(windows.shape[:3], size=(_SAMPLED, 3))
        worth = maps.steps.view(-1, 1, 1)
        inputs = (windows[tuple(torch.from_numpy(drawn.T))] / worth).flatten(1)
        in_steps = (weight * worth).flatten(1) / steps[:, None]
        whole, bias, scale = round_filters(in_steps, bias / steps, inputs)
        filters = whole.reshape(weight.shape), bias, scale
        name = self.filtered(maps.name, *filters, zero=zero, strides=stride, pads=[pad] * 4)
        return _Maps(name, values, steps)

    def filtered(
        self,
        name: str,
        weight: ArrayLike,
        bias: ArrayLike,
        scale: ArrayLike,
        *,
        zero: int = 0,
        **attributes: Any,
    ) -> str:
        weights = (weight, np.int8), (scale, np.float32), (0, np.int8)
        terms = name, *self.scaled(), *(self.constant(*each) for each in weights)
        terms += *self.scaled(1, zero), self.constant(bias, np.int32)
        return self.node("QLinearConv", *terms, **attributes)

    def scaled(self, scale: int = 1, zero: int = 0) -> tuple[str, str]:
        return self.constant(scale, np.float32), self.constant(zero, np.uint8)

    def whole(self, *numbers: int) -> str:
        return self.constant(numbers, np.int64)

    def constant(self, values: ArrayLike, kind: DTypeLike) -> str:
        name = f"constant{len(self.graph.initializer)}"
        array = np.asarray(values).astype(kind)
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name
