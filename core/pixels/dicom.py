"""Take the pixels, the patient id and the date out of a DICOM file, and leave every other tag."""

import datetime
import io
import struct
import uuid
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import generate_frames, parse_basic_offsets, parse_fragments
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import iter_pixels

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.field import common_field
from polypdesk.core.pixels.kinds import is_bare_dicom
from polypdesk.core.pixels.moments import SAMPLE_GAP, judging_step, key_moments, moments_of
from polypdesk.core.pixels.picture import Picture
from polypdesk.core.pixels.preview import Preview
from polypdesk.core.pixels.stills import check_size, from_pixels

MAX_FRAMES = 16  # an object with more is reduced to key frames

_DAMAGED = "The DICOM file is truncated or damaged; export it again."
# pydicom and its decoders report bad data in all of these ways.
_BAD_DATA = (
    *(InvalidDicomError, BytesLengthException, struct.error, zlib.error, OSError, EOFError),
    *(ValueError, TypeError, AttributeError, LookupError, RuntimeError, StopIteration),
)
_PIXEL_DATA_HEADER = 12  # bytes of tag, type and length before encapsulated data
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Dicom:
    """Holds either `pictures` or a `video`, which the caller scans and then removes."""

    patient: str | None
    date: datetime.date | None
    pictures: list[Picture]
    video: Path | None


def read_dicom(path: Path, *, scratch: Path) -> Dicom:
    """Read a still, a multi-frame object or an encapsulated video, one frame at a time."""
    with path.open("rb") as file:
        head = file.read(132)
        if head[128:] != b"DICM" and not is_bare_dicom(head):
            raise Refused("The file is not DICOM." if head else "The file is empty.")
        file.seek(0)
        try:
            header = dcmread(file, stop_before_pixels=True, force=True)
            if not header.get("Rows") or not header.get("Columns"):
                raise Refused("The DICOM file holds no picture, or is truncated.")
            check_size(header.Columns, header.Rows)
            patient = str(header.get("PatientID") or "").strip() or None
            if _syntax(header) not in uid.MPEGTransferSyntaxes:
                return Dicom(patient, _date(header), _pictures(_Frames(file, header)), None)
            spans = _fragments(file)
        except _BAD_DATA as error:
            raise Refused(_DAMAGED) from error
        # Outside the block above, so that a full disk is not blamed on the file.
        return Dicom(patient, _date(header), [], _copy_out(file, spans, scratch))


class _Frames:
    """Decodes chosen frames of a file that has just been read up to its pixels."""

    def __init__(self, file: BinaryIO, header: Dataset) -> None:
        self.header = header
        self.count = max(1, int(header.get("NumberOfFrames") or 1))
        self._file = file
        self._offset = file.tell() + _PIXEL_DATA_HEADER
        self._source: BinaryIO | Dataset = file
        syntax = _syntax(header)
        # pydicom has no decoder of its own for lossless JPEG, and does not know that Pillow has.
        self._lossless_jpeg = (
            syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1)
            and header.BitsAllocated == 8
            and not header.PhotometricInterpretation.startswith("YBR")
        )
        deep_jpeg = syntax in uid.JPEGTransferSyntaxes and header.BitsStored > 8
        if deep_jpeg or not (self._lossless_jpeg or _has_decoder(syntax)):
            raise Refused(
                f"The DICOM compression ({syntax.name}, {header.BitsStored} bits) is not "
                "supported; export it uncompressed, or as 8-bit JPEG, JPEG-LS, JPEG 2000 or RLE."
            )
        if syntax.is_deflated or "TransferSyntaxUID" not in header.file_meta:
            # pydicom cannot stream these.
            file.seek(0)
            self._source = dcmread(file, force=True)
            self._source.file_meta.TransferSyntaxUID = syntax

    def images(self, indices: Sequence[int]) -> Iterator[Image.Image]:
        """`indices` are in ascending order."""
        found = 0
        for pixels in self._arrays(indices):
            image = Image.fromarray(_eight_bits(pixels, self.header))
            image.info["icc_profile"] = self.header.get("ICCProfile")
            found += 1
            yield _with_square_pixels(image, self.header)
        if found < len(indices):
            raise Refused(_DAMAGED)

    def _arrays(self, indices: Sequence[int]) -> Iterator[np.ndarray]:
        if not self._lossless_jpeg:
            yield from iter_pixels(self._source, indices=indices)
            return
        self._file.seek(self._offset)
        for index, coded in enumerate(generate_frames(self._file, number_of_frames=self.count)):
            if index in indices:
                image = Image.open(io.BytesIO(coded), formats=["JPEG"])
                check_size(*image.size)
                yield np.asarray(image)


