"""One installation's data: its settings, database and files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError

from polypdesk.core.errors import Refused
from polypdesk.core.settings import Settings
from polypdesk.db.engine import Database
from polypdesk.db.migrate import NewerDatabase, migrate


@dataclass(frozen=True)
class Home:
    settings: Settings
    path: Path
    db: Database

    def image(self, sha256: str, format: str) -> Path:
        return self.path / f"images/{sha256[:2]}/{sha256}.{format}"

    def clip(self, code: str) -> Path:
        """The folder of a source video and all that is derived from it."""
        return self.path / "clips" / code

    def upload(self, code: str) -> Path:
        return self.path / "uploads" / code

    def scratch(self, code: str) -> Path:
        """Work in progress. It is on the same disk as the images, so files can be moved in."""
        return self.path / "scratch" / code


def open_home(settings: Settings) -> Home:
    """Create the data folder if need be, and migrate the database."""
    home = locate_home(settings)

    def back_up() -> None:
        from polypdesk.core.operations.backup import before_migration

        before_migration(home)

    with refusing_a_bad_database():
        migrate(home.db, back_up=back_up)
    return home


def locate_home(settings: Settings) -> Home:
    """Create the data folder if need be. The database is not touched."""
    path = settings.home.expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"Cannot use {path} as POLYPDESK_HOME: {error.strerror}.") from None
    return Home(settings, path, Database(_database_url(settings, path)))


@contextmanager
def refusing_a_bad_database() -> Iterator[None]:
    try:
        yield
    except NewerDatabase:
        raise Refused("A newer Polypdesk wrote this database. Upgrade to open it.") from None
    except DatabaseError as error:
        raise Refused(f"Cannot open the database: {str(error.orig).splitlines()[0]}") from None


def _database_url(settings: Settings, path: Path) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(path / "polypdesk.sqlite"))
    expected = "POLYPDESK_DATABASE_URL must look like postgresql://user:password@host/name."
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (ArgumentError, ValueError):
        raise Refused(expected) from None
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise Refused(expected)
    return url.set(drivername="postgresql+psycopg")
