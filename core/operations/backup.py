"""Writing a backup while people work."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from sqlalchemy import Connection

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.durable import sync
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.operations import copies
from polypdesk.core.operations.archive import FORMAT, MANIFEST, PIECE, Manifest, Rows, rows_member
from polypdesk.core.operations.holdings import holdings
from polypdesk.core.report import Watch
from polypdesk.db import dump
from polypdesk.db.migrate import revision_of
from polypdesk.db.statements import STORE_LOCK, lock
from polypdesk.db.tables import User, now, random_code
from polypdesk.db.terms import Role

TRIES = 3


@dataclass(frozen=True)
class Written:
    """`unreadable` are files that rows name and that the data folder itself has lost."""

    files: int
    size: int
    unreadable: list[Path]


class _Overtaken(Exception):
    """Something in the rows that were copied has since been erased."""


def back_up(home: Home, admin: User, target: Path, watch: Watch) -> Written:
    """The rows as of one moment, then their files, which never change but can be erased."""
    require(admin, Role.ADMIN)
    for _ in range(TRIES):
        try:
            return _attempt(home, admin, target, watch)
        except _Overtaken:
            continue
    raise Refused("Patients or models were being removed throughout the backup. Run it again.")


def before_migration(home: Home) -> None:
    """The database alone: a migration changes no file."""
    folder = home.path / copies.FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    target = folder / f"before-upgrade-{now():%Y%m%d-%H%M%S-%f}.zip"
    with _writing(home, target) as (archive, copy), home.db.read() as session:
        manifest = _write_rows(archive, session.connection(), home, copy, Watch())
        archive.writestr(MANIFEST, msgspec.json.encode(manifest))


def _attempt(home: Home, admin: User, target: Path, watch: Watch) -> Written:
    with _writing(home, target) as (archive, copy):
        # Ended before the files are copied: while it lasts, SQLite cannot empty its log.
        with home.db.read() as session:
            manifest = _write_rows(archive, session.connection(), home, copy, watch)
            held = holdings(session, home)
        files = [*held.files(), *copies.notes(home)]
        unreadable = _write_files(archive, home, files, watch)
        manifest.files = len(files) - len(unreadable)
        archive.writestr(MANIFEST, msgspec.json.encode(manifest))
        with home.db.write() as session:
            lock(session, STORE_LOCK)  # an erasure removes its files before it commits
        with home.db.read() as session:
            if held.places() - holdings(session, home).places():
                raise _Overtaken
    with home.db.write() as session:
        audit.record(session, admin, "backup.made", files=manifest.files)
    return Written(manifest.files, target.stat().st_size, unreadable)


@contextmanager
def _writing(home: Home, target: Path) -> Iterator[tuple[ZipFile, copies.Copy]]:
    """An archive that takes its name only once it is whole and on the disk."""
    copy = copies.Copy(random_code("backup"), str(target.absolute()), now(), {})
    try:
        if target.is_dir() or (target.exists() and (target.stat().st_size or not target.is_file())):
            raise Refused(f"{target} already exists. Give the backup a new file name.")
        descriptor = os.open(copy.part, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise Refused(f"Cannot write {target}: {error.strerror}.") from None
    try:
        with os.fdopen(descriptor, "wb", buffering=PIECE) as file:
            with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive, copy
            file.flush()
            os.fsync(descriptor)
        copy.part.replace(target)
    except BaseException as error:
        copy.part.unlink(missing_ok=True)
        copies.note_path(home, copy).unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise Refused(f"Cannot write {error.filename or target}: {error.strerror}.") from None
        raise
    sync([target.absolute().parent])


def _write_rows(
    archive: ZipFile, connection: Connection, home: Home, copy: copies.Copy, watch: Watch
) -> Manifest:
    tables = dump.stored_tables(connection)
    copy.last_ids = {str(table.name): dump.last_id(connection, table) for table in tables}
    copies.note(home, copy)
    for number, table in enumerate(tables):
        watch.step(0.2 * number / len(tables), "Copying the database")
        with archive.open(rows_member(table.name), "w", force_zip64=True) as member:
            member.writelines(dump.dump(connection, table))
    rows = {
        name: Rows(list(map(str, table.columns.keys())), last)
        for table, (name, last) in zip(tables, copy.last_ids.items(), strict=True)
    }
    revision = revision_of(connection) or ""
    return Manifest(FORMAT, version("polypdesk"), revision, copy.code, copy.made_at, rows, None)


def _write_files(archive: ZipFile, home: Home, files: Sequence[Path], watch: Watch) -> list[Path]:
    """They are stored as they are, being compressed already. Returns those that would not open."""
    unreadable = []
    for number, path in enumerate(files):
        watch.step(0.2 + 0.8 * number / len(files), "Copying frames, videos and models")
        try:
            source = path.open("rb", buffering=0)
        except OSError:
            unreadable.append(path)
            continue
        entry = ZipInfo(path.relative_to(home.path).as_posix())
        entry.file_size = os.fstat(source.fileno()).st_size
        entry.external_attr = (stat.S_IFREG | 0o600) << 16
        with source, archive.open(entry, "w") as member:
            shutil.copyfileobj(source, member, PIECE)
    return unreadable
