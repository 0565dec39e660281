"""Take the metadata out of a JPEG without touching its coded pixels (ITU-T T.81, annex B)."""

import numpy as np

from polypdesk.core.errors import Refused

_START = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_END_OF_IMAGE, _START_OF_SCAN, _COMMENT = 0xD9, 0xDA, 0xFE
_APPLICATION = range(0xE0, 0xF0)
# Huffman-coded frames, their tables and restart interval: all that every browser decodes.
_ORDINARY = (0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, _START_OF_SCAN)


def without_metadata(data: bytes) -> bytes | None:
    """The tables and scans behind a constant header, or None for a coding that browsers lack."""
    view = memoryview(data)
    markers = _marker_offsets(data)
    kept: list[bytes | memoryview] = [_START]
    end = 2
    while True:
        start = _next(markers, end)
        marker = data[start + 1]
        if marker == _END_OF_IMAGE:
            return b"".join([*kept, view[start : start + 2]])
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            end = _next(markers, end)
        if marker in _ORDINARY:
            kept.append(view[start:end])
        elif marker not in _APPLICATION and marker != _COMMENT:
            return None


def _marker_offsets(data: bytes) -> np.ndarray:
    """Where 0xFF is followed by anything but stuffing, fill or a restart."""
    octets = np.frombuffer(data, np.uint8)
    offsets = np.flatnonzero(octets[:-1] == 0xFF)
    codes = octets[offsets + 1]
    markers: np.ndarray = offsets[(codes != 0) & (codes != 0xFF) & (codes & 0xF8 != 0xD0)]
    return markers


def _next(markers: np.ndarray, offset: int) -> int:
    index = markers.searchsorted(offset)
    if index == len(markers):
        raise Refused("The picture is truncated; copy it again from its source.")
    return int(markers[index])
