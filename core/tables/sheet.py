"""The one reader of tables: from a file as a spreadsheet saved it to named columns of text."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Generic, TypeVar

from polypdesk.core.errors import Refused
from polypdesk.core.tables import limits
from polypdesk.core.tables.cells import clean, key, quoted, sole_name
from polypdesk.core.tables.dates import AmbiguousDates
from polypdesk.core.tables.grid import Grid, Rows, grids
from polypdesk.core.tables.headers import Header, find_header, header_key, synonyms
from polypdesk.core.tables.workbook import SHEET_NAME, SheetLine

__all__ = [
    "AmbiguousDates",
    "Parsed",
    "Table",
    "WhichColumn",
    "headers_of",
    "map_columns",
    "open_table",
]

Row = TypeVar("Row")

_NAMING = ("file", "case", "patient")
_SUMMARY = re.compile(
    r"((grand|sub) ?)?(totals?|sum|summe|gesamt|mean|average|median|count|accuracy|kappa)"
    r"( (cases|rows|polyps|lesions|reads|files|patients))?|number of .*"
)


class WhichColumn(Refused):
    """A needed column is missing or doubtful: pass `columns`, chosen among `headers`."""

    def __init__(self, message: str, headers: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.headers = list(headers)


@dataclass(frozen=True)
class Parsed(Generic[Row]):
    rows: list[Row]
    headers: list[str]
    columns: dict[str, str]
    """Our field's name to the sheet's header, for the fields that have a column."""
    refused: list[tuple[int, str]]
    """The row's number as a spreadsheet shows it, and the cause."""
    notes: list[str]
    refused_keys: dict[int, str] = field(default_factory=dict)
    """For each refused row that has one: its file, else its case, else its patient."""
    unknown_labels: list[str] = field(default_factory=list)
    """In a table of reads, the words that name no answer unless the admin says which."""


