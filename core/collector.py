"""Keeping the garbage collector out of bulk work."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_USUAL = gc.get_threshold()[0]


def collect_seldom() -> None:
    """Call as a process starts. Searching for cycles would take a fifth of its start and end."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)


def collect_as_usual() -> None:
    """Call once a server has started. What is loaded by now stays, and is not searched again."""
    gc.freeze()
    gc.set_threshold(_USUAL)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching millions of them for some doubles the time."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
