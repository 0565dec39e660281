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

    def grown(self, across: int, down: int) -> "Box":
        """With this margin on each side."""
        return Box(self.x - across, self.y - down, self.width + 2 * across, self.height + 2 * down)

    def within(self, other: "Box") -> "Box | None":
        """The part that lies in the other box, if any."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        width = min(self.x + self.width, other.x + other.width) - x
        height = min(self.y + self.height, other.y + other.height) - y
        return Box(x, y, width, height) if width > 0 and height > 0 else None

    def joined(self, other: "Box") -> "Box":
        """The box around both."""
        x, y = min(self.x, other.x), min(self.y, other.y)
        width = max(self.x + self.width, other.x + other.width) - x
        return Box(x, y, width, max(self.y + self.height, other.y + other.height) - y)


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
