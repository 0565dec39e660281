"""Tables and heatmaps as data, which the page, the report, the CSVs and the command all show."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from polypdesk.core.statistics.intervals import Estimate
from polypdesk.core.statistics.reads import Ints
from polypdesk.core.tables.cells import as_text

TOO_FEW = "too little data"


@dataclass(frozen=True)
class Figure:
    """An estimate, and how it is written: 0.389, 64.8%, or a difference of either."""

    estimate: Estimate
    unit: Literal["", "%", " points"] = ""
    signed: bool = False

    def _written(self, number: float) -> str:
        sign = "+" * self.signed
        text = f"{100 * number:{sign}z.1f}" if self.unit else f"{number:{sign}z.3f}"
        return text.replace("-", "\N{MINUS SIGN}")

    @property
    def value(self) -> str:
        value = self.estimate.value
        return TOO_FEW if value is None else self._written(value) + self.unit

    @property
    def interval(self) -> str:
        low, high = self.estimate.low, self.estimate.high
        if low is None or high is None:
            return "" if self.estimate.value is None else "no interval"
        return f"{self._written(low)} to {self._written(high)}"

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


def percent(estimate: Estimate) -> Figure:
    return Figure(estimate, "%")


# A bare float is a share, with no interval.
Value = str | int | float | Figure


def written(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.1%}"
    return f"{value:,}" if isinstance(value, int) else str(value)


@dataclass(frozen=True)
class Table:
    """With no rows, `note` says why. A column holds figures throughout, or none."""

    key: str
    title: str
    note: str
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Value]] = ()
    # The first column names a reader or panel, and a page shows one of them at a time.
    by_reader: bool = False
    # The columns to draw as points with their intervals.
    plotted: Sequence[str] = ()

    def reasons(self) -> list[str]:
        """Why some figures or intervals are missing."""
        figures = (cell for row in self.rows for cell in row if isinstance(cell, Figure))
        return list(dict.fromkeys(filter(None, (each.estimate.reason for each in figures))))

    def points(self, column: str) -> list[tuple[str, Figure]]:
        """The rows to draw for one of the `plotted` columns; differences have another scale."""
        cells = ((str(row[0]), row[self.columns.index(column)]) for row in self.rows)
        return [
            (name, cell)
            for name, cell in cells
            if isinstance(cell, Figure) and not cell.signed and cell.estimate.value is not None
        ]

    def csv(self) -> bytes:
        """Unrounded, with shares from 0 to 1. The byte order mark makes Excel read UTF-8."""
        text = io.StringIO()
        writer = csv.writer(text)
        parts = "", " low", " high", " n", " note"
        first = self.rows[0] if self.rows else self.columns
        writer.writerow(
            as_text(column + part)
            for column, cell in zip(self.columns, first, strict=True)
            for part in (parts if isinstance(cell, Figure) else parts[:1])
        )
        writer.writerows([field for cell in row for field in _fields(cell)] for row in self.rows)
        return text.getvalue().encode("utf-8-sig")


def _fields(cell: Value) -> Iterator[object]:
    if isinstance(cell, Figure):
        found = cell.estimate
        yield from (found.value, found.low, found.high, found.n, found.reason)
    else:
        yield as_text(cell) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str
    # From 0 to 1, or None where there is no figure.
    shade: float | None
    # Its fields in the heatmap's table.
    values: Sequence[Value]


@dataclass(frozen=True)
class Heatmap:
    """`cases` takes a cell's row and column to the ids behind it, in one or more named sets."""

    key: str
    title: str
    note: str
    # What the rows, the columns and each of a cell's values are.
    headers: Sequence[str]
    rows: Sequence[str]
    columns: Sequence[str]
    cells: dict[tuple[int, int], Cell]
    cases: Callable[[int, int], dict[str, Ints]]
    # Set where there is one such heatmap for each reader or panel.
    whose: str | None = None

    def table(self) -> Table:
        rows = [
            [self.rows[row], self.columns[column], *cell.values]
            for (row, column), cell in self.cells.items()
        ]
        return Table(self.key, self.title, self.note, self.headers, rows)


Exhibit = Table | Heatmap


def as_table(exhibit: Exhibit) -> Table:
    return exhibit.table() if isinstance(exhibit, Heatmap) else exhibit


def estimate_cell(figure: Figure, *more: Value) -> Cell:
    value = figure.estimate.value
    shade = None if value is None else max(0.0, value)
    return Cell(figure.value, figure.interval, shade, [figure, *more])
