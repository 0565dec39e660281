"""Restoring a backup into an empty home, on either database. It is done wholly or not at all."""

import errno
import io
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import msgspec
from sqlalchemy import Connection, delete, inspect, select, text
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.durable import disk_is_full
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home, locate_home, refusing_a_bad_database
from polypdesk.core.jobs import ledger
from polypdesk.core.operations import copies
from polypdesk.core.operations.archive import FORMAT, MANIFEST, PIECE, Manifest, rows_member
from polypdesk.core.operations.holdings import FOLDERS, PART
from polypdesk.core.report import Watch
from polypdesk.core.settings import Settings
from polypdesk.core.suggestions import background
from polypdesk.db import dump
from polypdesk.db.engine import BrokenReferences
from polypdesk.db.migrate import VERSION_TABLE, revision_of, revisions, upgrade
from polypdesk.db.tables import Job, Link, SignIn, Study, User, Worker, random_code

LONGEST_ROW = 2**27
LARGEST_MANIFEST = 2**22
DAMAGED = "The backup is damaged, or was not written by Polypdesk: {}. Nothing was restored."

_FILE = re.compile(
    rf"({'|'.join(FOLDERS)})({PART}){{2,6}}|{copies.FOLDER}/backup_\w{{16}}\.json", re.ASCII
)


def restore(settings: Settings, source: Path, watch: Watch) -> Manifest:
    try:
        file = source.open("rb")
    except OSError as error:
        raise Refused(f"Cannot read {source}: {error.strerror}.") from None
    with file, _refusing_damage(), ZipFile(file) as archive:
        manifest = _manifest(archive)
        files = _files(archive, manifest, source.stat().st_size)
        with _undone_on_failure(settings) as (home, undo):
            staging = home.scratch(random_code("restore"))
            undo.callback(shutil.rmtree, staging, ignore_errors=True)
            with refusing_a_bad_database(), home.db.read() as session:
                _require_empty(session.connection(), home, manifest)
            if sum(each.file_size for each in archive.filelist) > shutil.disk_usage(home.path).free:
                raise Refused("The disk of the data folder has no room for this backup.")
            _unpack(archive, files, staging, watch)
            with home.db.rebuild() as connection:
                _require_empty(connection, home, manifest)
                _load(archive, manifest, connection, watch)
                _move_in(staging, home, undo)
                last_ids = {name: rows.last_id for name, rows in manifest.tables.items()}
                copy = copies.Copy(
                    random_code("backup"), str(source.absolute()), manifest.made_at, last_ids
                )
                undo.callback(copies.note_path(home, copy).unlink, missing_ok=True)
                copies.note(home, copy)
                os.sync()  # one call, where syncing each of 100,000 frames would take minutes
        shutil.rmtree(staging, ignore_errors=True)
    return manifest


@contextmanager
def _refusing_damage() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, EOFError, zlib.error, KeyError, NotImplementedError, RuntimeError):
        raise Refused(DAMAGED.format("it is cut short, altered, or lacks a part")) from None
    except (ValueError, OverflowError, msgspec.DecodeError, BrokenReferences):
        raise Refused(DAMAGED.format("what it holds does not fit together")) from None
    except OSError as error:
        if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EINVAL):
            raise Refused(DAMAGED.format("its list of files is wrong")) from None
        raise Refused(f"Nothing was restored: {error.strerror}.") from None


def _manifest(archive: ZipFile) -> Manifest:
    if any(each.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for each in archive.filelist):
        raise Refused(DAMAGED.format("it is packed in another way"))
    with archive.open(MANIFEST) as member:
        said = msgspec.json.decode(member.read(LARGEST_MANIFEST), type=dict)
    if said["format"] != FORMAT or said["revision"] not in revisions():
        raise Refused("A newer Polypdesk wrote this backup. Upgrade to restore it.")
    return msgspec.convert(said, Manifest)


def _files(archive: ZipFile, manifest: Manifest, size: int) -> list[ZipInfo]:
    others = {MANIFEST, *map(rows_member, manifest.tables)}
    files = [each for each in archive.filelist if each.filename not in others]
    if not all(_FILE.fullmatch(each.filename) for each in files):
        raise Refused(DAMAGED.format("it holds a file that does not belong in a data folder"))
    if len(files) != (manifest.files or 0) or sum(each.file_size for each in files) > size:
        raise Refused(DAMAGED.format("its list of files is wrong"))
    return files


