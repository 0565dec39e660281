"""Connections and transactions, alike on SQLite and PostgreSQL."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect
from sqlalchemy.exc import DatabaseError, DisconnectionError, OperationalError
from sqlalchemy.orm import Session
from sqlalchemy.pool import ConnectionPoolEntry

from polypdesk.db.statements import REBUILD_LOCK, TAKE_LOCK

SQLITE_WAIT_SECONDS = 120
IDLE_SECONDS = 1


class BrokenReferences(Exception):
    """Rows refer to others that are not there."""


class Database:
    def __init__(self, url: URL) -> None:
        self.sqlite = url.get_backend_name() == "sqlite"
        pool = partial(
            create_engine,
            url,
            # Errors are logged, and parameters can name a patient.
            hide_parameters=True,
            pool_size=10,
            max_overflow=40 if self.sqlite else 20,
            pool_use_lifo=True,
            json_serializer=lambda value: to_json(value).decode(),
            json_deserializer=from_json,
            connect_args={"timeout": SQLITE_WAIT_SECONDS} if self.sqlite else {},
        )
        self.engine = pool()
        # SQLite polls for its write lock with growing sleeps; threads queue faster on our own.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.sqlite else nullcontext()
        if self.sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)
            event.listen(self.engine, "begin", _begin_sqlite)
            self._reader: Engine = self.engine
            self._glancer: Engine = self.engine.execution_options(begin=None)
            self._writer: Engine = self.engine.execution_options(begin="BEGIN IMMEDIATE")
        else:
            # A reading ends in a rollback, at which the driver forgets its prepared statements.
            self._reader = pool(isolation_level="REPEATABLE READ")
            # Switching a shared connection there and back would add half to a lone query.
            self._glancer = pool(
                max_overflow=0, isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True
            )
            self._writer = self.engine
            event.listen(self.engine, "engine_disposed", lambda _: self._reader.dispose())
            event.listen(self.engine, "engine_disposed", lambda _: self._glancer.dispose())
            for engine in self.engine, self._reader, self._glancer:
                event.listen(engine, "connect", _configure_postgresql)
                event.listen(engine, "checkout", _ping_if_idle)

    def glance(self) -> Connection:
        """For a lone query, which is several times quicker with no session or transaction."""
        return self._glancer.connect()

    @contextmanager
    def read(self) -> Iterator[Session]:
        """One consistent view, which commits nothing and holds up nobody."""
        with Session(self._reader) as session:
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        """One transaction, committed if the block ends well. Keep it short, and never nest it."""
        with self._turn, Session(self._writer, expire_on_commit=False) as session, session.begin():
            yield session

    @contextmanager
    def rebuild(self) -> Iterator[Connection]:
        """One transaction that changes tables, in one process at a time.

        SQLite alters a table by copying and dropping it, which would delete every row that the
        table's own rows own. So its references are checked at the end instead.
        """
        with self._turn, self._writer.connect() as connection:
            if self.sqlite:
                connection.detach()  # it is closed afterwards, and the setting goes with it
                connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
            with connection.begin():
                if not self.sqlite:
                    connection.execute(TAKE_LOCK, {"key": REBUILD_LOCK})
                yield connection
                if self.sqlite and _dangling(connection):
                    raise BrokenReferences

    def faults(self) -> list[str]:
        """What SQLite finds wrong with its file. PostgreSQL's are its own server's business."""
        if not self.sqlite:
            return []
        try:
            with self._reader.connect() as connection:
                said = connection.exec_driver_sql("PRAGMA integrity_check(10)").scalars()
                return [line for line in said if line != "ok"] + _dangling(connection)
        except DatabaseError as error:
            return [str(error.orig)]

    def forget_deleted(self, *, spared: Collection[str] = ()) -> None:
        """Take deleted rows out of the database's files. SQLite has overwritten all but its log.

        PostgreSQL rewrites each table that is not `spared`, and locks it meanwhile.
        """
        if self.sqlite:
            with self._turn, closing(self.engine.raw_connection()) as connection:
                connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")
            return
        with self.glance() as connection:
            connection.detach()  # it is closed afterwards, and the setting goes with it
            # Everyone else queues behind a wait, so a table that a long export holds is skipped.
            connection.exec_driver_sql("SET lock_timeout = '1s'")
            quoted = connection.dialect.identifier_preparer.quote
            # The planner's statistics keep samples of the rows.
            tables = [name for name in inspect(connection).get_table_names() if name not in spared]
            for table in (*tables, "pg_statistic"):
                with suppress(OperationalError):
                    connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {quoted(table)}")


def _dangling(connection: Connection) -> list[str]:
    rows = connection.exec_driver_sql("PRAGMA foreign_key_check")
    return sorted({f"Rows of {row[0]} refer to {row[2]} that are missing." for row in rows})


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # the driver would begin transactions late; we begin them
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError:
        # Another process is doing the same to a new file. This statement alone does not wait.
        connection.executescript("BEGIN IMMEDIATE; COMMIT; PRAGMA journal_mode = WAL")
    connection.executescript(
        """
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
        PRAGMA secure_delete = ON;
        PRAGMA temp_store = MEMORY;
        PRAGMA mmap_size = 1073741824;
        """
    )


def _begin_sqlite(connection: Connection) -> None:
    if begin := connection.get_execution_options().get("begin", "BEGIN"):
        connection.exec_driver_sql(begin)


def _configure_postgresql(connection: Any, _: object) -> None:
    connection.execute("SET jit = off")  # compiling our queries takes longer than running them
    connection.commit()


def _ping_if_idle(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """As pool_pre_ping, which would add a round trip to every query of a busy server."""
    last, entry.info["used"] = entry.info.get("used"), time.monotonic()
    if last and time.monotonic() - last > IDLE_SECONDS:
        try:
            connection.execute("")
            connection.commit()
        except connection.Error as error:
            raise DisconnectionError from error
