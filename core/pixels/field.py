"""Find the endoscope's picture among borders, side panels and insets.

From the middle of the picture we walk outwards, and cut only at a straight, sharp edge with
backdrop beyond it. Mucosa that fades into a dark lumen has no such edge, and is kept.
"""

from collections.abc import Iterable

import numpy as np

from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.preview import Preview

_NOISE = 5  # levels by which a backdrop may vary
_CLEAR = 12  # levels from the backdrop at which a pixel plainly shows something
_TEXT = 60  # the faintest that text is, once reduced
_RINGING = 14  # levels that video compression spills past an edge at its worst
_WINDOW = 5  # rows of a preview: more than a line of text takes
_SMALLEST = 0.12  # the share of the picture below which a patch is not taken for the field
# Shares of the field's breadth.
_TRACE = 0.04  # a line with less on it than this is empty
_EDGE = 0.12  # the shortest straight edge, with nothing beyond it
_EDGE_BY_INSET = 0.3  # the shortest where an inset juts out from it
_INSET = 0.5  # the broadest inset


def find_field(preview: Preview) -> Box:
    """The box round the field of view; the whole picture when in doubt."""
    return _field_in(_above_backdrop(preview), preview)


def common_field(previews: Iterable[Preview]) -> Box | None:
    """The field of a recording, which holds whatever was lit in any of these frames."""
    count = framed = 0
    brightest = brightest_framed = np.zeros((), np.uint8)
    for preview in previews:
        level = _above_backdrop(preview)
        count, brightest = count + 1, np.maximum(brightest, level)
        if _field_in(level, preview) != (0, 0, preview.width, preview.height):
            framed, brightest_framed = framed + 1, np.maximum(brightest_framed, level)
    if not count:
        return None
    # A few frames that fill the screen are menus or colour bars, which would hide the layout.
    level = brightest_framed if framed >= 0.7 * count else brightest
    return _field_in(np.maximum(level, _RINGING) - _RINGING, preview)


def _field_in(level: np.ndarray, preview: Preview) -> Box:
    whole = Box(0, 0, preview.width, preview.height)
    if min(level.shape) < 4 * _WINDOW or level.min() > _NOISE:
        return whole
    solid = _solid(level)
    left, right = _span(level, solid)
    top, bottom = _span(level[:, left:right].T, solid[:, left:right].T)
    if np.count_nonzero(solid[top:bottom, left:right]) < _SMALLEST * solid.size:
        return whole
    x, y = left * preview.step, top * preview.step
    width = min(right * preview.step, preview.width) - x
    return Box(x, y, width, min(bottom * preview.step, preview.height) - y)


def _above_backdrop(preview: Preview) -> np.ndarray:
    """How far each pixel is from black, or from the flat colour of a border or panel."""
    lines = np.frombuffer(preview.image.tobytes("raw", "RGB;L"), np.uint8)  # by line, then colour
    planes = lines.reshape(preview.image.height, 3, -1).swapaxes(0, 1)
    level: np.ndarray = planes.max(axis=0)
    colours = set()
    for side in (planes[:, :, 0], planes[:, :, -1], planes[:, 0], planes[:, -1]):
        length = side.shape[1]
        low, middle, high = np.sort(side)[:, [length // 5, length // 2, -length // 5]].T.tolist()
        red, green, blue = middle
        flat = all(most - least <= 2 for least, most in zip(low, high, strict=True))
        # However flat it is, anything reddish may be mucosa.
        if flat and max(middle) > 2 and red <= max(green, blue) + 2:
            colours.add((red, green, blue))
    for colour in colours:
        shade = np.array(colour, np.uint8)[:, None, None]
        distance = (np.maximum(planes, shade) - np.minimum(planes, shade)).max(axis=0)
        level = np.minimum(level, distance)
    return level


def _solid(level: np.ndarray) -> np.ndarray:
    """The pixels of lit, unbroken areas. Text is broken by the gaps between its lines."""
    count = len(level) - _WINDOW + 1
    low, high = level[:count].copy(), level[:count].copy()
    for shift in range(1, _WINDOW):
        np.minimum(low, level[shift : shift + count], out=low)
        np.maximum(high, level[shift : shift + count], out=high)
    even = (low > _NOISE) & (low > high >> 1)
    solid = np.zeros(level.shape, bool)
    for shift in range(_WINDOW):
        solid[shift : shift + count] |= even
    return solid


def _span(level: np.ndarray, solid: np.ndarray) -> tuple[int, int]:
    """The field's first column, and the one after its last."""
    filled = solid.sum(axis=0, dtype=np.int32)
    # The middle of the mass lies in the field, which is larger than any inset.
    mass = np.cumsum(filled.astype(np.int64) ** 2)
    middle = int(mass.searchsorted(mass[-1] // 2))
    breadth = int(filled.max())
    before, after = slice(middle, None, -1), slice(middle, None)
    return (
        middle + 1 - _reach(level[:, before], solid[:, before], filled[before], breadth),
        middle + _reach(level[:, after], solid[:, after], filled[after], breadth),
    )


def _reach(level: np.ndarray, solid: np.ndarray, filled: np.ndarray, breadth: int) -> int:
    """How many of these columns, which start inside the field, belong to it."""
    level = np.ascontiguousarray(level)
    blank, clear = level <= _NOISE, level > _CLEAR
    shown = solid & clear
    # An edge may fall within a column, so columns two apart are compared.
    falls = (shown[:, :-2] & blank[:, 2:]).sum(axis=0, dtype=np.int32)
    empty = filled <= _TRACE * breadth
    gap = int(empty.argmax()) if empty.any() else len(filled)
    for column in np.flatnonzero(falls >= _EDGE * breadth).tolist():
        beyond = column + 2
        if empty[beyond] or (
            falls[column] >= _EDGE_BY_INSET * breadth
            and filled[beyond:gap].max(initial=0) <= _INSET * breadth
        ):
            partly_lit = np.count_nonzero(shown[:, column] & ~blank[:, column + 1])
            return int(column + 1 + (2 * partly_lit > falls[column]))
    # The picture fades out: keep the darkness, up to any text that lies beyond it.
    text = empty & (level.max(axis=0) > _TEXT) & (blank.mean(axis=0) > 0.5)
    text[: gap + 2] = False
    return int(text.argmax()) - 1 if text.any() else len(filled)
