"""Measuring a zipped workbook before it is opened.

Calamine allocates the whole rectangle up to the farthest filled cell, and ends the process if it
cannot, so a file of a few hundred bytes could take the server down.
"""

import re
from typing import IO
from zipfile import ZipFile

from defusedxml.ElementTree import iterparse

from polypdesk.core.tables import limits

_FILLED_COLUMN = re.compile(rb"""r=["']([A-Z]+)\d+["'][^>/]*>""")
_FILLED_ROW = re.compile(rb"""r=["'][A-Z]+(\d{4,9})["'][^>/]*>""")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def check_extent(archive: ZipFile) -> None:
    members = archive.infolist()
    limits.within(sum(member.file_size for member in members), limits.MAX_BYTES, "bytes unpacked")
    cells = 0
    for member in members:
        with archive.open(member) as stream:
            cells += _ods_cells(stream) if member.filename == "content.xml" else _xlsx_cells(stream)
        limits.within(cells, limits.MAX_CELLS, "cells")


def _xlsx_cells(stream: IO[bytes]) -> int:
    width, height, tail = 0, 1000, b""
    while (block := stream.read(1 << 22)) and width * height <= limits.MAX_CELLS:
        block, tail = tail + block, block[-200:]
        width = max([width, *map(_column_number, set(_FILLED_COLUMN.findall(block)))])
        height = max([height, *map(int, set(_FILLED_ROW.findall(block)))])
    return width * height


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1][:5]))


def _ods_cells(stream: IO[bytes]) -> int:
    """Rows and cells carry a repeat count, which for the empty ones at the end is huge."""
    cells = width = height = rows = 0
    for _, element in iterparse(stream):
        if element.tag == f"{_TABLE}table-row":
            rows += abs(int(element.get(f"{_TABLE}number-rows-repeated", 1)))
            columns = 0
            for cell in element:
                columns += abs(int(cell.get(f"{_TABLE}number-columns-repeated", 1)))
                if len(cell) or any("value" in name for name in cell.attrib):
                    width, height = max(width, columns), rows
            element.clear()
        elif element.tag == f"{_TABLE}table":
            cells, width, height, rows = cells + width * height, 0, 0, 0
    return cells
