"""Folders for work in progress, which may hold a patient's pictures and must not outlive it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from polypdesk.core.home import Home
from polypdesk.db.tables import random_code


@contextmanager
def workplace(home: Home, work: str) -> Iterator[Path]:
    """A new folder, gone when the block ends, or at the next `sweep` if the process is killed."""
    folder = home.scratch(random_code(work))
    with _holding(folder, wait=True):
        folder.mkdir()
        yield folder


def sweep(home: Home) -> None:
    """Remove the workplaces of processes that have died, and so let go of their locks."""
    for folder in home.scratch("").glob("*/"):
        if folder.with_suffix(".lock").exists():
            with suppress(Timeout), _holding(folder, wait=False):
                pass


@contextmanager
def _holding(folder: Path, *, wait: bool) -> Iterator[None]:
    lock = folder.with_suffix(".lock")
    turn = FileLock(lock, blocking=wait, thread_local=False)
    turn.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        turn.release()
        lock.unlink(missing_ok=True)
