"""A perceptual hash of the field, and the search for pictures whose hashes nearly agree.

The hash is the signs of 128 low cosine frequencies, as in pHash (Zauner 2010). The search sorts
the hashes under several orders of their bytes and compares neighbours (Charikar 2002).
"""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from polypdesk.core.connected import components
from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.preview import Preview

BITS = 128
NEAR = 16  # the most bits in which near-duplicates differ
FLAT = bytes(BITS // 8)  # the likeness of a picture with nothing to recognise it by

_SIDE = 32
_MARGIN = 0.12  # left out, since the mask's corners are the same in every frame of one endoscope
_FAINTEST = 0.02  # grey levels; weaker frequencies are rounding noise
_COSINES = np.cos(np.pi * np.outer(np.arange(16), np.arange(_SIDE) + 0.5) / _SIDE) * 2 / _SIDE
# Frequencies along one axis only are left out too: they mostly describe the lighting.
_ACROSS, _DOWN = (
    np.array(
        sorted(np.ndindex(15, 15), key=lambda pair: (pair[0] + 1) ** 2 + (pair[1] + 1) ** 2)[:BITS]
    ).T
    + 1
)
_ORDERS = 48
_NEIGHBOURS = 4


def likeness_of(preview: Preview, field: Box) -> bytes:
    """Sixteen bytes that survive saving again, resizing and a change of brightness."""
    x, y, width, height = (value / preview.step for value in field)
    box = (
        x + _MARGIN * width,
        y + _MARGIN * height,
        x + (1 - _MARGIN) * width,
        y + (1 - _MARGIN) * height,
    )
    grey = preview.image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, box)
    frequencies = (_COSINES @ np.asarray(grey) @ _COSINES.T)[_DOWN, _ACROSS]
    if np.count_nonzero(np.abs(frequencies) > _FAINTEST) < BITS // 2:
        return FLAT
    return np.packbits(frequencies > 0).tobytes()


def distance(first: bytes, second: bytes) -> int:
    """The number of bits that differ: about 64 between unrelated pictures."""
    return (int.from_bytes(first) ^ int.from_bytes(second)).bit_count()


def near_duplicates(likenesses: Sequence[bytes]) -> np.ndarray:
    """Index pairs, shape (k, 2), whose connected components are the near-duplicate sets.

    Each later member of a set is paired with its first, so k is less than the number of pictures.
    """
    known = np.flatnonzero([len(each) == len(FLAT) and each != FLAT for each in likenesses])
    count = len(known)
    if count < 2:
        return np.empty((0, 2), np.intp)
    octets = np.frombuffer(b"".join(likenesses[i] for i in known.tolist()), np.uint8)
    octets = octets.reshape(count, len(FLAT))
    low, high = octets.view(np.uint64).T.copy()
    sets: np.ndarray = np.arange(count)
    shuffler = np.random.default_rng(0)
    for _ in range(_ORDERS):
        keys = np.ascontiguousarray(octets[:, shuffler.permutation(len(FLAT))[:8]])
        order = keys.view(np.uint64).ravel().argsort()
        first, second = sets[order[_near_neighbours(low[order], high[order])]]
        sets = components(count, first, second)[sets]
    pairs = np.column_stack([known[sets], known])
    linked: np.ndarray = pairs[pairs[:, 0] != pairs[:, 1]]
    return linked


def _near_neighbours(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Positions, shape (2, k), of near hashes that stand close together in this order."""
    found = []
    for gap in range(1, _NEIGHBOURS + 1):
        differing = np.bitwise_count(low[gap:] ^ low[:-gap])
        differing += np.bitwise_count(high[gap:] ^ high[:-gap])
        near = np.flatnonzero(differing <= NEAR)
        found.append(np.stack([near, near + gap]))
    return np.concatenate(found, axis=1)
