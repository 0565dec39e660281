"""The pretrained part of a network, which turns pixels into a square grid of tokens."""

import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from polypdesk.core.errors import Refused
from polypdesk.core.network.recipe import PATCH, WEIGHTS, Recipe
from polypdesk.core.network.weights import find_weights

_DARK, _BRIGHT = 50, 235  # levels between which a pixel is well lit
CELL = 4  # pixels averaged before colour is measured, to quieten noise
_COLOUR_CHANNELS = 6


@dataclass(frozen=True)
class Layout:
    """`parts` splits a token's channels by origin. CRP-ViT's end in one more: the share lit."""

    grid: int
    channels: int
    parts: list[int]


class Trunk(nn.Module):
    """From bytes (frames, size, size, 3) to tokens (frames, tokens, channels).

    Without `weights` it is an empty shell, for a saved model to be loaded into.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, recipe: Recipe, weights: Path | None) -> None:
        super().__init__()
        self.recipe = recipe
        with torch.device("meta"):  # random weights take long to draw, and are never used
            body: Any = timm.create_model(WEIGHTS[recipe.architecture], num_classes=0)
        if recipe.architecture in ("vgg16", "vgg19"):
            body.pre_logits = nn.Identity()
        if recipe.architecture == "crp-vit":
            for stage in recipe.ablated_stages:
                setattr(body, f"layer{stage}", getattr(body, f"layer{stage}")[:1])
            for stage in range(recipe.stages[-1] + 1, 5):
                delattr(body, f"layer{stage}")
        for tensor in body.to_empty(device="cpu").state_dict().values():
            tensor.zero_()
        if weights is not None:
            _load(body, weights, WEIGHTS[recipe.architecture])
        if recipe.architecture == "vit":
            body.set_input_size(img_size=(recipe.size, recipe.size))
        self.body = body
        self.pools: Any = nn.ModuleList(nn.AvgPool2d(2 ** (4 - stage)) for stage in recipe.stages)
        self.widths = [128 * 2**stage for stage in recipe.stages]
        self.normalisation = tuple(body.pretrained_cfg["mean"]), tuple(body.pretrained_cfg["std"])
        for name, values in zip(("mean", "deviation"), self.normalisation, strict=True):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.eval().to(memory_format=torch.channels_last)

    def forward(self, pixels: Tensor) -> Tensor:
        levels = pixels.permute(0, 3, 1, 2).float()
        maps = (levels - self.mean) / self.deviation
        if self.recipe.architecture == "vit":
            tokens: Tensor = self.body.forward_features(maps)[:, self.body.num_prefix_tokens :]
            return tokens
        if self.recipe.architecture == "crp-vit":
            cells = nn.functional.avg_pool2d(levels, CELL)
            maps = torch.cat([*self._patches(maps), *self.light(cells)], dim=1)
        else:
            maps = self.body.forward_features(maps)
        return maps.flatten(2).transpose(1, 2)

    def _patches(self, maps: Tensor) -> list[Tensor]:
        """The chosen stages, each averaged over the same patches."""
        body, patches = self.body, list[Tensor]()
        maps = body.maxpool(body.act1(body.bn1(body.conv1(maps))))
        for stage in range(1, self.recipe.stages[-1] + 1):
            maps = getattr(body, f"layer{stage}")(maps)
            if stage in self.recipe.stages:
                patches.append(self.pools[len(patches)](maps))
        return patches

    def light(self, cells: Tensor) -> list[Tensor]:
        """Each patch's hue and brightness with their spread, and how much of it is well lit."""

        def by_patch(maps: Tensor) -> Tensor:
            return nn.functional.avg_pool2d(maps, PATCH // CELL)

        lit = (cells.amax(1, keepdim=True) > _DARK) & (cells.amin(1, keepdim=True) < _BRIGHT)
        if not self.recipe.colour:
            return [by_patch(lit.float())]
        red, green, blue = torch.split(((cells + 10) / 128).log(), 1, dim=1)
        colour = torch.cat([red - green, green - blue, green], dim=1)
        mean = by_patch(colour)
        spread = (by_patch(colour * colour) - mean * mean).clamp(min=1e-6).sqrt()
        return [mean, spread, by_patch(lit.float())]

    def layout(self) -> Layout:
        blank = self.mean.new_zeros((1, self.recipe.size, self.recipe.size, 3), dtype=torch.uint8)
        with torch.no_grad():
            _, tokens, channels = self(blank).shape
        parts = [channels]
        if self.recipe.architecture == "crp-vit":
            parts = self.widths + [_COLOUR_CHANNELS] * self.recipe.colour
        return Layout(math.isqrt(tokens), channels, parts)

    def digest(self) -> str:
        """Names the features that this trunk makes."""
        recipe = self.recipe
        choices = recipe.architecture, recipe.size, recipe.stages, recipe.colour
        hashed = hashlib.sha256(repr(choices).encode())
        for name, tensor in self.state_dict().items():
            hashed.update(name.encode() + tensor.cpu().numpy().tobytes())
        return hashed.hexdigest()


def pretrained_trunk(recipe: Recipe, folder: Path | None) -> Trunk:
    return Trunk(recipe, find_weights(WEIGHTS[recipe.architecture], folder))


def _load(body: nn.Module, path: Path, name: str) -> None:
    refusal = Refused(f"{path} is damaged or does not hold the weights {name}. Fetch it again.")
    try:
        missing = body.load_state_dict(load_file(path), strict=False).missing_keys
    except (SafetensorError, RuntimeError) as error:
        raise refusal from error
    if missing:
        raise refusal
