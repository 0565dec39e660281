"""The jobs table: asking for work, following it, cancelling it and trying again.

A row here is the truth about a job. The worker hands each queued row to DBOS, so asking for work
commits with the change that needs it, and the web process needs no DBOS client.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.jobs.kinds import Kind as Kind
from polypdesk.core.report import Report
from polypdesk.db.tables import Job, Study, User, Worker, now
from polypdesk.db.terms import JobState, Role

OPEN = (JobState.QUEUED, JobState.RUNNING)
SHOWN = 30
SILENT_WORKER = timedelta(seconds=45)

_REPORT = TypeAdapter(Report)


def ask(session: Session, admin: User, study: Study | None, kind: Kind, **ids: str) -> Job:
    require(admin, Role.ADMIN)
    job = Job(kind=kind, study_id=study.id if study else None, user_id=admin.id, arguments=ids)
    session.add(job)
    session.flush()
    audit.record(session, admin, "job.queued", job_id=job.id)
    return job


def ask_for_playback(session: Session, admin: User, study: Study) -> None:
    queued = select(Job.id).filter_by(study_id=study.id, kind=Kind.PLAYBACK, state=JobState.QUEUED)
    if not session.scalar(select(queued.exists())):
        ask(session, admin, study, Kind.PLAYBACK)


def recent(session: Session, admin: User) -> Sequence[Job]:
    """Every open job, and the last ones that ended, less routine ones that went well."""
    require(admin, Role.ADMIN)
    routine = Job.kind.in_([Kind.PLAYBACK, Kind.PREDICT]) & (Job.state == JobState.DONE)
    order = Job.state.in_(OPEN).desc(), Job.id.desc()
    return session.scalars(select(Job).where(~routine).order_by(*order).limit(SHOWN)).all()


def get_job(session: Session, admin: User, code: str) -> Job:
    require(admin, Role.ADMIN)
    job = session.scalar(select(Job).filter_by(code=code))
    if job is None:
        raise NotFound("There is no such job.")
    return job


def worker_is_alive(session: Session, admin: User, job: Job) -> bool:
    """Whether there is one that takes this kind of job."""
    alive = select(Worker.queues).where(Worker.seen_at > now() - SILENT_WORKER)
    return any(Kind(job.kind).queue in queues for queues in session.scalars(alive))


def seconds_left(job: Job) -> float | None:
    if job.state != JobState.RUNNING or not job.started_at or job.progress < 0.02:
        return None
    return (now() - job.started_at).total_seconds() * (1 - job.progress) / job.progress


def report_of(job: Job) -> Report | None:
    return _REPORT.validate_python(job.outcome) if job.state == JobState.DONE else None


def cancel(session: Session, admin: User, job: Job) -> None:
    require(admin, Role.ADMIN)
    if not end(session, job.id, JobState.CANCELLED, "Cancelled"):
        raise Refused("This job has already ended.")
    audit.record(session, admin, "job.cancelled", job_id=job.id)


def retry(session: Session, admin: User, job: Job) -> None:
    require(admin, Role.ADMIN)
    session.refresh(job, with_for_update=True)
    if job.state not in (JobState.FAILED, JobState.CANCELLED):
        raise Refused("Only a job that failed or was cancelled can be tried again.")
    job.state, job.attempt, job.progress = JobState.QUEUED, job.attempt + 1, 0.0
    job.started_at = job.ended_at = job.outcome = None
    log(job, "Queued again")
    audit.record(session, admin, "job.retried", job_id=job.id)


def claim(session: Session, job_id: int, attempt: int | None = None) -> Job | None:
    """The job, locked, if it is still open and this attempt at it has not been superseded."""
    job = session.get_one(Job, job_id, with_for_update=True, populate_existing=True)
    return job if job.state in OPEN and attempt in (None, job.attempt) else None


def end(
    session: Session,
    job_id: int,
    state: JobState,
    message: str,
    *,
    attempt: int | None = None,
    outcome: Any = None,
) -> bool:
    """Close an open job. `message` is logged, so what names a file belongs in `outcome`."""
    job = claim(session, job_id, attempt)
    if job:
        job.state, job.ended_at, job.outcome = state, now(), to_jsonable_python(outcome)
        job.progress = 1.0 if state == JobState.DONE else job.progress
        log(job, message)
    return job is not None


def fail(session: Session, job_id: int, attempt: int, cause: str) -> None:
    """Does nothing to a job that has ended."""
    end(session, job_id, JobState.FAILED, "Failed", attempt=attempt, outcome={"cause": cause})


def log(job: Job, line: str) -> None:
    job.log = [*job.log, f"{now():%Y-%m-%d %H:%M:%S} UTC  {line}"]
