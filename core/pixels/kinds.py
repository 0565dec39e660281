"""Which reader a file belongs to."""

from pathlib import PurePath
from typing import Literal

_STILL_STARTS = (b"\xff\xd8\xff", b"\x89PNG", b"II*\0", b"MM\0*")
_VIDEO_STARTS = (b"\x1a\x45\xdf\xa3", b"\x30\x26\xb2\x75", b"\0\0\x01\xba")  # MKV, WMV, MPEG-PS
_MOVIE_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
# HEIC and AVIF photographs share MP4's container.
_PHOTO_BRANDS = (b"heic", b"heix", b"mif1", b"msf1", b"avif", b"avis")
_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".avi", ".wmv", ".asf", ".mkv", ".webm"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg"),
}


def kind_of(head: bytes, name: str) -> Literal["still", "dicom", "video"]:
    """Judge by the first 512 bytes, then by the name. What is unknown is a still."""
    # First, because a DICOM preamble may itself be a TIFF header.
    if head[128:132] == b"DICM":
        return "dicom"
    if head.startswith(_STILL_STARTS) or head[8:12] in (b"WEBP", *_PHOTO_BRANDS):
        return "still"
    if (
        head.startswith(_VIDEO_STARTS)
        or head[4:8] in _MOVIE_BOXES
        or head[8:12] == b"AVI "
        or head[0::188] == b"GGG"  # the sync bytes of MPEG-TS
        or head[4::192] == b"GGG"  # and of its time-stamped form
    ):
        return "video"
    suffix = PurePath(name).suffix.lower()
    if suffix in _VIDEO_SUFFIXES:
        return "video"
    return "dicom" if suffix in (".dcm", ".dicom") or is_bare_dicom(head) else "still"


def is_bare_dicom(head: bytes) -> bool:
    """Older archives write no preamble, and start at a low tag of group 2 or 8."""
    return len(head) >= 8 and head[:2] in (b"\x02\0", b"\x08\0") and head[2] <= 0x16 and not head[3]
