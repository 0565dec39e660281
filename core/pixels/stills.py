"""Check a still, and turn it into the bytes that are stored."""

import hashlib
import io
import struct
from typing import Literal, NamedTuple

from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile
from PIL.WebPImagePlugin import WebPImageFile

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.colour import foreign_profile, to_srgb
from polypdesk.core.pixels.field import find_field
from polypdesk.core.pixels.jpeg import without_metadata
from polypdesk.core.pixels.likeness import likeness_of
from polypdesk.core.pixels.picture import MAX_PIXELS, Box, Picture
from polypdesk.core.pixels.preview import Preview
from polypdesk.core.pixels.views import encode_png

_FORMATS = [
    str(plugin.format)
    for plugin in (JpegImageFile, PngImageFile, BmpImageFile, TiffImageFile, WebPImageFile)
]
_SIGNATURES = (b"\xff\xd8", b"\x89PNG", b"II*\0", b"MM\0*")
_DAMAGED = "The picture is truncated or damaged; copy it again from its source."
_TOO_LARGE = f"The picture has more than {MAX_PIXELS // 1_000_000} million pixels, the limit."
# Pillow's plugins report bad data in all of these ways.
_BAD_DATA = (OSError, SyntaxError, ValueError, TypeError, LookupError, EOFError, struct.error)


class Still(NamedTuple):
    """A picture as it is to be stored, whose field and likeness are yet to be found."""

    sha256: str
    data: bytes
    format: Literal["jpeg", "png"]
    preview: Preview

    def judged(self, field: Box | None = None) -> Picture:
        field, size = field or find_field(self.preview), (self.preview.width, self.preview.height)
        likeness = likeness_of(self.preview, field)
        return Picture(self.sha256, self.data, self.format, *size, field, likeness)


def read_still(data: bytes) -> Picture:
    return checked(data).judged()


def checked(data: bytes) -> Still:
    """Keep an ordinary JPEG as it is coded, less its metadata; make anything else a PNG."""
    if not data:
        raise Refused("The file is empty.")
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        check_size(*image.size)
        if isinstance(image, JpegImageFile):
            if _is_ordinary(image) and (bare := without_metadata(data)):
                return _as_coded(image, bare)
        elif _has_more_pages(image):
            raise Refused("The file holds several pages or an animation; save each on its own.")
        ImageOps.exif_transpose(image, in_place=True)
        return _as_png(image)
    except Image.DecompressionBombError as error:
        raise Refused(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        if data.startswith(_SIGNATURES):
            raise Refused(_DAMAGED) from error
        raise Refused("The file is not a JPEG, PNG, BMP, TIFF or WebP picture.") from error
    except _BAD_DATA as error:
        raise Refused(_DAMAGED) from error


def from_pixels(image: Image.Image, *, field: Box | None = None) -> Picture:
    """Store upright pixels losslessly. The field is looked for unless it is given."""
    check_size(*image.size)
    return _as_png(image).judged(field)


def digest(data: bytes) -> str:
    """The `sha256` of the picture whose stored `data` this is. Refuses an undecodable PNG."""
    if not data.startswith(b"\x89PNG"):
        return hashlib.sha256(data).hexdigest()
    try:
        return _pixel_digest(PngImageFile(io.BytesIO(data)))
    except _BAD_DATA as error:
        raise Refused(_DAMAGED) from error


def check_size(width: int, height: int) -> None:
    """Refuse a picture by its header, before memory is spent on it."""
    if width * height > MAX_PIXELS:
        raise Refused(_TOO_LARGE)


def _is_ordinary(image: JpegImageFile) -> bool:
    """Whether it looks the same once its metadata is gone."""
    coded_as_rgb = image.mode == "RGB" and (
        image.info.get("adobe_transform") == 0 or bytes(part[0] for part in image.layer) == b"RGB"
    )
    return (
        image.mode in ("RGB", "L")
        and not coded_as_rgb
        and image.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)
        and foreign_profile(image) is None
    )


def _as_coded(image: JpegImageFile, bare: bytes) -> Still:
    # One block means one call to the decoder, and so one wait for the interpreter's lock.
    image.decodermaxblock = len(bare) + 65536
    return Still(digest(bare), bare, "jpeg", Preview.of_jpeg(image))


def _as_png(image: Image.Image) -> Still:
    image = to_srgb(image)
    return Still(_pixel_digest(image), encode_png(image), "png", Preview.of(image))


def _has_more_pages(image: Image.Image) -> bool:
    if not isinstance(image, TiffImageFile):
        return bool(getattr(image, "is_animated", False))
    # A reduced copy of the first page, such as a thumbnail, is not a page.
    found = any(
        index and not page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1
        for index, page in enumerate(ImageSequence.Iterator(image))
    )
    image.seek(0)
    return found


def _pixel_digest(image: Image.Image) -> str:
    """Over the pixels, because their compressed form changes with the version of zlib."""
    hashed = hashlib.sha256(struct.pack(">II", *image.size))
    hashed.update(image.tobytes())
    return hashed.hexdigest()
