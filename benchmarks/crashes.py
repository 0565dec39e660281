"""Readers and imports at work while the server and the worker are killed, or the disk fills up."""

import argparse
import random
import secrets
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
from sqlalchemy import func, select

from benchmarks.filling import DATABASES, empty_clinic
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.durable import FULL_DISK
from polypdesk.core.home import open_home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Case, Job, Read, now
from polypdesk.db.terms import JobState, Role
from tests.harness.clinic import Clinic, jpeg
from tests.harness.server import POLYPDESK, Server, environment, polypdesk, until
from tests.jobs.test_worker import PATIENCE, ended, order

READERS = 4
CASES = 20
FILES_A_JOB = 12
PAUSE_SECONDS = 0.05
# A mount namespace of one's own, in which a disk can be made without being root.
PRIVATELY = ["unshare", "--map-root-user", "--mount"]


class Outcome(NamedTuple):
    acknowledged: int
    lost: int
    doubled: int
    cases_missing: int
    check: str

    def __str__(self) -> str:
        return (
            f"{self.acknowledged:,} reads acknowledged, {self.lost} lost, {self.doubled} stored "
            f"twice; {self.cases_missing} imported cases missing; check {self.check} "
            "(target: none lost, check passes)"
        )


class Ward:
    """A server, a worker, and readers who send each read until it is acknowledged."""

    def __init__(self, clinic: Clinic) -> None:
        self.clinic, self.settings = clinic, clinic.home.settings
        self.study = clinic.study(experts=READERS, novices=0, repeat_share=0)
        clinic.cases(self.study, CASES)
        clinic.user("admin", role=Role.ADMIN)
        self.names = [clinic.user(f"reader {n}", self.study).name for n in range(READERS)]
        self.server = Server(self.settings, "--no-worker")
        self.acknowledged: list[str] = []
        self.statuses: Counter[int] = Counter()
        self.jobs: list[Job] = []
        self._stop = threading.Event()

    @contextmanager
    def at_work(self) -> Iterator[None]:
        self.start_worker()
        try:
            with self.server, ThreadPoolExecutor(READERS) as pool:
                readers = pool.map(self._read, [self.server.client(name) for name in self.names])
                try:
                    yield
                    self.more_reads()
                    self._finish_imports()
                finally:
                    self._stop.set()
                list(readers)
        finally:
            self.kill_worker()

    def start_worker(self) -> None:
        with self.server.log.open("a") as log:
            command = [POLYPDESK, "worker", "--queue", Kind.FRAMES.queue]
            self.worker = subprocess.Popen(command, env=environment(self.settings), stderr=log)

    def kill_worker(self) -> None:
        self.worker.kill()
        self.worker.wait()

    def order_import(self) -> None:
        first = CASES + FILES_A_JOB * len(self.jobs)
        files = {f"{n}.jpg": jpeg(n) for n in range(first, first + FILES_A_JOB)}
        self.jobs.append(order(self.clinic, self.study, files))

    def keep_importing(self, since: datetime) -> bool:
        """Whether a job has started since then. One is ordered if none is open."""
        jobs = self.clinic.all(select(Job))
        if not any(job.state in ledger.OPEN for job in jobs):
            self.order_import()
        return any(job.started_at and job.started_at > since for job in jobs)

    def more_reads(self) -> None:
        count = len(self.acknowledged)
        until(lambda: len(self.acknowledged) > count, PATIENCE)

    def outcome(self) -> Outcome:
        stored = Counter(self.clinic.all(select(Read.client_id)))
        [cases] = self.clinic.all(select(func.count(Case.id)))
        run = polypdesk(self.settings, "check")
        return Outcome(
            len(self.acknowledged),
            lost=len(set(self.acknowledged) - stored.keys()),
            doubled=stored.total() - len(stored),
            cases_missing=CASES + FILES_A_JOB * len(self.jobs) - cases,
            check=run.stderr or ("passes" if run.stdout.count("\n") == 1 else run.stdout),
        )

    def _finish_imports(self) -> None:
        """A job whose worker died three times is left for an admin to try again."""
        for job in self.jobs:
            if ended(self.clinic, job).state == JobState.FAILED:
                self.clinic.do(ledger.retry, OPERATOR, job)
                ended(self.clinic, job)

    def _read(self, client: httpx.Client) -> None:
        """With no new case to read, a reader changes earlier answers."""
        tickets: list[str] = []
        sequence = 0
        while hand := self._send(client, f"/api/studies/{self.study.code}/lease", None):
            fresh = [card["ticket"] for card in hand["cards"]]
            tickets += fresh
            for ticket in fresh or tickets[-5:]:
                sequence += 1
                read = {"id": secrets.token_hex(8), "ticket": ticket, "answer": "adenoma"}
                read |= {"sequence": sequence, "protocol": hand["protocol"], "note": "n" * 500}
                receipt = self._send(client, "/api/reads", {"user": hand["user"], "reads": [read]})
                self.acknowledged += receipt["stored"] if receipt else []
                time.sleep(PAUSE_SECONDS)

    def _send(self, client: httpx.Client, path: str, body: object) -> Any:
        while not self._stop.is_set():
            with suppress(httpx.TransportError):
                response = client.post(path, json=body)
                self.statuses[response.status_code] += 1
                if response.is_success:
                    return response.json()
            time.sleep(0.1)
        return None


