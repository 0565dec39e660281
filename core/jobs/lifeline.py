"""Child processes that end when their parent does, however it ends."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from polypdesk.core.settings import PREFIX, Settings


def spawn(settings: Settings, module: str, *arguments: str) -> subprocess.Popen[bytes]:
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
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, process_group=0)


def end_with_parent() -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
