"""The loop that trains one network."""

import copy
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from polypdesk.core.errors import Refused
from polypdesk.core.network.augmentation import View
from polypdesk.core.network.calibration import log_loss
from polypdesk.core.network.checkpoints import Standing, plain, read_checkpoint, write_checkpoint
from polypdesk.core.network.examples import Array, Example
from polypdesk.core.network.feeds import Feed
from polypdesk.core.network.head import Head
from polypdesk.core.network.outcome import Epoch
from polypdesk.core.network.plan import Fit, classes_of
from polypdesk.core.network.probe import fit_probe
from polypdesk.core.network.recipe import Recipe
from polypdesk.core.network.trunk import Layout, Trunk
from polypdesk.core.statistics.reads import Ints

_CHECKPOINT_SECONDS = 60
# The most views from which a head takes its scales and its probe.
_FROZEN_SAMPLE, _END_TO_END_SAMPLE = 8192, 256
_SMOOTHING = 0.1
_LINEAR_PACE = 30  # times the learning rate, for a linear layer that starts from nothing


class Network(nn.Module):
    """From a feed's batch to logits. A frozen trunk is no part of it, since the feed ran that."""

    def __init__(self, trunk: Trunk | None, head: Head) -> None:
        super().__init__()
        self.trunk, self.head = trunk, head

    def tokens(self, batch: Tensor) -> Tensor:
        batch = batch.to(self.head.mean.device)
        tokens: Tensor = batch if self.trunk is None else self.trunk(batch)
        return tokens.float()

    def forward(self, batch: Tensor) -> Tensor:
        logits: Tensor = self.head(self.tokens(batch)).float().sum(dim=1)
        return logits


