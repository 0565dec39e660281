"""What a network reads its batches from: features made once, or pixels made each time."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polypdesk.core.network.augmentation import View
from polypdesk.core.network.store import FeatureStore, Tokens
from polypdesk.core.network.trunk import Trunk

Feed = Callable[[Sequence[View]], Tensor]

_PIXELS_A_BATCH = 4 * 224**2  # on a CPU, more would overflow the caches


def pixels_of(views: Sequence[View], size: int) -> Tensor:
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return torch.from_numpy(np.stack(list(pool.map(lambda view: view.pixels(size), views))))


def features_of(trunk: Trunk, views: Sequence[View]) -> Tokens:
    with torch.no_grad():
        tokens: Tokens = (
            trunk(pixels_of(views, trunk.recipe.size).to(trunk.mean.device)).half().cpu().numpy()
        )
    return tokens


def extraction_batch(trunk: Trunk) -> int:
    return 32 if trunk.mean.is_cuda else max(1, _PIXELS_A_BATCH // trunk.recipe.size**2)


def distinct(views: Iterable[View]) -> list[View]:
    return list({_key(view): view for view in views}.values())


@contextmanager
def frozen_feed(
    trunk: Trunk,
    views: Iterable[View],
    store: FeatureStore | None,
    scratch: Path,
    progress: Callable[[float], None],
) -> Iterator[Feed]:
    """Gather the views' features in a nameless file, so that neither memory nor the store's limit
    bounds a training set."""
    views, digest = distinct(views), trunk.digest()
    rows = {_key(view): row for row, view in enumerate(views)}
    layout = trunk.layout()
    shape = layout.grid**2, layout.channels
    row_bytes = 2 * shape[0] * shape[1]
    with tempfile.TemporaryFile(dir=scratch) as file:
        batch = extraction_batch(trunk)
        missing: list[View] = []

        def keep(view: View, tokens: Tokens) -> None:
            file.seek(rows[_key(view)] * row_bytes)
            file.write(tokens.tobytes())

        # All that is cached is read before anything is added, which might push it out.
        for view in views:
            if store and (tokens := store.get(digest, view.source, view.name)) is not None:
                keep(view, tokens)
            else:
                missing.append(view)
        for start in range(0, len(missing), batch):
            progress(start / len(missing))
            some = missing[start : start + batch]
            for view, made in zip(some, features_of(trunk, some), strict=True):
                keep(view, made)
                if store:
                    store.put(digest, view.source, made, view.name)

        def feed(wanted: Sequence[View]) -> Tensor:
            tokens = np.empty((len(wanted), *shape), np.float16)
            for view, target in zip(wanted, tokens, strict=True):
                file.seek(rows[_key(view)] * row_bytes)
                file.readinto(target.data)
            return torch.from_numpy(tokens)

        yield feed


def _key(view: View) -> tuple[object, ...]:
    return view.source.image, view.source.crop, view.source.masks, view.transforms
