"""One attempt at one job, in a process of its own: a crashing decoder takes nothing else along."""

import errno
import logging
import os
import sys
import time

from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.collector import collect_seldom
from polypdesk.core.durable import disk_is_full, refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home, open_home
from polypdesk.core.jobs import ledger, lifeline
from polypdesk.core.jobs.kinds import Kind, Task
from polypdesk.core.operations import logs
from polypdesk.core.report import Report, Watch
from polypdesk.core.settings import load_settings
from polypdesk.db.tables import Study, User, now
from polypdesk.db.terms import JobState

REPORT_SECONDS = 0.5

log = logging.getLogger("polypdesk.job")


class Superseded(Exception):
    """The job was cancelled, or another attempt has finished it."""


class JobWatch(Watch):
    def __init__(self, home: Home, job_id: int, attempt: int) -> None:
        self.home, self.job_id, self.attempt = home, job_id, attempt
        self._doing, self._reported = "", 0.0

    def step(self, done: float, doing: str) -> None:
        if doing == self._doing and time.monotonic() - self._reported < REPORT_SECONDS:
            return
        with self.home.db.write() as session:
            job = ledger.claim(session, self.job_id, self.attempt)
            if job is None:
                raise Superseded
            job.progress = done
            if doing != self._doing:
                ledger.log(job, doing)
        self._doing, self._reported = doing, time.monotonic()

    def finish(self, session: Session, report: Report) -> None:
        """The job is done in the very transaction that holds its work, so it is done once."""
        message = f"Done: {report.added:,} added, {len(report.refused):,} refused"
        if not ledger.end(
            session, self.job_id, JobState.DONE, message, attempt=self.attempt, outcome=report
        ):
            raise Superseded


def run(home: Home, job_id: int, attempt: int) -> None:
    with home.db.write() as session:
        job = ledger.claim(session, job_id, attempt)
        if job is None:
            return
        again = job.state == JobState.RUNNING
        ledger.log(job, "Started over, as the worker had stopped" if again else "Started")
        job.state, job.started_at, job.progress = JobState.RUNNING, now(), 0.0
        admin = session.get_one(User, job.user_id) if job.user_id else OPERATOR
        study = session.get_one(Study, job.study_id) if job.study_id else None
    log.info("%s starts: %s", job.code, Kind(job.kind))
    started = time.monotonic()
    try:
        with refusing_a_full_disk():
            Kind(job.kind).run(Task(home, admin, job, JobWatch(home, job_id, attempt), study))
        log.info("%s is done, in %.1f s", job.code, time.monotonic() - started)
        return
    except Superseded:
        return
    except Refused as error:
        log.warning("%s was refused; the Jobs page has the cause", job.code)
        cause = str(error)
    except Exception:
        log.exception("%s failed", job.code)
        cause = "Something went wrong; the worker's log has the cause."
    with home.db.write() as session:
        ledger.fail(session, job_id, attempt, cause)


if __name__ == "__main__":
    lifeline.end_with_parent()
    collect_seldom()
    logs.start("job")
    if os.name == "posix":
        os.nice(10)  # readers come first
    try:
        run(open_home(load_settings()), int(sys.argv[1]), int(sys.argv[2]))
    except Exception as failure:
        if not disk_is_full(failure):
            raise
        sys.exit(errno.ENOSPC)  # the worker notes it, once there is room