@dataclass(frozen=True)
class Fitter:
    """What every fit of one training shares.

    Networks stay in evaluation mode. They have no dropout, and batch normalisation keeps its
    pretrained statistics, which batches this small would spoil.
    """

    recipe: Recipe
    trunk: Trunk
    layout: Layout
    feed: Feed
    examples: Sequence[Example]
    seed: int

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return classes_of(self.examples)

    @property
    def together(self) -> int:
        """Views in one pass. A trunk's activations for a whole batch would take many gigabytes."""
        if self.recipe.frozen:
            return self.recipe.batch
        return 4 if self.trunk.mean.is_cuda else 2

    def network(self, fold: int) -> Network:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self._random(fold, 0).integers(2**62)))
            head = Head(self.recipe, self.layout, len(self.classes))
        trunk = None if self.recipe.frozen else copy.deepcopy(self.trunk)
        return Network(trunk, head).to(self.trunk.mean.device).eval()

    def optimiser(self, network: Network) -> torch.optim.Optimizer:
        rate = self.recipe.learning_rate
        linear = list(network.head.linear.parameters())
        rest = [each for each in network.parameters() if all(each is not it for it in linear)]
        pace = _LINEAR_PACE if self.recipe.frozen and not self.recipe.probe else 1
        groups = [{"params": linear, "pace": pace}, {"params": rest, "pace": 1}][: 1 + bool(rest)]
        if self.recipe.optimiser == "sgd":
            return torch.optim.SGD(groups, rate, momentum=0.9)
        if self.recipe.optimiser == "rmsprop":
            return torch.optim.RMSprop(groups, rate)
        return torch.optim.Adam(groups, rate, fused=True)

    def scaler(self) -> torch.amp.GradScaler:
        return torch.amp.GradScaler("cuda", enabled=self._precision() == torch.float16)

    def step(
        self,
        network: Network,
        optimiser: torch.optim.Optimizer,
        scaler: torch.amp.GradScaler,
        views: Sequence[View],
    ) -> Array:
        """Learn from one batch, and return the logits that it had."""
        optimiser.zero_grad()
        parts = []
        for start in range(0, len(views), self.together):
            some = views[start : start + self.together]
            with self._autocast():
                logits = network(self.feed(some))
            labels = torch.from_numpy(self.labels_of(some)).to(logits.device)
            loss = nn.functional.cross_entropy(
                logits, labels, reduction="sum", label_smoothing=_SMOOTHING
            )
            torch.autograd.backward(scaler.scale(loss / len(views)))
            parts.append(logits.detach().cpu().numpy())
        scaler.step(optimiser)
        scaler.update()
        return np.concatenate(parts)

    def fit(
        self, fit: Fit, checkpoint: Path | None, report: Callable[[Standing], None]
    ) -> tuple[Network, list[Epoch]]:
        """Train, or carry on from the checkpoint. Whatever `report` raises leaves one behind."""
        network = self.network(fit.fold)
        optimiser, scaler = self.optimiser(network), self.scaler()
        standing, best, saved = Standing(), dict[str, Tensor](), time.monotonic()
        if checkpoint and checkpoint.exists():
            standing, best = read_checkpoint(checkpoint, network, optimiser)
            if standing.scaler:
                scaler.load_state_dict(standing.scaler)
        else:
            self._start(network, fit, lambda: report(standing))

        def save() -> None:
            if checkpoint:
                standing.scaler = scaler.state_dict()
                write_checkpoint(checkpoint, standing, network, optimiser, best)

        def tick() -> None:
            nonlocal saved
            if time.monotonic() - saved > _CHECKPOINT_SECONDS:
                save()
                saved = time.monotonic()
            try:
                report(standing)
            except BaseException:
                save()
                raise

        while not standing.finished:
            epoch = len(standing.curve) if fit.validation else standing.step // fit.batches
            order = self._random(fit.fold, 1 + epoch).permutation(len(fit.training))
            for batch in np.array_split(order, fit.batches)[standing.step - epoch * fit.batches :]:
                tick()
                self._schedule(optimiser, standing.step / fit.steps)
                views = [fit.training[at] for at in batch]
                self._tally(standing, views, self.step(network, optimiser, scaler, views))
            if fit.validation:
                standing.curve.append(self._validate(network, fit, standing, tick))
            standing.finished = standing.step == fit.steps
            standing.loss = standing.right = standing.seen = 0
            if self.recipe.patience:
                since = epoch - int(np.argmin([each.validation_loss for each in standing.curve]))
                best = best if since else plain(network)
                standing.finished |= since >= self.recipe.patience
            if standing.finished:
                if best:
                    network.load_state_dict(best)
                save()
        network.zero_grad()
        return network, standing.curve

    def logits(self, network: Network, views: Sequence[View], tick: Callable[[], None]) -> Array:
        with self._autocast():
            return self._rows(network, len(self.classes), views, tick)

    def pooled(self, network: Network, views: Sequence[View], tick: Callable[[], None]) -> Array:
        def pool(batch: Tensor) -> Tensor:
            return network.head.pool(network.tokens(batch))

        return self._rows(pool, self.layout.channels, views, tick)

    def labels_of(self, views: Sequence[View]) -> Ints:
        return np.array([self.classes.index(self.examples[view.frame].label) for view in views])

    def cases_of(self, views: Sequence[View]) -> Ints:
        return np.array([self.examples[view.frame].case for view in views])

    def _start(self, network: Network, fit: Fit, tick: Callable[[], None]) -> None:
        most = _FROZEN_SAMPLE if self.recipe.frozen else _END_TO_END_SAMPLE
        sample = self._random(fit.fold, 0).permutation(len(fit.training))[:most]
        views = [fit.training[at] for at in sample]
        head = network.head
        summaries = self._rows(
            lambda batch: head.summarise(network.tokens(batch)), len(head.mean), views, tick
        )
        scaled = head.standardise(torch.from_numpy(summaries))
        if self.recipe.probe:
            weight, bias = fit_probe(
                scaled,
                labels=torch.from_numpy(self.labels_of(views)),
                cases=torch.from_numpy(self.cases_of(views)),
                groups=torch.tensor([self.examples[view.frame].group for view in views]),
                classes=len(self.classes),
            )
            head.linear.load_state_dict({"weight": weight, "bias": bias})

    def _rows(
        self,
        compute: Callable[[Tensor], Tensor],
        width: int,
        views: Sequence[View],
        tick: Callable[[], None],
    ) -> Array:
        # One array: small results kept among large freed batches fragment the heap by gigabytes.
        rows = np.empty((len(views), width), np.float32)
        for start in range(0, len(views), self.recipe.batch):
            tick()
            part = slice(start, start + self.recipe.batch)
            with torch.no_grad():
                rows[part] = compute(self.feed(views[part])).cpu().numpy()
        return rows

    def _schedule(self, optimiser: torch.optim.Optimizer, done: float) -> None:
        """A run of fixed length winds down on a cosine; one that stops early keeps its rate."""
        decay = 1 if self.recipe.patience else (1 + math.cos(math.pi * done)) / 2
        for group in optimiser.param_groups:
            group["lr"] = self.recipe.learning_rate * group["pace"] * decay

    def _tally(self, standing: Standing, views: Sequence[View], logits: Array) -> None:
        if not np.isfinite(logits).all():
            raise Refused("Training diverged. Try a lower learning rate.")
        labels = self.labels_of(views)
        standing.step += 1
        standing.loss += float(log_loss(logits, labels).sum())
        standing.right += int((logits.argmax(axis=1) == labels).sum())
        standing.seen += len(views)

    def _validate(
        self, network: Network, fit: Fit, standing: Standing, tick: Callable[[], None]
    ) -> Epoch:
        logits, labels = self.logits(network, fit.validation, tick), self.labels_of(fit.validation)
        return Epoch(
            fold=fit.fold,
            epoch=len(standing.curve) + 1,
            loss=standing.loss / standing.seen,
            accuracy=standing.right / standing.seen,
            validation_loss=float(log_loss(logits, labels).mean()),
            validation_accuracy=float((logits.argmax(axis=1) == labels).mean()),
        )

    def _random(self, fold: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed % 2**64, fold, stream])

    def _precision(self) -> torch.dtype | None:
        """Mixed precision is for a trunk that is being trained on CUDA."""
        if self.recipe.frozen or not self.trunk.mean.is_cuda:
            return None
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16

    def _autocast(self) -> torch.autocast:
        precision = self._precision()
        return torch.autocast(self.trunk.mean.device.type, precision, enabled=bool(precision))


def best_device() -> torch.device:
    """A card that is too old for this build of torch counts as available, but runs nothing."""
    with suppress(RuntimeError):
        if torch.cuda.is_available() and torch.ones(1, device="cuda").item():
            return torch.device("cuda")
    return torch.device("cpu")
