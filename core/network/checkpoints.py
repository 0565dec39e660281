"""A fit's state on disk, from which it resumes. Nothing is pickled."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from polypdesk.core.network.outcome import Epoch


@dataclass
class Standing:
    """How far a fit has come. `loss`, `right` and `seen` are sums over the epoch under way."""

    step: int = 0
    loss: float = 0
    right: int = 0
    seen: int = 0
    curve: list[Epoch] = field(default_factory=list)
    scaler: dict[str, int | float] = field(default_factory=dict)
    finished: bool = False


def plain(module: nn.Module, prefix: str = "") -> dict[str, Tensor]:
    """A copy of the weights, as safetensors takes them."""
    return {
        prefix + name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in module.state_dict().items()
    }


def under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def write_checkpoint(
    path: Path,
    standing: Standing,
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    best: dict[str, Tensor],
) -> None:
    tensors = plain(network, "network.")
    if not standing.finished:
        tensors |= {f"best.{name}": tensor for name, tensor in best.items()}
        for index, state in optimiser.state_dict()["state"].items():
            for name, tensor in state.items():
                tensors[f"optimiser.{index}.{name}"] = tensor.cpu().contiguous()
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"standing": msgspec.json.encode(standing).decode()})
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def read_checkpoint(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer
) -> tuple[Standing, dict[str, Tensor]]:
    """Restore the network and the optimiser. Returns the standing and the best weights so far."""
    with safe_open(path, "pt") as file:
        standing = msgspec.json.decode(file.metadata()["standing"], type=Standing)
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    network.load_state_dict(under("network.", tensors))
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in under("optimiser.", tensors).items():
        number, name = key.split(".")
        parameter = parameters[int(number)]
        # Fused optimisers need their moments laid out in memory as the parameter is.
        alike = tensor.shape == parameter.shape
        state[int(number)][name] = torch.empty_like(parameter).copy_(tensor) if alike else tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})
    return standing, under("best.", tensors)
