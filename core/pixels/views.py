"""What is shown of a stored picture."""

import io
import zlib

from PIL import Image

from polypdesk.core.pixels.picture import Box


def cut(data: bytes, field: Box) -> tuple[bytes, str]:
    """The picture cut to its field with no further loss, and the media type of the result."""
    image = _open(data)
    if field == (0, 0, *image.size):
        return data, "image/jpeg" if image.format == "JPEG" else "image/png"
    return encode_png(image.crop(field.corners)), "image/png"


def thumbnail(data: bytes, field: Box, *, size: int = 256) -> bytes:
    """A JPEG of the field, whose longer side is at most `size`."""
    image = _open(data)
    width = image.width
    shrink = max(1, max(field.width, field.height) // size)
    drafted = image.draft(None, (max(1, width // shrink), max(1, image.height // shrink)))
    step = width / drafted[1][2] if drafted else 1
    left, top, right, bottom = (corner / step for corner in field.corners)
    box = (left, top, right, bottom)
    fitted = fit(field, size)
    return encode_thumbnail(image.resize(fitted, Image.Resampling.BICUBIC, box, reducing_gap=2))


def fit(field: Box, size: int) -> tuple[int, int]:
    """The field's width and height, shrunk if need be until neither exceeds `size`."""
    scale = min(1, size / max(field.width, field.height))
    return max(1, round(field.width * scale)), max(1, round(field.height * scale))


def encode_thumbnail(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()


def encode_png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    # Photographs have few repeats to search for, so run lengths are both faster and smaller.
    image.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return buffer.getvalue()


def _open(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
