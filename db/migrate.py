"""Bringing a database up to this version's tables."""

from pathlib import Path

from sqlalchemy import inspect, text
from sqlalchemy.orm import Session

from polypdesk.db.engine import Database
from polypdesk.db.statements import lock

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = -1


class NewerDatabase(Exception):
    """The database was written by a later version of Polypdesk."""


def revisions() -> list[str]:
    """Read from the file names, because importing Alembic would slow down every command."""
    return sorted(path.name.split("_")[0] for path in MIGRATIONS.glob("versions/[0-9]*.py"))


def migrate(database: Database) -> None:
    with database.read() as session:
        current = _revision(session)
    if current == revisions()[-1]:
        return
    if current is not None and current not in revisions():
        raise NewerDatabase
    from alembic import command
    from alembic.config import Config

    with database.write() as session:
        lock(session, MIGRATION_LOCK)
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", "polypdesk.db:migrations")
        command.upgrade(config, "head")


def _revision(session: Session) -> str | None:
    if not inspect(session.connection()).has_table("alembic_version"):
        return None
    revision: str | None = session.scalar(text("SELECT version_num FROM alembic_version"))
    return revision
