"""The few statements that SQLite and PostgreSQL spell differently, or that need a fast path."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, SQLColumnExpression, any_, func, insert, literal, select, text
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session

from polypdesk.db.tables import Base

_LOCK = text("SELECT pg_advisory_xact_lock(:key)")


def _on_sqlite(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"


def among(
    session: Session, column: SQLColumnExpression[Any], values: Iterable[int] | Iterable[str]
) -> ColumnElement[bool]:
    """`column IN values` as one parameter, so that there can be any number of values."""
    if _on_sqlite(session):
        each = func.json_each(json.dumps(list(values))).table_valued("value")
        return column.in_(select(each.c.value))
    kind = select(column).selected_columns[0].type
    return column == any_(literal(list(values), postgresql.ARRAY(kind)))


def insert_new(session: Session, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that passes over the rows that are already there."""
    dialect_insert = sqlite.insert(table) if _on_sqlite(session) else postgresql.insert(table)
    return dialect_insert.on_conflict_do_nothing()


def insert_many(session: Session, table: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same keys, without making objects of them."""
    if rows:
        session.flush()
        session.connection().execute(insert(table), rows)


def lock(session: Session, key: int) -> None:
    """Hold `key` until the transaction ends. On SQLite a writer already holds everything."""
    if not _on_sqlite(session) and (session.get_transaction(), key) not in session.info:
        session.execute(_LOCK, {"key": key})
        session.info[session.get_transaction(), key] = "held"