def _syntax(header: Dataset) -> uid.UID:
    implicit, _ = header.original_encoding
    assumed = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return uid.UID(header.file_meta.get("TransferSyntaxUID") or assumed)


def _has_decoder(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _date(header: Dataset) -> datetime.date | None:
    for keyword in ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate"):
        try:
            return datetime.date.fromisoformat(str(header.get(keyword)).replace(".", "").strip())
        except ValueError:
            continue
    return None


def _pictures(frames: _Frames) -> list[Picture]:
    every = range(frames.count)
    if frames.count <= MAX_FRAMES:
        return [from_pixels(image) for image in frames.images(every)]
    glimpses = every[:: frames.count // MAX_FRAMES]
    field = common_field(map(_reduced, frames.images(glimpses)))
    assert field  # there are frames
    # Without a rate the frames may be separate photographs, so each is a moment of its own.
    rate = _rate(frames.header)
    sampled = every[:: int(SAMPLE_GAP * (rate or 1)) + 1]
    index_at = {index / (rate or 1): index for index in sampled}
    samples = zip(index_at, map(_reduced, frames.images(sampled)), strict=True)
    moments = list(moments_of(samples, field))
    keys = key_moments(moments) if rate else key_moments(moments, limit=MAX_FRAMES)
    chosen = [index_at[moments[key].time] for key in keys]
    return [from_pixels(image, field=field) for image in frames.images(chosen)]


def _rate(header: Dataset) -> float | None:
    """Frames a second."""
    intervals = np.atleast_1d(header.get("FrameTime") or header.get("FrameTimeVector") or 0)
    if (milliseconds := float(intervals.mean())) > 0:
        return 1000 / milliseconds
    rate = float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0)
    return rate if rate > 0 else None


def _reduced(image: Image.Image) -> Preview:
    step = judging_step(min(image.size))
    return Preview(image.reduce(step).convert("RGB"), step, *image.size)


def _eight_bits(pixels: np.ndarray, header: Dataset) -> np.ndarray:
    """pydicom has already turned YBR into RGB."""
    kind = header.PhotometricInterpretation
    low, high = 0.0, 2.0**header.BitsStored - 1
    if kind == "PALETTE COLOR":
        pixels = apply_color_lut(pixels, header)[..., :3]
        # Some writers put 8-bit entries in a 16-bit table.
        high = 65535.0 if pixels.max() > 255 else 255.0
    elif kind.startswith("MONOCHROME"):
        if header.get("WindowWidth") and header.get("WindowCenter") is not None:
            slope, intercept = header.get("RescaleSlope") or 1, header.get("RescaleIntercept") or 0
            pixels = pixels * float(slope) + float(intercept)
            middle = float(np.ravel(header.WindowCenter)[0])
            width = float(np.ravel(header.WindowWidth)[0])
            low, high = middle - width / 2, middle + width / 2 - 1
        elif header.BitsStored > 8 or header.PixelRepresentation:
            low, high = min(0.0, float(pixels.min())), float(pixels.max())
    if pixels.dtype != np.uint8 or (low, high) != (0, 255):
        scaled = (pixels.astype(np.float32) - low) * (255 / max(high - low, 1))
        pixels = np.rint(scaled.clip(0, 255)).astype(np.uint8)
    return 255 - pixels if kind == "MONOCHROME1" else pixels


def _with_square_pixels(image: Image.Image, header: Dataset) -> Image.Image:
    tall, wide = header.get("PixelAspectRatio") or (1, 1)
    if not tall or not wide or tall == wide:
        return image
    size = round(image.width * max(wide / tall, 1)), round(image.height * max(tall / wide, 1))
    check_size(*size)
    return image.resize(size, Image.Resampling.BICUBIC)


def _fragments(file: BinaryIO) -> list[tuple[int, int]]:
    """Offset and length of each piece of the video. pydicom would read a piece whole."""
    start = file.tell()
    size = file.seek(0, io.SEEK_END)
    file.seek(start + _PIXEL_DATA_HEADER)
    parse_basic_offsets(file)
    spans = []
    for offset in parse_fragments(file)[1]:
        file.seek(offset + 4)
        spans.append((offset + 8, int.from_bytes(file.read(4), "little")))
    if not spans or sum(spans[-1]) > size:
        raise Refused(_DAMAGED)
    return spans


def _copy_out(file: BinaryIO, spans: list[tuple[int, int]], scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    video = scratch / f"{uuid.uuid4().hex}.video"
    with video.open("xb") as out:
        for offset, length in spans:
            file.seek(offset)
            for done in range(0, length, _CHUNK):
                out.write(file.read(min(_CHUNK, length - done)))
    return video
