"""Inserting hundreds of thousands of rows, several times faster than through dictionaries."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import cache
from itertools import chain, islice
from typing import Any

from pydantic_core import to_json
from sqlalchemy import JSON, Column, Connection, Dialect, inspect
from sqlalchemy.orm import Session

from polypdesk.db.tables import Base

ROWS_A_STATEMENT = 200


def random_codes(prefix: str, count: int) -> list[str]:
    """As `random_code`, with one call to the system for all of them."""
    digits = secrets.token_hex(8 * count)
    return [f"{prefix}_{digits[start : start + 16]}" for start in range(0, len(digits), 16)]


def insert_rows(
    session: Session,
    table: type[Base],
    names: Sequence[str],
    rows: Sequence[Sequence[Any]],
    **constants: Any,
) -> None:
    """Insert tuples in their order. A default that is a function is not applied: pass its value."""
    if not rows:
        return
    session.flush()
    connection = session.connection()
    dialect, known = connection.dialect, inspect(table).columns
    fixed = {c.name: c.default.arg for c in known if c.default is not None and c.default.is_scalar}  # type: ignore[attr-defined]
    given = dict(zip(names, zip(*rows, strict=True), strict=True))
    # A column that is left out is null, and the driver is slow to find that out for each row.
    columns = {
        name: _bound(known[name], dialect, values)
        for name, values in given.items()
        if any(value is not None for value in values)
    }
    for name, value in (fixed | constants).items():
        if name not in given:
            columns[name] = [*_bound(known[name], dialect, [value])] * len(rows)
    send_rows(connection, table.__tablename__, list(columns), zip(*columns.values(), strict=True))


def send_rows(
    connection: Connection, table: str, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert values that are already as the driver wants them. Errors are the driver's own."""
    dialect = connection.dialect
    quote = dialect.identifier_preparer.quote
    target = f"{quote(table)} ({', '.join(map(quote, names))})"
    with closing(connection.connection.cursor()) as cursor:
        if dialect.name == "sqlite":
            # With the default of 2 MB, the indexes' pages are written out again and again.
            cursor.execute("PRAGMA cache_size = -131072")
            marks, left = f"({', '.join('?' * len(names))})", iter(rows)
            while some := list(islice(left, ROWS_A_STATEMENT)):
                values = ", ".join([marks] * len(some))
                cursor.execute(f"INSERT INTO {target} VALUES {values}", [*chain(*some)])
            return
        with cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def _bound(column: Column[Any], dialect: Dialect, values: Sequence[Any]) -> Sequence[Any]:
    """The values as the driver wants them, converting each distinct one once."""
    if isinstance(column.type, JSON):
        empty: dict[type, str] = {list: "[]", dict: "{}"}
        return [to_json(value).decode() if value else empty[type(value)] for value in values]
    convert: Callable[[Any], Any] | None = column.type.dialect_impl(dialect).bind_processor(dialect)
    return list(map(cache(convert), values)) if convert else values