def kills(clinic: Clinic, count: int, seed: int) -> Outcome:
    """Each is killed `count` times: the server amid reads, the worker just after a job starts."""
    ward = Ward(clinic)

    def server(pause: Callable[[], float]) -> None:
        for _ in range(count):
            ward.more_reads()
            time.sleep(pause() / 2)
            ward.server.kill()
            ward.server.start()

    def worker(pause: Callable[[], float]) -> None:
        for _ in range(count):
            until(partial(ward.keep_importing, since=now()), PATIENCE)
            time.sleep(pause())
            ward.kill_worker()
            ward.start_worker()

    with ward.at_work(), ThreadPoolExecutor() as pool:
        killers = enumerate([server, worker], 2 * seed)
        for killer in [pool.submit(each, random.Random(n).random) for n, each in killers]:
            killer.result()
    return ward.outcome()


def full_disk(folder: Path) -> Outcome:
    """On SQLite. The disk fills during an import, and the server restarts while it is full."""
    folder.mkdir()
    # Uploads are refused on a disk with under 512 MB free, so it starts large and then shrinks.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g,mode=700", "tmpfs", folder], check=True)
    try:
        ward = Ward(Clinic(open_home(Settings(home=folder))))
        with ward.at_work():
            ward.order_import()
            until(lambda: ward.clinic.all(select(Job.started_at))[0], PATIENCE)
            subprocess.run(["mount", "-o", "remount,size=32m", folder], check=True)
            with suppress(OSError), (folder / "ballast").open("wb", buffering=0) as ballast:
                while ballast.write(bytes(2**20)):
                    pass
            until(lambda: ward.statuses[507] > READERS, PATIENCE)
            ward.server.kill()
            ward.server.start()
            refused = ward.statuses[507]
            until(lambda: ward.statuses[507] > refused, PATIENCE)
            subprocess.run(["mount", "-o", "remount,size=1g", folder], check=True)
            cause = (ended(ward.clinic, ward.jobs[0]).outcome or {}).get("cause", FULL_DISK)
        assert cause == FULL_DISK, cause
        assert set(ward.statuses) == {200, 507}, ward.statuses
        return ward.outcome()
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=[*DATABASES, "disk"])
    parser.add_argument("--mount-on", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.mount_on:
        print(f"A full disk, sqlite: {full_disk(given.mount_on)}")
        return
    for database in DATABASES:
        if given.only in (None, database):
            with empty_clinic(database) as clinic:
                outcome = kills(clinic, given.kills, given.seed)
            print(f"Server and worker each killed {given.kills} times, {database}: {outcome}")
    if given.only in (None, "disk"):
        with TemporaryDirectory() as folder:
            again = [sys.executable, "-m", "benchmarks.crashes", "--mount-on", f"{folder}/home"]
            subprocess.run([*PRIVATELY, *again], check=True)


if __name__ == "__main__":
    main()
