"""One table as a CSV, xlsx or Parquet file, written a row at a time."""

import csv
import datetime as dt
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from polypdesk.core.errors import Refused
from polypdesk.core.exports.folder import Column, Document, Folder
from polypdesk.core.exports.order import Format
from polypdesk.core.tables.cells import as_text

# Neighbouring cells in the form that the file takes them: a text for CSV, and else their values.
# Runs are joined with +, so that what many rows share is spelt once.
Run = Any
Spell = Callable[[Sequence[Any]], Run]
Write = Callable[[Run], None]

XLSX_ROWS = 1_048_576
PARQUET_GROUP = 20_000


def _csv_spelling(columns: Sequence[Column]) -> Spell:
    """Each cell is followed by its comma."""
    spellings: dict[type, Callable[[Any], str]] = {
        bool: lambda truth: "true" if truth else "false",
        dt.datetime: dt.datetime.isoformat,
        Typed: as_text,
    }
    spelt = [(at, spellings[c.kind]) for at, c in enumerate(columns) if c.kind in spellings]
    # A writer returns what its file's `write` does.
    line = csv.writer(SimpleNamespace(write=str)).writerow

    def spell(values: Sequence[Any]) -> Run:
        row = [*values, None]
        for at, spelling in spelt:
            if row[at] is not None:
                row[at] = spelling(row[at])
        return line(row)[:-2]

    return spell


@contextmanager
def _csv(path: Path, columns: tuple[Column, ...]) -> Iterator[Write]:
    with path.open("w", encoding="utf-8", newline="", buffering=2**20) as file:
        csv.writer(file).writerow(column.name for column in columns)

        def write(run: str) -> None:
            file.write(f"{run[:-1]}\r\n")

        yield write


@contextmanager
def _xlsx(path: Path, columns: tuple[Column, ...]) -> Iterator[Write]:
    from xlsxwriter import Workbook

    with Workbook(
        path, {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    ) as book:
        # By default it is the time of writing, and the same snapshot would give another file.
        book.set_properties({"created": dt.datetime(1980, 1, 1)})
        page, number = book.add_worksheet(path.stem), 0
        page.write_row(0, 0, [column.name for column in columns], book.add_format({"bold": True}))
        page.freeze_panes(1, 0)
        page.set_column(0, len(columns) - 1, 22)

        def write(row: Run) -> None:
            nonlocal number
            number += 1
            if number >= XLSX_ROWS:
                raise Refused(f"{path.name} has more rows than Excel takes. Export CSV or Parquet.")
            for at, value in enumerate(row):
                if isinstance(value, dt.date):
                    value = value.isoformat()
                if isinstance(value, str):
                    # A cell of this type is never run as a formula.
                    if value and page.write_string(number, at, value):
                        raise Refused(f"A cell of {path.name} is too long for Excel. Export CSV.")
                elif value is not None:
                    page.write(number, at, value)

        yield write


@contextmanager
def _parquet(path: Path, columns: tuple[Column, ...]) -> Iterator[Write]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    kinds = {int: pa.int64(), float: pa.float64(), bool: pa.bool_(), dt.date: pa.date32()}
    kinds[dt.datetime] = pa.timestamp("us", "UTC")
    schema = pa.schema((column.name, kinds.get(column.kind, pa.string())) for column in columns)
    rows: list[Run] = []
    with ParquetWriter(path, schema) as writer:

        def flush() -> None:
            if rows:
                writer.write_table(
                    pa.table(list(map(list, zip(*rows, strict=True))), schema=schema)
                )
                rows.clear()

        def write(row: Run) -> None:
            rows.append(row)
            if len(rows) == PARQUET_GROUP:
                flush()

        yield write
        flush()


class Typed(str):
    """The kind of a column that holds what users typed, which a spreadsheet could run."""


Opener = Callable[[Path, tuple[Column, ...]], AbstractContextManager[Write]]
_KINDS: dict[Format, tuple[str, str, Opener]] = {
    Format.TABLE: ("csv", "text/csv", _csv),
    Format.XLSX: (
        "xlsx",
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        _xlsx,
    ),
    Format.PARQUET: ("parquet", "application/x-parquet", _parquet),
}


def spelling(folder: Folder, columns: Sequence[Column]) -> Spell:
    """Makes a run of the values of these columns."""
    return tuple if folder.order.format in (Format.XLSX, Format.PARQUET) else _csv_spelling(columns)


@contextmanager
def sheet(folder: Folder, stem: str, about: str, columns: list[Column]) -> Iterator[Write]:
    """In the order's format, or as CSV where it is a part of another format.

    A row is a list of its values, or a run of all its cells.
    """
    suffix, media_type, opener = _KINDS.get(folder.order.format, _KINDS[Format.TABLE])
    document = Document(f"{stem}.{suffix}", media_type, about, tuple(columns))
    spell = spelling(folder, columns)
    with opener(folder.new(document), document.columns) as write:

        def count_and_write(row: list[Any] | Run) -> None:
            document.rows += 1
            write(spell(row) if isinstance(row, list) else row)

        yield count_and_write
