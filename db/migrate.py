"""Bringing a database up to this version's tables."""

from collections.abc import Callable
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from polypdesk.db.engine import Database

MIGRATIONS = Path(__file__).with_name("migrations")
VERSION_TABLE = "alembic_version"


class NewerDatabase(Exception):
    """The database was written by a later version of Polypdesk."""


def revisions() -> list[str]:
    """Read from the file names, because importing Alembic would slow down every command."""
    return sorted(path.name.split("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(database: Database, *, back_up: Callable[[], object]) -> None:
    """`back_up` is called before existing tables are changed, by the one process that does it."""
    with database.read() as session:
        if not _behind(revision_of(session.connection())):
            return
    with database.rebuild() as connection:
        current = revision_of(connection)
        if _behind(current):
            if current:
                back_up()
            upgrade(connection, revisions()[-1])


def upgrade(connection: Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def revision_of(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _behind(revision: str | None) -> bool:
    if revision is not None and revision not in revisions():
        raise NewerDatabase
    return revision != revisions()[-1]
