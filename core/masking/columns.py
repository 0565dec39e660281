"""Telling apart processors whose pictures are alike, by the rows in which they write."""

from collections.abc import Sequence

from polypdesk.core.pixels.picture import Box

# Of a line's height: how far its middle may lie from that of the same line on another frame.
DRIFT = 0.15
MOST = 8


def _fit(lines: Sequence[Box], others: Sequence[Box]) -> tuple[int, int]:
    """How many of the lines are level with one of the others, and how many only straddle some."""
    level = straddling = 0
    for x, y, width, height in lines:
        offsets = [
            abs(y + height / 2 - other.y - other.height / 2) / height
            for other in others
            if x < other.x + other.width and other.x < x + width
        ]
        nearest = min(offsets, default=1)
        level += nearest <= DRIFT
        straddling += DRIFT < nearest <= 0.5
    return level, straddling


class Columns:
    """The ways in which text is set on pictures of one size, each known by one frame's lines."""

    def __init__(self) -> None:
        self._known: list[Sequence[Box]] = []

    def place(self, lines: Sequence[Box]) -> int | None:
        """The number of the one that these legible lines belong to, if they are enough to tell."""
        for number, known in enumerate(self._known):
            level, straddling = _fit(lines, known)
            if level >= 2 and level > 2 * straddling:
                return number
        if len(lines) < 3 or len(self._known) == MOST:
            return None
        self._known.append(lines)
        return len(self._known) - 1

    def ruled_out(self, lines: Sequence[Box]) -> frozenset[int]:
        """Those that cannot be on a frame with these lines: the two would run into each other."""
        fits = enumerate(_fit(lines, known) for known in self._known)
        return frozenset(n for n, (level, straddling) in fits if straddling >= 2 + level)
