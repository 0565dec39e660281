"""The worker: hands queued jobs to DBOS, runs them, and takes over from workers that have died."""

import errno
import itertools
import logging
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from typing import NoReturn

from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID
from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import delete, select
from sqlalchemy.exc import DBAPIError

from polypdesk.core import arrivals, scratch
from polypdesk.core.durable import FULL_DISK, refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home, open_home
from polypdesk.core.intake import uploads
from polypdesk.core.jobs import ledger, lifeline
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import automatic
from polypdesk.core.operations import logs
from polypdesk.core.settings import load_settings
from polypdesk.db.tables import Job, Worker, now
from polypdesk.db.terms import JobState

# Change it only with the workflow's steps: DBOS never resumes the work of another version.
WORKFLOW_VERSION = "1"
POLL_SECONDS = 0.2
HEARTBEAT_SECONDS = 5
# DBOS polls each queue by itself, which is costly; we wake the ones that have work.
QUEUE_POLL_SECONDS = 5
STOPPED = "The job's process was stopped, perhaps for lack of memory. It changed nothing."

log = logging.getLogger("polypdesk.worker")


def work(home: Home, queues: list[str]) -> NoReturn:
    name, _slot = _identity(home)

    @DBOS.step()
    def supervise(job_id: int, attempt: int) -> None:
        _supervise(home, job_id, attempt)

    @DBOS.workflow(name="job", max_recovery_attempts=2)
    def run_job(job_id: int, attempt: int) -> None:
        supervise(job_id, attempt)

    DBOS(config=_configuration(home, name))
    DBOS.listen_queues(queues)
    DBOS.launch()
    for queue in {kind.queue for kind in Kind}:
        DBOS.register_queue(queue, worker_concurrency=1, polling_interval_sec=QUEUE_POLL_SECONDS)
    log.info("The worker starts, on %d queues", len(queues))
    handed: set[str] = set()
    started, beaten = time.monotonic(), -float("inf")
    while True:
        try:
            with home.db.read() as session:
                jobs = session.scalars(select(Job).where(Job.state.in_(ledger.OPEN))).all()
            workflows = {f"{job.code}-{job.attempt}": job for job in jobs}
            for workflow_id, job in sorted(workflows.items(), key=lambda item: item[1].id):
                if workflow_id not in handed:
                    with SetWorkflowID(workflow_id):
                        DBOS.enqueue_workflow(Kind(job.kind).queue, run_job, job.id, job.attempt)
            handed = set(workflows)
            # At the start, DBOS queues again what this worker was running when it was stopped.
            due = (
                ledger.OPEN
                if time.monotonic() - started < QUEUE_POLL_SECONDS
                else [JobState.QUEUED]
            )
            waiting = {Kind(job.kind).queue for job in jobs if job.state in due}
            for queue in waiting.intersection(queues):
                DBOS.wake_queue(queue)
            if time.monotonic() - beaten > HEARTBEAT_SECONDS:
                _heartbeat(home, name, queues, workflows)
                beaten = time.monotonic()
                automatic.start_what_is_due(home)
        except DBAPIError:
            log.exception("The database did not answer, or its disk is full")
            time.sleep(HEARTBEAT_SECONDS)
        time.sleep(POLL_SECONDS)


def _identity(home: Home) -> tuple[str, BaseFileLock]:
    """A name that no running worker has, and that this one gets back after a restart."""
    for number in itertools.count(1):
        name = f"{socket.gethostname()}-{number}"
        slot = FileLock(home.path / "workers" / f"{name}.lock", blocking=False)
        with suppress(Timeout):
            slot.acquire()
            return name, slot
    raise AssertionError


def _configuration(home: Home, name: str) -> DBOSConfig:
    # On SQLite, DBOS needs a file of its own: sharing ours can deadlock.
    url = home.db.engine.url
    url = url.set(database=str(home.path / "workers" / "queue.sqlite")) if home.db.sqlite else url
    return {
        "name": "polypdesk",
        "system_database_url": url.render_as_string(hide_password=False),
        "application_version": WORKFLOW_VERSION,
        "executor_id": name,
        "serializer": DBOSPortableJSONSerializer(),
        "sys_db_pool_size": 5,
        "log_level": "WARNING",
    }


def _supervise(home: Home, job_id: int, attempt: int) -> None:
    """Run the job's process to its end, or kill it once the job is cancelled."""
    with lifeline.spawn(home.settings, "polypdesk.core.jobs.run", str(job_id), str(attempt)) as run:
        while run.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                run.wait(POLL_SECONDS)
            with home.db.read() as session:
                job = session.get_one(Job, job_id)
            if job.state == JobState.CANCELLED or job.attempt != attempt:
                run.kill()
    with home.db.read() as session:
        job = session.get_one(Job, job_id)
    if job.attempt == attempt:
        shutil.rmtree(home.scratch(job.code), ignore_errors=True)
    scratch.sweep(home)
    cause = FULL_DISK if run.returncode == errno.ENOSPC else STOPPED
    while True:
        with suppress(Refused), refusing_a_full_disk():
            arrivals.sweep(home)
            _fail(home, job_id, attempt, cause)
            return
        time.sleep(1)  # even a failure needs room to be noted


def _fail(home: Home, job_id: int, attempt: int, cause: str) -> None:
    with home.db.write() as session:
        ledger.fail(session, job_id, attempt, cause)


def _heartbeat(home: Home, name: str, queues: list[str], workflows: dict[str, Job]) -> None:
    with home.db.write() as session:
        session.merge(Worker(name=name, queues=queues, seen_at=now()))
        session.flush()
        silent = delete(Worker).where(Worker.seen_at < now() - ledger.SILENT_WORKER)
        session.execute(silent)
        alive = set(session.scalars(select(Worker.name)))
    statuses = DBOS.list_workflows(workflow_ids=list(workflows)) if workflows else []
    for status in statuses:
        job = workflows[status.workflow_id]
        if status.status not in ("ENQUEUED", "PENDING"):
            _fail(home, job.id, job.attempt, "The worker stopped each time it ran this job.")
        elif status.app_version not in (None, WORKFLOW_VERSION):
            _fail(home, job.id, job.attempt, "Polypdesk was upgraded during this job.")
        elif status.status == "PENDING" and status.executor_id and status.executor_id not in alive:
            log.warning("The worker of %s has gone silent. Queuing it again.", job.code)
            DBOS.recover_workflows([status.executor_id])
            if (queue := Kind(job.kind).queue) in queues:
                DBOS.wake_queue(queue)
    in_use = {text for job in workflows.values() for text in (job.code, *job.arguments.values())}
    uploads.discard_stale(home, keep=in_use)
    scratch.sweep(home)


if __name__ == "__main__":
    lifeline.end_with_parent()
    logs.start("worker")
    work(open_home(load_settings()), sys.argv[1:])
