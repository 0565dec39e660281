"""How good a frame is to read: its sharpness and its light."""

from typing import NamedTuple

import numpy as np
from PIL import Image

# Frames are judged at about this height, so that one set of thresholds serves SD and HD.
JUDGED_HEIGHT = 288

_MARGIN = 0.12  # left out, for the mask's corners and most burnt-in text
_DARK, _BRIGHT = 40, 235
_LEAST_LIT = 0.25  # share of the frame that is neither
_BLURRED = 0.013  # fine detail below which a frame is blurred
_FEATURELESS = 0.027  # the same for coarse detail
_CRISP = 0.08  # detail that scores one half
_RED_OUT = 0.6  # share of the frame that is pure red


class Quality(NamedTuple):
    """`score` runs from 0 to 1. Unusable means blur, red-out, too dark or too bright."""

    score: float
    usable: bool


def centre(field: Image.Image) -> Image.Image:
    """The part of a frame, already cut to its field, that is judged."""
    x, y = int(field.width * _MARGIN), int(field.height * _MARGIN)
    return field.crop((x, y, field.width - x, field.height - y))


def assess(inner: Image.Image) -> Quality:
    """Judge what `centre` returned."""
    red, green, blue = _planes(inner)
    lit_share = float(_lit(red, green, blue).mean())
    red_share = float((red > 4 * np.maximum(green, blue) + _DARK).mean())
    # Noise passes for fine detail on a lens pressed against the wall, but not for coarse.
    fine, coarse = _detail(red, green, blue), _detail(*_planes(inner.reduce(4)))
    usable = (
        lit_share >= _LEAST_LIT
        and red_share < _RED_OUT
        and fine >= _BLURRED
        and coarse >= _FEATURELESS
    )
    return Quality(fine / (fine + _CRISP) * lit_share**0.5 * (1 - red_share), usable)


def _planes(image: Image.Image) -> list[np.ndarray]:
    return [np.asarray(plane, np.int16) for plane in image.split()]


def _lit(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    return ((red > _DARK) | (green > _DARK) | (blue > _DARK)) & (green < _BRIGHT)


def _detail(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> float:
    """Local contrast relative to brightness, in the channel where vessels and pits show best."""
    middle = green[1:-1, 1:-1]
    judged = _lit(red, green, blue)[1:-1, 1:-1]
    if not judged.any():
        return 0.0
    brightness = middle[judged].astype(np.float32) + _DARK
    across = np.abs(green[1:-1, :-2] + green[1:-1, 2:] - 2 * middle)[judged] / brightness
    down = np.abs(green[:-2, 1:-1] + green[2:, 1:-1] - 2 * middle)[judged] / brightness
    # A quantile ignores highlights and text; the weaker direction shows motion blur.
    rank = int(0.8 * len(brightness))
    return min(float(np.partition(each, rank)[rank]) for each in (across, down))
