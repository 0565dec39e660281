"""Cutting a mask that came from other frames down to where this frame could hold text.

Text shows as fine strokes. They are strong, unless the mucosa is nearly as white or as black as
the ink, so there the faintest count. Reflections count too: they may hide a letter.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from polypdesk.core.pixels.picture import Box

# Of 255: the brightness of a processor's white, the contrast that is a stroke on any mucosa, and
# the noise in a black border.
WHITE, STRONG, NOISE = 220, 30, 5


class Suspects(NamedTuple):
    """Where other frames have text, and the finds that are masked on this picture anyway."""

    path: Path
    spread: tuple[Box, ...]
    found: tuple[Box, ...]


@lru_cache(maxsize=1024)
def needed(suspects: Suspects) -> tuple[Box, ...]:
    """What to mask of `spread`: all of it, if the picture cannot be read."""
    path, spread, found = suspects
    if not spread:
        return ()
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as file:
            picture = file.convert("RGB")
    except OSError:
        return spread
    return tuple(filter(None, (trimmed(picture, mask, found) for mask in spread)))


def trimmed(picture: Image.Image, mask: Box, covered: Iterable[Box]) -> Box | None:
    """The mask from its first stroke to its last, or None if all its strokes are covered already.

    What lies between two strokes stays masked, as it may be letters of the mucosa's own shade.
    """
    thickness = min(mask.width, mask.height)
    size = max(5, thickness // 3)
    around = mask.grown(size, size).within(Box(0, 0, *picture.size)) or mask
    strokes = _strokes(picture.crop(around.corners), size)[_slices(mask, around)]
    showing = strokes.copy()
    for part in filter(None, (box.within(mask) for box in covered)):
        showing[_slices(part, mask)] = False
    if not showing.any():
        return None
    ys, xs = np.nonzero(strokes)
    x, y = mask.x + int(xs.min()), mask.y + int(ys.min())
    extent = Box(x, y, int(np.ptp(xs)) + 1, int(np.ptp(ys)) + 1)
    return extent.grown(thickness // 2, thickness // 2).within(mask)


def _strokes(patch: Image.Image, size: int) -> NDArray[np.bool_]:
    """The pixels of anything narrower than `size` that stands out in brightness or colour."""
    from scipy import ndimage  # slow to import, and the server starts without it

    pixels = np.asarray(patch.convert("YCbCr"), np.int16)
    above = pixels - ndimage.grey_opening(pixels, (size, size, 1))
    below = ndimage.grey_closing(pixels, (size, size, 1)) - pixels
    # Video keeps colour at half the resolution, which halves its contrast.
    contrast = (np.maximum(above, below) * (1, 2, 2)).max(axis=2)
    brightness = pixels[..., 0]
    halfway_to_black = below[..., 0] >= np.maximum(brightness, NOISE)
    found: NDArray[np.bool_] = contrast >= np.clip(WHITE - brightness, 1, STRONG)
    return found | halfway_to_black


def _slices(part: Box, whole: Box) -> tuple[slice, slice]:
    x, y = part.x - whole.x, part.y - whole.y
    return slice(y, y + part.height), slice(x, x + part.width)
