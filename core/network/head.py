"""The trained part of a network, which turns a grid of tokens into evidence for each class."""

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from polypdesk.core.network.recipe import HEAD_WIDTH, Recipe
from polypdesk.core.network.trunk import Layout

_FLOOR = 0.05  # share of the mean deviation added to each, for channels that hardly fire
_CENTRE = (
    2 / 7
)  # share of the picture's side: the spread of the attention that training starts from
_RIDGE = 1.0
_PROBE_LOGITS = 5.0  # how far apart a perfect probe puts the right class and the others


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
        self.layout = layout
        self.register_buffer("mean", torch.zeros(layout.channels))
        self.register_buffer("scale", torch.ones(layout.channels))
        squares = ((torch.arange(layout.grid) + 0.5) / layout.grid - 0.5) ** 2
        distances = (squares[:, None] + squares).reshape(-1, 1)
        self.register_buffer("centre", -distances / (2 * _CENTRE**2))
        self.linear = _zeroed(nn.Linear(layout.channels, classes))
        self.vit = Vit(recipe, layout, classes) if recipe.architecture == "crp-vit" else None

    def forward(self, tokens: Tensor) -> Tensor:
        if self.vit is None:
            return self._standardised(tokens, self.linear) / tokens.shape[1]
        both = self._standardised(tokens, self.linear, self.vit.projection)
        classes = self.linear.out_features
        attention, evidence = self.vit(both[..., classes:])
        weights: Tensor = (self._prior(tokens) + attention).softmax(dim=1)
        weighted: Tensor = weights * (both[..., :classes] + evidence)
        return weighted

    def pool(self, tokens: Tensor) -> Tensor:
        """Each frame's tokens, averaged as they are before any training."""
        if self.vit is None:
            return tokens.mean(dim=1)
        return (self._prior(tokens).softmax(dim=1).transpose(1, 2) @ tokens)[:, 0]

    def standardise(self, pooled: Tensor) -> None:
        """Scale the channels by pooled training frames, so that each part weighs the same."""
        parts = self.layout.parts
        scales = [
            1 / ((part + _FLOOR * part.mean() + 1e-6) * (len(part) * len(parts)) ** 0.5)
            for part in torch.split(pooled.std(dim=0, correction=0)[: sum(parts)], parts)
        ]
        self.mean.copy_(pooled.mean(dim=0))
        self.scale.zero_()[: sum(parts)] = torch.cat(scales)

    def probe(self, pooled: Tensor, labels: Tensor) -> None:
        """Start the linear layer from ridge regression on the pooled training frames."""
        x = (pooled - self.mean.cpu()) * self.scale.cpu()
        y = nn.functional.one_hot(labels, self.linear.out_features).float()
        shares, ridge = y.mean(dim=0), _RIDGE * torch.eye(min(x.shape))
        if len(x) < x.shape[1]:
            weight = x.T @ torch.linalg.solve(x @ x.T + ridge, y - shares)
        else:
            weight = torch.linalg.solve(x.T @ x + ridge, x.T @ (y - shares))
        self.linear.load_state_dict(
            {"weight": _PROBE_LOGITS * weight.T, "bias": _PROBE_LOGITS * shares}
        )

    def _prior(self, tokens: Tensor) -> Tensor:
        """Log weights that favour the middle of the picture and well-lit patches."""
        return self.centre + (tokens[..., -1:] ** 3 + 1e-3).log()

    def _standardised(self, tokens: Tensor, *layers: nn.Linear) -> Tensor:
        """The layers on standardised tokens. Scaling their weights instead is far less work."""
        with torch.autocast(tokens.device.type, enabled=False):  # large terms cancel here
            weight = torch.cat([layer.weight for layer in layers]) * self.scale
            bias = torch.cat([layer.bias for layer in layers]) - (weight * self.mean).sum(dim=1)
            return nn.functional.linear(tokens, weight, bias)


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
