"""Time and peak memory: of a command from its start to its end, and of a running server."""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil

from benchmarks.figures import Figure
from polypdesk.core.settings import Settings
from tests.harness.server import POLYPDESK, environment

# A small parent, since a child's peak memory starts at its parent's.
PARENT = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0
    printed: str = ""

    def json(self) -> Any:
        return json.loads(self.printed)

    def figure(self, job: str, target: float | None = None, **more: Any) -> Figure:
        return Figure(job, self.seconds, "s", target, self.megabytes, **more)


def command(settings: Settings, *arguments: object) -> Cost:
    line = [sys.executable, "-c", PARENT, POLYPDESK, *map(str, arguments)]
    output = subprocess.check_output(line, env=environment(settings), text=True)
    printed, _, last = output.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split())
    return Cost(seconds, peak / 1e6, printed)


def resident(process: psutil.Process) -> float:
    return process.memory_info().rss / 1e6


@contextmanager
def watching(pid: int, size: Callable[[psutil.Process], float] = resident) -> Iterator[Cost]:
    """The block's time, and the most memory that the process was seen to hold during it."""
    process, stop = psutil.Process(pid), threading.Event()
    cost = Cost(megabytes=size(process))

    def sample() -> None:
        while not stop.wait(0.1):
            with suppress(psutil.NoSuchProcess):
                cost.megabytes = max(cost.megabytes, size(process))

    threading.Thread(target=sample, daemon=True).start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        stop.set()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
