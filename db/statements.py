"""The few statements that SQLite and PostgreSQL spell differently, or that need a fast path."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    FunctionElement,
    Integer,
    Row,
    Select,
    SQLColumnExpression,
    Text,
    any_,
    bindparam,
    cast,
    func,
    insert,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import QueryableAttribute, Session
from sqlalchemy.sql.compiler import SQLCompiler

from polypdesk.db.tables import Base

TAKE_LOCK = text("SELECT pg_advisory_xact_lock(:key)")
# A study's lock is its id. These others are taken before it.
REBUILD_LOCK = -1  # to change the tables themselves
ACCOUNTS_LOCK = -2  # to change users, or to name a study
STORE_LOCK = -3  # to add or remove images, which studies share


def _on_sqlite(session: Session) -> bool:
    return session.get_bind().dialect.name == "sqlite"


def among(
    session: Session, column: SQLColumnExpression[Any], values: Iterable[int] | Iterable[str]
) -> ColumnElement[bool]:
    """`column IN values` as one parameter, so that there can be any number of values."""
    return _among(_on_sqlite(session), column, None, list(values))


def rows_among(
    session: Session,
    statement: Select[*tuple[Any, ...]],
    column: QueryableAttribute[Any],
    values: Iterable[int],
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Run a constant statement `among` these values, without the cost of building it again."""
    narrowed = _narrowed(_on_sqlite(session), statement, column)
    return session.connection().execute(narrowed, {"among": list(values)}).all()


@cache
def _narrowed(
    on_sqlite: bool, statement: Select[*tuple[Any, ...]], column: QueryableAttribute[Any]
) -> Select[*tuple[Any, ...]]:
    return statement.where(_among(on_sqlite, column, "among", []))


def _among(
    on_sqlite: bool, column: SQLColumnExpression[Any], name: str | None, values: list[Any]
) -> ColumnElement[bool]:
    if on_sqlite:
        each = func.json_each(bindparam(name, values, JSON)).table_valued("value")
        return column.in_(select(each.c.value))
    kind = select(column).selected_columns[0].type
    return column == any_(bindparam(name, values, postgresql.ARRAY(kind)))


def unindexed(number: SQLColumnExpression[int]) -> ColumnElement[int]:
    """Keeps SQLite, which takes every study for a small one, from choosing this column's index."""
    return _Unindexed(number)


class _Unindexed(FunctionElement[int]):
    type, inherit_cache = Integer(), True


@compiles(_Unindexed)
def _spell_unindexed(element: _Unindexed, compiler: SQLCompiler, **options: Any) -> str:
    return "+" * (compiler.dialect.name == "sqlite") + compiler.process(element.clauses, **options)


def side_by_side(separator: str, *columns: Any) -> ColumnElement[str]:
    """The columns as one text, which is quicker to fetch than each of them. Null is empty."""
    texts: list[ColumnElement[str]] = [func.coalesce(cast(each, Text), "") for each in columns]
    return reduce(lambda left, right: left.concat(separator).concat(right), texts)


def insert_new(session: Session, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that passes over the rows that are already there."""
    dialect_insert = sqlite.insert(table) if _on_sqlite(session) else postgresql.insert(table)
    return dialect_insert.on_conflict_do_nothing()


def insert_many(session: Session, table: type[Base], rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same keys, without making objects of them.

    Unlike `bulk.insert_rows`, it applies every default and costs a few rows nothing extra.
    """
    if rows:
        session.flush()
        session.connection().execute(insert(table), rows)


def lock(session: Session, key: int) -> None:
    """Hold `key` until the transaction ends. On SQLite a writer already holds everything."""
    if not _on_sqlite(session) and (session.get_transaction(), key) not in session.info:
        session.execute(TAKE_LOCK, {"key": key})
        session.info[session.get_transaction(), key] = "held"


def lock_each(session: Session, keys: Select[int], parameters: Mapping[str, Any]) -> None:
    """As `lock`, in rising order, for the keys that a constant statement finds."""
    if not _on_sqlite(session):
        for key, _ in session.connection().execute(_locking(keys), parameters):
            session.info[session.get_transaction(), key] = "held"


@cache
def _locking(keys: Select[int]) -> Select[int, Any]:
    [key] = keys.distinct().order_by(*keys.selected_columns).subquery().columns
    return select(key, func.pg_advisory_xact_lock(key))
