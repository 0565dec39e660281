"""How good a frame is to read: its sharpness and its light."""

from typing import NamedTuple

import numpy as np
from PIL import Image

# Frames are judged at about this height, so that one set of thresholds serves SD and HD.
JUDGED_HEIGHT = 288

_MARGIN = 0.12  # left out, for the mask's corners and most burnt-in text
_DARK, _BRIGHT = 40, 235
_LEAST_LIT = 0.35  # share of the frame that is neither
_BLURRED = 0.02  # detail below which a frame is blurred
_CRISP = 0.08  # detail that scores one half
_RED_OUT = 0.6  # share of the frame that is pure red


class Quality(NamedTuple):
    """`score` runs from 0 to 1. Unusable means blur, red-out, too dark or too bright."""

    score: float
    usable: bool


def centre(field: Image.Image) -> np.ndarray:
    """The part of a frame, already cut to its field, that is judged. Shape (3, rows, columns)."""
    x, y = int(field.width * _MARGIN), int(field.height * _MARGIN)
    inner = field.crop((x, y, field.width - x, field.height - y))
    return np.stack([np.asarray(plane) for plane in inner.split()]).astype(np.int16)


def assess(planes: np.ndarray) -> Quality:
    """Judge what `centre` returned."""
    red, green, blue = planes
    lit = (planes.max(axis=0) > _DARK) & (green < _BRIGHT)
    lit_share = float(lit.mean())
    red_share = float((red > 4 * np.maximum(green, blue) + _DARK).mean())
    detail = _detail(green, lit)
    usable = lit_share >= _LEAST_LIT and red_share < _RED_OUT and detail >= _BLURRED
    return Quality(detail / (detail + _CRISP) * lit_share * (1 - red_share), usable)


def _detail(green: np.ndarray, lit: np.ndarray) -> float:
    """Fine contrast relative to brightness, in the channel where vessels and pits show best."""
    middle = green[1:-1, 1:-1]
    judged = lit[1:-1, 1:-1]
    if not judged.any():
        return 0.0
    brightness = middle[judged].astype(np.float32) + _DARK
    across = np.abs(green[1:-1, :-2] + green[1:-1, 2:] - 2 * middle)[judged] / brightness
    down = np.abs(green[:-2, 1:-1] + green[2:, 1:-1] - 2 * middle)[judged] / brightness
    # A quantile ignores highlights and text; the weaker direction shows motion blur.
    rank = int(0.8 * len(brightness))
    return min(float(np.partition(each, rank)[rank]) for each in (across, down))
