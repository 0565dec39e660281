"""A table's rows as lines of JSON, alike from SQLite and PostgreSQL.

Tables are taken as the database describes them, not as the code does, so this also serves a
database that has yet to be migrated.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

from pydantic import ConfigDict, StringConstraints, TypeAdapter
from pydantic_core import to_json
from sqlalchemy import JSON, Column, Connection, MetaData, Table, Text, cast, func, select, text

from polypdesk.db.bulk import send_rows
from polypdesk.db.migrate import VERSION_TABLE

BATCH = 1000
# Columns whose values become the names of files.
FILE_NAMES = ("code", "sha256", "format")

_Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]*$")]


def stored_tables(connection: Connection) -> list[Table]:
    """Each comes after those that it refers to."""
    metadata = MetaData()
    metadata.reflect(connection)
    return [table for table in metadata.sorted_tables if table.name != VERSION_TABLE]


def dump(connection: Connection, table: Table) -> Iterator[bytes]:
    """Batches of lines. JSON stays the text that it is, which keeps NULL apart from null."""
    columns = [cast(each, Text) if isinstance(each.type, JSON) else each for each in table.columns]
    rows = connection.execute(select(*columns).execution_options(yield_per=BATCH))
    for batch in rows.partitions():
        yield b"".join([to_json(tuple(row), bytes_mode="base64") + b"\n" for row in batch])


def load(
    connection: Connection, table: Table, names: Sequence[str], lines: Iterable[bytes]
) -> None:
    """Raises ValueError for a line that does not fit the table."""
    dialect, columns = connection.dialect, [table.columns[name] for name in names]
    kinds: Any = tuple.__class_getitem__(tuple(map(_kind, columns)))
    shape: TypeAdapter[Any] = TypeAdapter(kinds, config=ConfigDict(val_json_bytes="base64"))
    converters = [
        (place, convert)
        for place, column in enumerate(columns)
        if not isinstance(column.type, JSON)
        and (convert := column.type.dialect_impl(dialect).bind_processor(dialect))
    ]

    def bound(line: bytes) -> list[Any]:
        row = list(shape.validate_json(line))
        for place, convert in converters:
            row[place] = convert(row[place])
        return row

    send_rows(connection, table.name, names, map(bound, lines))


def last_id(connection: Connection, table: Table) -> int:
    """The highest id ever given out, which may be that of a row since erased."""
    column = table.autoincrement_column
    if column is None:
        return 0
    if connection.dialect.name == "sqlite":
        given = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
    else:
        given = text("SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column))")
    last = connection.scalar(given, {"table": table.name, "column": column.name})
    return max(last or 0, connection.scalar(select(func.max(column))) or 0)


def resume_ids(connection: Connection, table: Table, after: int) -> None:
    column = table.autoincrement_column
    if column is None or not (after := max(after, last_id(connection, table))):
        return
    values = {"table": table.name, "column": column.name, "last": after}
    if connection.dialect.name != "sqlite":
        statement = "SELECT setval(pg_get_serial_sequence(:table, :column), :last)"
    else:
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :table"), values)
        statement = (
            "INSERT INTO sqlite_sequence SELECT name, :last FROM sqlite_master "
            "WHERE name = :table AND sql LIKE '%AUTOINCREMENT%'"
        )
    connection.execute(text(statement), values)


def _kind(column: Column[Any]) -> Any:
    kind: Any = str if isinstance(column.type, JSON) else column.type.python_type
    kind = _Name if column.name in FILE_NAMES and kind is str else kind
    return kind | None if column.nullable else kind
