"""Child processes that end when their parent does, however it ends."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from polypdesk.core.settings import PREFIX, Settings

RESTART_SECONDS = 1

log = logging.getLogger(__name__)


def spawn(
    settings: Settings, module: str, *arguments: str, stdout: int | None = None
) -> subprocess.Popen[bytes]:
    """Run a module on the same data. Its standard input is a pipe that closes when we die."""
    url = settings.database_url
    environment = os.environ | {
        f"{PREFIX}HOME": str(Path(settings.home).expanduser().resolve()),
        f"{PREFIX}DATABASE_URL": url.get_secret_value() if url else "",
        f"{PREFIX}IMPORT_ROOTS": os.pathsep.join(map(str, settings.import_roots)),
        # glibc would keep a heap for each decoding thread, and give little of it back.
        "MALLOC_ARENA_MAX": "2",
    }
    # -P keeps the working folder off the path. A new group keeps Ctrl+C for the parent; a new
    # session would too, but Linux weighs `nice` only within one.
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=stdout, env=environment, process_group=0
    )


@contextmanager
def beside_a_worker(settings: Settings, queues: list[str]) -> Iterator[None]:
    """Keep a worker running. Leaving waits until it and its jobs have ended."""
    leaving = threading.Event()
    worker: subprocess.Popen[bytes] | None = None

    def keep() -> None:
        nonlocal worker
        while not leaving.is_set():
            worker = spawn(settings, "polypdesk.core.jobs.worker", *queues, stdout=subprocess.PIPE)
            with worker:
                if leaving.is_set():
                    worker.kill()
                # Its jobs inherit this pipe, so it closes only with the last of them.
                assert worker.stdout
                worker.stdout.read()
            if not leaving.wait(RESTART_SECONDS):
                log.warning("The worker stopped, with status %d. Starting another.", worker.wait())

    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        leaving.set()
        if worker:
            worker.kill()
        keeper.join()


def end_with_parent() -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
