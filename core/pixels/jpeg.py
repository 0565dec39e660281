"""Take the metadata out of a JPEG without touching its coded pixels (ITU-T T.81, annex B)."""

import re

from polypdesk.core.errors import Refused

_START = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
_END_OF_IMAGE, _START_OF_SCAN, _COMMENT = 0xD9, 0xDA, 0xFE
_APPLICATION = range(0xE0, 0xF0)
# Huffman-coded frames, their tables and restart interval: all that every browser decodes.
_ORDINARY = (0xC0, 0xC1, 0xC2, 0xC4, 0xDB, 0xDD, _START_OF_SCAN)
# 0xFF followed by anything but stuffing, fill or a restart.
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")


def without_metadata(data: bytes) -> bytes | None:
    """The tables and scans behind a constant header, or None for a coding that browsers lack."""
    view = memoryview(data)
    kept: list[bytes | memoryview] = [_START]
    end = 2
    while True:
        start = _next_marker(data, end)
        marker = data[start + 1]
        if marker == _END_OF_IMAGE:
            return b"".join([*kept, view[start : start + 2]])
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        if marker == _START_OF_SCAN:
            end = _next_marker(data, end)
        if marker in _ORDINARY:
            kept.append(view[start:end])
        elif marker not in _APPLICATION and marker != _COMMENT:
            return None


def _next_marker(data: bytes, offset: int) -> int:
    if found := _MARKER.search(data, offset):
        return found.start()
    raise Refused("The picture is truncated; copy it again from its source.")
