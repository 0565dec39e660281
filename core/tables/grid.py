"""A file as rows of text, whether it is delimited text or a workbook."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import chardet
import python_calamine as calamine

from polypdesk.core.errors import Refused
from polypdesk.core.tables import limits
from polypdesk.core.tables.cells import quoted
from polypdesk.core.tables.extent import check_extent

Rows = list[list[str]]

ZIP = b"PK\x03\x04"
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)
_XLS = b"\xd0\xcf\x11\xe0"
_HEAD_ROWS = 200
# Given every code page to choose from, a detector misreads short files with one accented letter.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
# What other code pages turn into when read as the Western one, and no Western word holds.
_NOT_WESTERN = re.compile(
    r"[\xa1-\xff]{4}|[\xa3\xa5\xaf\xb3\xb9\xbe\xfd\xfe\u0178\u017d][a-z]{2}"
    r"|[a-z][\xa3\xb3\xb9\u0178\u017d][a-z\xe0-\xff]|[\u0192\u201a]\S|[^\0-\x7f][\u2020\u2021]"
)
_NOT_A_TABLE = "The file is not a readable table; save it as xlsx or as CSV UTF-8."


class Grid(NamedTuple):
    """One way to see the file: a sheet of a workbook, or text cut at one separator."""

    sheet: str | None
    head: Rows
    rows: Callable[[], Rows]


def grids(path: Path) -> list[Grid]:
    data = limits.file_bytes(path, limits.MAX_BYTES)
    if not data.startswith((ZIP, _XLS)):
        return _delimited(decode(data))
    try:
        if data.startswith(ZIP):
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if not {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
                    raise Refused(_NOT_A_TABLE)
                check_extent(archive)
        return list(_sheets(data))
    except calamine.PasswordError:
        raise Refused("The workbook has a password; save a copy without one.") from None
    except (calamine.CalamineError, ParseError, ValueError, *ZIP_ERRORS):
        raise Refused(_NOT_A_TABLE) from None


def decode(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        text = data.decode(found["encoding"] or "utf-8")
    except UnicodeError:
        raise Refused(_NOT_A_TABLE) from None
    if "1252" in (found["encoding"] or "") and (odd := _NOT_WESTERN.search(text)):
        line = text.count("\n", 0, odd.start()) + 1
        raise Refused(
            f"Row {line} reads {quoted(odd[0])}: the file does not say which alphabet it is in; "
            "save it as xlsx or as CSV UTF-8."
        )
    return text


def _delimited(text: str) -> list[Grid]:
    if "\0" in text:
        raise Refused(_NOT_A_TABLE)
    separators = ",;\t|"
    # Excel hides this line, so it does not count as a row.
    if stated := re.match(r'"?sep=(.)"?[,;\t ]*(\r\n?|\n)', text, re.IGNORECASE):
        separators, text = stated[1], text[stated.end() :]
    limits.within(max(text.count("\n"), text.count("\r")), limits.MAX_ROWS, "rows")
    found = []
    for separator in separators:
        with suppress(csv.Error, ValueError):
            lines = io.StringIO(text[:1_000_000], newline="")
            head = islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), _HEAD_ROWS)
            found.append(Grid(None, list(head), partial(_records, text, separator)))
    return found


def _records(text: str, separator: str) -> Rows:
    limits.within(text.count(separator), limits.MAX_CELLS, "cells")
    lines = io.StringIO(text, newline="")
    rows: Rows = []
    try:
        # Strict, or one stray quotation mark would swallow the rows after it.
        rows.extend(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        raise Refused(
            f"Row {len(rows) + 1} has a stray quotation mark or a huge cell; mend that row."
        ) from None
    return rows


def _sheets(data: bytes) -> Iterator[Grid]:
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        for about in book.sheets_metadata:
            visible = about.visible == calamine.SheetVisibleEnum.Visible
            if not visible or about.typ != calamine.SheetTypeEnum.WorkSheet:
                continue
            try:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=True)
                merged = sheet.merged_cell_ranges
            except calamine.MergedCellsNotSupported:
                sheet, merged = book.get_sheet_by_name(about.name, load_merged_cells=False), []
            if sheet.end:
                limits.within(sheet.end[0] + 1, limits.MAX_ROWS, "rows")
                limits.within((sheet.end[0] + 1) * (sheet.end[1] + 1), limits.MAX_CELLS, "cells")
                rows = partial(_cells, sheet, merged)
                yield Grid(about.name, rows(_HEAD_ROWS), rows)


def _cells(
    sheet: calamine.CalamineSheet,
    merged: list[tuple[tuple[int, int], tuple[int, int]]],
    count: int | None = None,
) -> Rows:
    values = sheet.to_python(skip_empty_area=False, nrows=count)
    rows = [[cell if type(cell) is str else _text(cell) for cell in row] for row in values]
    # A patient merged down over several jars stands for each of them.
    for (top, column), (bottom, _) in merged:
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row):
                row[column] = rows[top][column]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell)