@contextmanager
def _undone_on_failure(settings: Settings) -> Iterator[tuple[Home, ExitStack]]:
    path = settings.home.expanduser().resolve()
    with ExitStack() as undo:
        if not path.exists():
            undo.callback(shutil.rmtree, path, ignore_errors=True)
        home = locate_home(settings)
        for name in {"scratch", copies.FOLDER, *FOLDERS} - {each.name for each in path.iterdir()}:
            undo.callback(_remove_if_empty, path / name)
        database = Path(home.db.engine.url.database or "")
        if home.db.sqlite and not database.exists():
            undo.callback(database.unlink, missing_ok=True)
        try:
            yield home, undo
        finally:
            home.db.engine.dispose()
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _require_empty(connection: Connection, home: Home, manifest: Manifest) -> None:
    """A home that was merely started counts as empty."""
    if revision_of(connection):
        if any(connection.scalar(select(table.id).limit(1)) for table in (User, Study)):
            raise Refused(
                "The database is in use: it has users or studies. Restore into a new one."
            )
    elif set(inspect(connection).get_table_names()) - {VERSION_TABLE}:
        raise Refused("The database holds another program's tables. Restore into a new one.")
    held = (path for name in FOLDERS for path in (home.path / name).glob("*"))
    if manifest.files is not None and any(held):
        raise Refused(f"{home.path} already holds frames or models. Restore into a new folder.")


def _unpack(archive: ZipFile, files: list[ZipInfo], staging: Path, watch: Watch) -> None:
    """Reading a member to its end verifies its checksum."""
    for folder in {(staging / each.filename).parent for each in files}:
        folder.mkdir(parents=True, exist_ok=True)
    for number, entry in enumerate(files):
        watch.step(0.7 * number / len(files), "Restoring frames, videos and models")
        with archive.open(entry) as member, (staging / entry.filename).open("xb") as file:
            shutil.copyfileobj(member, file, PIECE)
    for path in (staging / copies.FOLDER).glob("*"):
        msgspec.json.decode(path.read_bytes(), type=copies.Copy)


def _load(archive: ZipFile, manifest: Manifest, connection: Connection, watch: Watch) -> None:
    """Build the tables as they were, fill them, and migrate them like any older database."""
    for table in reversed(dump.stored_tables(connection)):
        table.drop(connection)
    connection.execute(text(f"DROP TABLE IF EXISTS {VERSION_TABLE}"))
    upgrade(connection, manifest.revision)
    tables = dump.stored_tables(connection)
    said = {name: sorted(rows.columns) for name, rows in manifest.tables.items()}
    if said != {table.name: sorted(table.columns.keys()) for table in tables}:
        raise Refused(DAMAGED.format("its tables are not those of its version"))
    for number, table in enumerate(tables):
        watch.step(0.7 + 0.3 * number / len(tables), "Restoring the database")
        rows = manifest.tables[table.name]
        with io.BufferedReader(archive.open(rows_member(table.name)), PIECE) as member:  # type: ignore[type-var]
            try:
                lines = iter(partial(member.readline, LONGEST_ROW), b"")
                dump.load(connection, table, rows.columns, lines)
                dump.resume_ids(connection, table, rows.last_id)
            except (DBAPIError, connection.dialect.loaded_dbapi.Error) as error:
                if disk_is_full(error):
                    raise Refused("The database's disk has no room for this backup.") from None
                cause = f"the database refused its {table.name} ({type(error).__name__})"
                raise Refused(DAMAGED.format(cause)) from None
    upgrade(connection, revisions()[-1])
    with Session(connection) as session:
        # These may have been revoked since the backup.
        for passing in SignIn, Link, Worker:
            session.execute(delete(passing))
        for job in session.scalars(select(Job).where(Job.state.in_(ledger.OPEN))).all():
            ledger.fail(session, job.id, job.attempt, "It had not ended when the backup was made.")
        for study in session.scalars(select(Study)).all():
            background.ask(session, study)
        audit.record(session, OPERATOR, "backup.restored")
        session.flush()
    if connection.dialect.name != "sqlite":
        connection.execute(text("ANALYZE"))


def _move_in(staging: Path, home: Home, undo: ExitStack) -> None:
    for path in list(staging.glob("*/*")):
        target = home.path / path.relative_to(staging)
        if not target.exists():  # only the note of a backup can be there already
            target.parent.mkdir(exist_ok=True)
            path.rename(target)
            undo.callback(target.rename, path)
