"""What every source of pixels comes down to."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

MAX_PIXELS = 40_000_000


class Box(NamedTuple):
    """A rectangle in upright, uncropped pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def corners(self) -> tuple[int, int, int, int]:
        """Left, top, right and bottom, as Pillow takes them."""
        return self.x, self.y, self.x + self.width, self.y + self.height


@dataclass(frozen=True)
class Picture:
    """Upright 8-bit sRGB pixels in a file that browsers show and that holds no metadata."""

    sha256: str
    data: bytes
    format: Literal["jpeg", "png"]
    width: int
    height: int
    field: Box
    likeness: bytes