@dataclass
class Table:
    places: dict[str, int]
    columns: dict[str, str] = field(default_factory=dict)
    lines: list[int] = field(default_factory=list)
    rows: Rows = field(default_factory=list)
    refused: list[tuple[int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    set_aside: dict[int, list[str]] = field(default_factory=dict)
    """Rows refused before their cells were looked at."""
    source: tuple[list[str], dict[str, str]] | None = None
    """The file's own headers and their mapping, if this table was reshaped from them."""

    @classmethod
    def of(cls, fields: Sequence[str]) -> "Table":
        """An empty table whose headers are our own field names."""
        return cls({name: i for i, name in enumerate(fields)}, {name: name for name in fields})

    def under(self, header: str, tidy: Callable[[str], str] = clean) -> list[str]:
        cells = list(map(itemgetter(self.places[header]), self.rows))
        changed = {cell: new for cell in dict.fromkeys(cells) if (new := tidy(cell)) != cell}
        return list(map(changed.get, cells, cells)) if changed else cells

    def column(self, name: str, tidy: Callable[[str], str] = clean) -> list[str]:
        """The field's value in every row: empty where it is missing or has no column."""
        if name not in self.columns:
            return [""] * len(self.rows)
        return self.under(self.columns[name], tidy)

    def cases(self, other: str) -> list[str]:
        """Each row's case. "NA" stands for none only beside a value in the `other` field."""
        usual = self.column("case")
        if "case" not in self.columns or all(usual):
            return usual
        rows = zip(self.column("case", sole_name), usual, self.column(other), strict=True)
        return [case if beside else name for name, case, beside in rows]

    def lacks(self, what: str) -> WhichColumn:
        found = ", ".join(map(quoted, list(self.places)[:12]))
        message = f"The table has no {what} column among {found}; name one so, or choose it."
        return WhichColumn(message, list(self.places))

    def require(self, chosen: Mapping[str, str]) -> None:
        for name, wanted in chosen.items():
            if wanted and name not in self.columns:
                raise self.lacks(quoted(wanted))

    def naming_places(self) -> list[int]:
        return [self.places[self.columns[name]] for name in _NAMING if name in self.columns]

    def parsed(self, rows: list[Row]) -> Parsed[Row]:
        keys = {}
        if self.refused:
            cells = dict(zip(self.lines, self.rows, strict=True)) | self.set_aside
            places = self.naming_places()
            for line, _ in self.refused:
                row = cells.get(line)
                if row and (names := [name for place in places if (name := clean(row[place]))]):
                    keys[line] = names[0]
        headers, columns = self.source or (list(self.places), self.columns)
        return Parsed(rows, headers, columns, sorted(self.refused), self.notes, keys)


def headers_of(path: Path) -> list[str]:
    """A best guess, for choosing columns by hand when none is recognised."""
    return list(_candidates(path, {})[0][1].places)


def open_table(
    path: Path,
    fields: Sequence[str],
    columns: Mapping[str, str] | None,
    *,
    needs: Sequence[Sequence[str]],
) -> Table:
    """Read the table whose header has a field from each group in `needs`."""
    chosen = dict(columns or {})
    if strange := chosen.keys() - set(fields):
        raise Refused(f"{quoted(min(strange))} is not a field; use {', '.join(fields)}.")

    def unmet(header: Header) -> list[Sequence[str]]:
        mapped = map_columns(header.places, fields, chosen)
        return [group for group in needs if not mapped.keys() & set(group)]

    candidates = sorted(_candidates(path, chosen), key=lambda found: len(unmet(found[1])))
    grid, header = candidates[0]
    first = map_columns(header.places, fields, chosen)
    marks = {header_key(name) for name in first.values()}
    parts = [(grid, header)]
    others: list[tuple[Grid, Header]] = []
    for other in candidates[1:] if grid.sheet else ():
        alike = marks and marks <= set(map(header_key, other[1].places))
        (parts if alike else others).append(other)
    headers = _all_headers(parts)
    table = Table(header.places if len(parts) == 1 else headers)
    table.columns = map_columns(table.places, fields, chosen)
    table.require(chosen)
    if groups := unmet(header):
        raise table.lacks(" or ".join(groups[0]))
    if len(parts) > 1:
        table.notes.append(f"These sheets were read as one table: {_names(parts)}.")
    if others:
        table.notes.append(f"Sheets left out, as they have other headers: {_names(others)}.")
    if any(each.second_table for _, each in parts):
        table.notes.append("A second table, to the right of the first, was left out.")
    if len(parts) == 1:
        _fill(table, grid.rows(), header.row)
    else:
        for place, part in enumerate(parts):
            _append(table, place, *part, fields)
    _refuse_twins(table, chosen)
    return table


def _names(sheets: Sequence[tuple[Grid, Header]]) -> str:
    return ", ".join(quoted(grid.sheet or "") for grid, _ in sheets)


def _all_headers(sheets: Sequence[tuple[Grid, Header]]) -> dict[str, int]:
    names: dict[str, str] = {}
    for _, header in sheets:
        for name in header.places:
            names.setdefault(key(name), name)
    return {name: place for place, name in enumerate([*names.values(), SHEET_NAME])}


def _append(table: Table, place: int, grid: Grid, header: Header, fields: Sequence[str]) -> None:
    """Add one sheet's rows, with their cells in the order of the whole table's columns."""
    part, sheet = Table(header.places, map_columns(header.places, fields, {})), grid.sheet or ""
    _fill(part, grid.rows(), header.row)
    limits.within(len(table.rows) + len(part.rows), limits.MAX_ROWS, "rows")
    cells = (len(table.rows) + len(part.rows)) * len(table.places)
    limits.within(cells, limits.MAX_CELLS, "cells")
    own = {key(name): at for name, at in header.places.items()}
    loose = {header_key(name): at for name, at in header.places.items()}
    order = [own.get(key(name), loose.get(header_key(name))) for name in list(table.places)[:-1]]
    table.rows += [[*("" if at is None else row[at] for at in order), sheet] for row in part.rows]
    table.lines += [SheetLine.of(line, place, sheet) for line in part.lines]
    table.notes += [f"{quoted(sheet)}: {note}" for note in part.notes]


def _candidates(path: Path, chosen: Mapping[str, str]) -> list[tuple[Grid, Header]]:
    wanted = [header for header in chosen.values() if header]
    found = [(grid, header) for grid in grids(path) if (header := find_header(grid.head, wanted))]
    if not found:
        raise Refused("The table is empty; it needs a row of headers, then the rows.")
    # Of a workbook's sheets, the first that looks like a table wins, not the largest.
    return sorted(
        found,
        key=lambda pair: (min(pair[1].rank[0], 2),) if pair[0].sheet else pair[1].rank,
        reverse=True,
    )


def map_columns(
    headers: Iterable[str], fields: Sequence[str], chosen: Mapping[str, str]
) -> dict[str, str]:
    free = list(headers)
    mapped = {}
    for name, wanted in chosen.items():
        same = [h for h in free if h == wanted] or [h for h in free if key(h) == key(wanted)]
        if wanted and same:
            mapped[name] = same[0]
    by_key = {header_key(h): h for h in reversed(free) if h not in mapped.values()}
    for name in fields:
        if name not in chosen and (word := next((w for w in synonyms(name) if w in by_key), None)):
            mapped[name] = by_key.pop(word)
    # Beside a file, a case or a patient, "id" is more often a row number than a name.
    if "id" in by_key and "case" not in chosen and not mapped.keys() & set(_NAMING):
        mapped["case"] = by_key["id"]
    return {name: mapped[name] for name in fields if name in mapped}


def _refuse_twins(table: Table, chosen: Mapping[str, str]) -> None:
    for name, header in table.columns.items():
        for other in table.places:
            twin = other not in table.columns.values() and header_key(other) == header_key(header)
            if twin and name not in chosen and table.under(other) != table.under(header):
                both = f"Both {quoted(header)} and {quoted(other)}"
                raise WhichColumn(f"{both} could be the {name}; choose one.", list(table.places))


def _fill(table: Table, rows: Rows, top: int) -> None:
    header = rows[top]
    width = len(header)
    limits.within(width * len(rows), limits.MAX_CELLS, "cells")
    places = list(table.places.values())
    first = places[0]
    for line, row in enumerate(rows[top + 1 :], top + 2):
        if len(row) < width:
            row += [""] * (width - len(row))
        start = row[first].strip()
        if len(start) < 5 and not any(clean(row[place]) for place in places):
            continue
        if row == header or (start.startswith("# ") and not any(row[first + 1 :])):
            continue
        if len(row) > width and (extra := [cell for cell in row[width:] if clean(cell)]):
            cause = f"{quoted(extra[0])} lies beyond the last header; put quotes round its cell"
            table.refused.append((line, cause))
            table.set_aside[line] = row
            continue
        table.lines.append(line)
        table.rows.append(row)
    _drop_summary(table)


def _drop_summary(table: Table) -> None:
    """Leave out totals, and what stands apart below the table and is no record."""
    naming = table.naming_places() or list(table.places.values())
    end = len(table.rows)
    for i in range(end - 1, 0, -1):
        row = table.rows[i]
        cells = [cell for place in table.places.values() if (cell := clean(row[place]))]
        total = not cells or _SUMMARY.fullmatch(key(re.sub(r"[:=].*", "", cells[0])))
        remark = len(cells) == 1 and len(table.places) > 1 and " " in cells[0]
        if not (total or remark) and any(clean(row[place]) for place in naming):
            break
        if total or table.lines[i] > table.lines[i - 1] + 1:
            end = i
    if end < len(table.rows):
        table.notes.append(f"Row {table.lines[end]} and below were left out as a summary.")
        del table.rows[end:], table.lines[end:]
