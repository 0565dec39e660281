"""The trained part of a network, which turns a grid of tokens into evidence for each class."""

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from polypdesk.core.network.recipe import HEAD_WIDTH, Recipe
from polypdesk.core.network.trunk import Layout

_FLOOR = 0.05  # share of the mean deviation added to each, for channels that hardly fire
_CENTRE = 2 / 7  # of the picture's side: the spread of the attention that training starts from


class Head(nn.Module):
    """From tokens (frames, tokens, channels) to evidence (frames, tokens, classes).

    The logits are the evidence summed over the tokens, so the evidence is an exact heat map.
    A baseline's head is the linear layer alone.
    """

    mean: Tensor
    scale: Tensor
    centre: Tensor

    def __init__(self, recipe: Recipe, layout: Layout, classes: int) -> None:
        super().__init__()
        self.layout, self.contrast = layout, recipe.contrast
        described = layout.channels * (2 if recipe.contrast else 1)
        self.register_buffer("mean", torch.zeros(described))
        self.register_buffer("scale", torch.ones(described))
        squares = ((torch.arange(layout.grid) + 0.5) / layout.grid - 0.5) ** 2
        distances = (squares[:, None] + squares).reshape(-1, 1)
        self.register_buffer("centre", -distances / (2 * _CENTRE**2))
        self.linear = _zeroed(nn.Linear(described, classes))
        self.vit = Vit(recipe, layout, classes) if recipe.architecture == "crp-vit" else None

    def forward(self, tokens: Tensor) -> Tensor:
        linear = self._standardised(self.linear, *self._described(tokens))
        if self.vit is None:
            return linear / tokens.shape[1]
        attention, evidence = self.vit(self._standardised(self.vit.projection, tokens))
        weights: Tensor = (self._prior(tokens) + attention).softmax(dim=1)
        weighted: Tensor = weights * (linear + evidence)
        return weighted

    def pool(self, tokens: Tensor) -> Tensor:
        """Each frame's tokens, averaged as they are before any training."""
        return (self._first_weights(tokens) @ tokens)[:, 0]

    def summarise(self, tokens: Tensor) -> Tensor:
        """What the linear layer sees of each frame before any training."""
        weights = self._first_weights(tokens)
        return torch.cat([(weights @ each)[:, 0] for each in self._described(tokens)], dim=1)

    def standardise(self, summaries: Tensor) -> Tensor:
        """Scale the channels by these training frames, so that each part weighs the same.

        Returns the frames as scaled.
        """
        parts, mean = self.layout.parts, summaries.mean(dim=0)
        deviations = summaries.std(dim=0, correction=0).view(-1, self.layout.channels)
        scales = [
            1 / ((part + _FLOOR * part.mean(dim=1, keepdim=True) + 1e-6) * part.shape[1] ** 0.5)
            for part in torch.split(deviations[:, : sum(parts)], parts, dim=1)
        ]
        scale = torch.zeros_like(deviations)
        scale[:, : sum(parts)] = torch.cat(scales, dim=1) / (len(parts) * len(scale)) ** 0.5
        self.mean.copy_(mean)
        self.scale.copy_(scale.flatten())
        return (summaries - mean) * scale.flatten()

    def _described(self, tokens: Tensor) -> list[Tensor]:
        """The tokens, and with contrast how far each lies from its frame's average."""
        if not self.contrast:
            return [tokens]
        return [tokens, (tokens - self._first_weights(tokens) @ tokens).abs_()]

    def _first_weights(self, tokens: Tensor) -> Tensor:
        """(frames, 1, tokens)"""
        prior = self._prior(tokens) if self.vit else torch.zeros_like(tokens[..., :1])
        return prior.transpose(1, 2).softmax(dim=2)

    def _prior(self, tokens: Tensor) -> Tensor:
        """Log weights that favour the middle of the picture and well-lit patches."""
        return self.centre + (tokens[..., -1:] ** 3 + 1e-3).log()

    def _standardised(self, layer: nn.Linear, first: Tensor, *more: Tensor) -> Tensor:
        """The layer on its inputs side by side, standardised, without making a copy of them."""
        with torch.autocast(first.device.type, enabled=False):  # large terms cancel here
            weight = layer.weight * self.scale[: layer.in_features]
            bias = layer.bias - (weight * self.mean[: layer.in_features]).sum(dim=1)
            weights = torch.split(weight, self.layout.channels, dim=1)
            result = nn.functional.linear(first, weights[0], bias)
            return sum(map(nn.functional.linear, more, weights[1:]), result)


class Vit(nn.Module):
    """From projected patches, through the encoder and the MLP, to attention and evidence."""

    def __init__(self, recipe: Recipe, layout: Layout, classes: int) -> None:
        super().__init__()
        width = recipe.width
        self.projection = nn.Linear(layout.channels, width)
        nn.init.normal_(self.projection.weight, std=0.5)
        self.position = nn.Parameter(0.02 * torch.randn(layout.grid**2, width))
        blocks = [Block(width, width // HEAD_WIDTH, mlp_ratio=2) for _ in range(recipe.depth)]
        self.encoder = nn.Sequential(*blocks, nn.LayerNorm(width))
        hidden = [] if recipe.ablation == "fc" else [nn.Linear(width, width), nn.GELU()]
        self.mlp = nn.Sequential(*hidden, _zeroed(nn.Linear(width, classes)))
        self.attention = _zeroed(nn.Linear(width, 1))

    def forward(self, projected: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder(projected + self.position)
        return self.attention(encoded), self.mlp(encoded)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer
