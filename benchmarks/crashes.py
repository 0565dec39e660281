"""Readers and imports at work while the server and the worker are killed, or the disk fills up."""

import argparse
import random
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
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
from tests.harness.postgres import Postgres
from tests.harness.server import POLYPDESK, Server, environment, polypdesk, until
from tests.jobs.test_worker import ended, order

READERS = 4
CASES = 20
FILES_A_JOB = 12
PAUSE_SECONDS = 0.05
# A mount namespace of one's own, in which a disk can be made without being root. In it we are
# nobody, as PostgreSQL refuses to run as root.
PRIVATELY = ["unshare", "--map-user=65534", "--map-group=65534", "--keep-caps", "--mount"]
# What lies on the disk that fills up.
DISKS = {
    "sqlite": "SQLite and the data folder",
    "folder": "the data folder, beside PostgreSQL",
    "postgresql": "PostgreSQL's own files",
}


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
        self._stop, self.reading = threading.Event(), threading.Event()
        self.reading.set()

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
                    self.reading.set()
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
        """Whether a job has started since then. Two are kept open, in case one gives up."""
        jobs = self.clinic.all(select(Job))
        if sum(job.state in ledger.OPEN for job in jobs) < 2:
            self.order_import()
        return any(job.started_at and job.started_at > since for job in jobs)

    def more_reads(self) -> None:
        self.reading.set()
        count = len(self.acknowledged)
        until(lambda: len(self.acknowledged) > count)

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
        while self.reading.wait() and not self._stop.is_set():
            with suppress(httpx.TransportError):
                response = client.post(path, json=body)
                self.statuses[response.status_code] += 1
                if response.is_success:
                    return response.json()
            time.sleep(0.1)
        return None


def kills(clinic: Clinic, count: int, seed: int) -> Outcome:
    """In each round, both are killed at some moment of the first second of a job, amid reads."""
    ward, chance, since = Ward(clinic), random.Random(seed), now()
    with ward.at_work():
        for _ in range(count):
            until(partial(ward.keep_importing, since))
            ward.more_reads()
            victims = ward.server.kill, ward.kill_worker
            timers = [threading.Timer(chance.random(), kill) for kill in victims]
            for timer in timers:
                timer.start()
            for timer in timers:
                timer.join()
            ward.reading.clear()  # or they would take the core from the processes that start
            since = now()
            ward.start_worker()
            ward.server.start()
    return ward.outcome()


def full_disk(folder: Path, holding: str) -> Outcome:
    """The disk fills as an import starts, and the server restarts while it is full."""
    (disk := folder / "disk").mkdir()
    with ExitStack() as stack:
        # Uploads are refused on a disk with under 512 MB free, so it starts large and then shrinks.
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g,mode=700", "none", disk], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", disk], check=True)
        url, home = None, disk
        if holding == "postgresql":
            tempfile.tempdir, home = str(disk), folder / "home"
        if holding != "sqlite":
            url = stack.enter_context(Postgres(durable=True)).new_database()
        ward = Ward(Clinic(open_home(Settings(home=home, database_url=url))))
        # While only the data folder is full, reads go on.
        status = 200 if holding == "folder" else 507

        def answered(times: int) -> None:
            before = ward.statuses[status]
            until(lambda: ward.statuses[status] >= before + times)

        with ward.at_work():
            ward.order_import()
            if holding != "folder":
                until(lambda: ward.clinic.all(select(Job.started_at))[0])
            if holding == "sqlite":  # its log has room for hundreds of reads, unless emptied
                ward.clinic.home.db.forget_deleted()
            _resize(disk, shutil.disk_usage(disk).used + 2**20)
            with suppress(OSError), (disk / "ballast").open("wb", buffering=0) as ballast:
                while ballast.write(bytes(2**20)):
                    pass
            answered(READERS)
            ward.server.kill()
            ward.server.start()
            answered(1)
            if holding == "folder":
                assert ended(ward.clinic, ward.jobs[0]).state == JobState.FAILED
            _resize(disk, 2**30)
            cause = (ended(ward.clinic, ward.jobs[0]).outcome or {}).get("cause", FULL_DISK)
        assert cause == FULL_DISK, cause
        assert set(ward.statuses) == {200, status}, ward.statuses
        return ward.outcome()


def _resize(disk: Path, size: int) -> None:
    command = ["mount", "--options-source=disable", "-o", f"remount,size={size}", "none", disk]
    subprocess.run(command, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0, help="Another for each piece of a long run.")
    parser.add_argument("--only", choices=[*DATABASES, *(f"disk-{each}" for each in DISKS)])
    parser.add_argument("--inside", choices=DISKS, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        with tempfile.TemporaryDirectory() as folder:
            outcome = full_disk(Path(folder), given.inside)
        print(f"A full disk under {DISKS[given.inside]}: {outcome}")
        return
    for database in DATABASES:
        if given.only in (None, database):
            with empty_clinic(database) as clinic:
                outcome = kills(clinic, given.kills, given.seed)
            print(f"Server and worker each killed {given.kills} times, {database}: {outcome}")
    for holding in DISKS:
        if given.only in (None, f"disk-{holding}"):
            again = [sys.executable, "-m", "benchmarks.crashes", "--inside", holding]
            subprocess.run([*PRIVATELY, *again], check=True)


if __name__ == "__main__":
    main()
