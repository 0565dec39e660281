"""One PyTorch module as an ONNX file, for one frame at a time."""

import warnings
from pathlib import Path

import torch
from torch import Tensor, nn


def export(module: nn.Module, example: Tensor, path: Path) -> None:
    # The tracing exporter is deprecated, but needs no further package and takes under a second.
    # Its other warnings are about shapes, which are fixed here.
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            module.eval(), (example,), path, input_names=["input"], opset_version=17, dynamo=False
        )
