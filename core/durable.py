"""Writes that survive a power cut, made before the rows that rely on them are committed."""

import errno
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from polypdesk.core.errors import Refused

FULL_DISK = "The disk of the data folder is full. Make room, and try again."


def write_durably(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def write_ahead(path: Path, data: bytes) -> None:
    """Write, and set the disk to work, so that a later `sync` has little to wait for."""
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        if sys.platform == "linux":
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def sync(paths: Iterable[Path]) -> None:
    """Make these files' contents, or the renames into these folders, last."""
    for path in paths:
        if os.name != "posix" and path.is_dir():
            continue
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def disk_is_full(error: BaseException) -> bool:
    """As the system, SQLite or PostgreSQL says it."""
    error = getattr(error, "orig", error)
    return (
        getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")
        or getattr(error, "sqlstate", None) == "53100"
    )


@contextmanager
def refusing_a_full_disk() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not disk_is_full(error):
            raise
        raise Refused(FULL_DISK) from None
