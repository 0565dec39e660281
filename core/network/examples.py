"""What the network is given: pictures, and pictures with a label."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from polypdesk.core.pixels.picture import Box

CLASSES = ("normal", "hyperplastic", "serrated", "adenoma")

Array = NDArray[np.float32]
Pixels = NDArray[np.uint8]


@dataclass(frozen=True)
class Source:
    """A picture, loaded only if its features are not cached.

    `image` is its SHA-256 in hex. `load` returns it upright and uncropped, and `crop` is the part
    to look at, normally the field of view. If `load` paints masks over the picture, `masks` must
    be a text that changes whenever they do.
    """

    image: str
    load: Callable[[], Image.Image]
    crop: Box
    masks: str = ""

    def pixels(self, size: int) -> Pixels:
        """The crop squeezed into a square: (size, size, 3)."""
        cropped = self.load().crop(self.crop.corners).convert("RGB")
        return np.array(cropped.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3))


@dataclass(frozen=True)
class Example:
    """One frame of a labelled case. `box` is a reader's, in the same pixels as the crop."""

    source: Source
    case: int
    group: int
    fold: int
    label: str
    box: Box | None = None
