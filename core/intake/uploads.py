"""Files sent from a browser, kept until they are imported. No user's name becomes a path here."""

import hashlib
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from polypdesk.core.accounts.roles import require
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.files import Incoming, opener, tidy
from polypdesk.db.tables import User, random_code
from polypdesk.db.terms import Role

KEEP_SECONDS = 24 * 3600
# Uploads leave this much of the disk free, so that reads can always be saved.
RESERVE_BYTES = 2**29


def begin(home: Home, admin: User) -> str:
    require(admin, Role.ADMIN)
    code = random_code("upload")
    home.upload(code).mkdir(parents=True)
    return code


def folder(home: Home, admin: User, code: str) -> Path:
    require(admin, Role.ADMIN)
    if not re.fullmatch(r"upload_[0-9a-f]+", code) or not home.upload(code).is_dir():
        raise NotFound("The uploaded files are gone. Upload them again.")
    return home.upload(code)


def check_room(place: Path, size: int) -> None:
    if size + RESERVE_BYTES > shutil.disk_usage(place).free:
        raise Refused("The server's disk has no room for this file.")


@contextmanager
def receiving(home: Home, admin: User, code: str, name: str, size: int) -> Iterator[IO[bytes]]:
    """A file to write to. It joins the upload only if the block ends well."""
    place, name = folder(home, admin, code), tidy(name)
    if not name:
        raise Refused("The file has no name.")
    check_room(place, size)
    # Two different files may have one name, so each gets a place of its own.
    part = place / f"{time.time_ns()}-{random_code('part')}.part"
    try:
        with refusing_a_full_disk(), part.open("wb") as file:
            yield file
        part.with_suffix(".name").write_text(name, "utf-8")
        part.rename(part.with_suffix(".file"))
    finally:
        part.unlink(missing_ok=True)


def listing(home: Home, admin: User, code: str) -> list[tuple[str, Path]]:
    """Each file's name as it was sent, and where it lies."""
    paths = folder(home, admin, code).glob("*.file")
    return sorted((path.with_suffix(".name").read_text("utf-8"), path) for path in paths)


def files(home: Home, admin: User, code: str) -> Iterator[Incoming]:
    """An uploaded folder counts as the same folder would on the command line."""
    for name, path in listing(home, admin, code):
        origin, _, inner = name.partition("/") if "/" in name else ("", "", name)
        yield Incoming(inner, origin, opener(path), path.stat().st_size, own=path)


def set_aside(home: Home, admin: User, code: str, file: Incoming, *, limit: int) -> Path:
    """A copy of a table that lies in a zip or on the server, for readers that need a path."""
    path = folder(home, admin, code) / f"{hashlib.sha256(file.source.encode()).hexdigest()}.table"
    with file.open() as stream:
        path.write_bytes(stream.read(limit + 1))
    return path


def withdraw(home: Home, admin: User, code: str) -> None:
    """Remove files that the admin no longer wants to import."""
    with suppress(NotFound):
        shutil.rmtree(folder(home, admin, code), ignore_errors=True)


def discard(home: Home, code: str) -> None:
    shutil.rmtree(home.upload(code), ignore_errors=True)


def discard_stale(home: Home, *, keep: set[str]) -> None:
    """Uploads that nobody imported, and what killed work left behind, still hold patient data."""
    for path in [*home.upload("").glob("*"), *home.scratch("").glob("*")]:
        with suppress(FileNotFoundError):  # an import has just ended
            if path.name not in keep and time.time() - path.stat().st_mtime > KEEP_SECONDS:
                shutil.rmtree(path, ignore_errors=True)
