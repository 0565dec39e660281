"""Exports ordered in the browser. A job writes the zip, and a study keeps only its latest."""

import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.exports.table import export_tables
from polypdesk.core.home import Home
from polypdesk.core.intake.report import Report
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind, Task
from polypdesk.db.tables import Job, Study, User
from polypdesk.db.terms import JobState, Role


def folder(home: Home, study: Study) -> Path:
    return home.path / "exports" / study.code


def ask(session: Session, admin: User, study: Study, *, identified: bool) -> Job:
    last = latest(session, admin, study)
    if last and last.state in ledger.OPEN:
        raise Refused("An export of this study is under way. Let it end, or cancel it, first.")
    form = "identified" if identified else "pseudonymous"
    return ledger.ask(session, admin, study, Kind.EXPORT, form=form)


def latest(session: Session, admin: User, study: Study) -> Job | None:
    require(admin, Role.ADMIN)
    exports = select(Job).filter_by(study_id=study.id, kind=Kind.EXPORT)
    return session.scalar(exports.order_by(Job.id.desc()).limit(1))


def is_identified(job: Job) -> bool:
    return bool(job.arguments["form"] == "identified")


def write(task: Task) -> None:
    home, admin, study, job, watch = task.home, task.user, task.study, task.job, task.watch
    scratch = home.scratch(job.code)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(dir=scratch) as work:
            tables, packed = Path(work, "tables"), Path(work, "tables.zip")
            counts = export_tables(
                home, admin, study, tables, identified=is_identified(job), watch=watch
            )
            watch.step(0.9, "Packing the tables")
            with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
                for name in counts:
                    archive.write(tables / name, name)
            notes = [f"{name}: {count:,} rows" for name, count in counts.items()]
            with home.db.write() as session:
                watch.finish(session, Report(added=sum(counts.values()), notes=notes))
                shutil.rmtree(folder(home, study), ignore_errors=True)
                folder(home, study).mkdir(parents=True)
                packed.replace(_path(home, study, job))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def download(session: Session, admin: User, home: Home, code: str) -> tuple[Path, str]:
    """Where the zip lies, and the name to save it under."""
    job = ledger.get_job(session, admin, code)
    if job.kind == Kind.EXPORT and job.state == JobState.DONE:
        path = _path(home, session.get_one(Study, job.study_id), job)
        if path.exists():
            suffix = "-identified" * is_identified(job)
            return path, f"polypdesk-tables-{job.created_at:%Y%m%d-%H%M}{suffix}.zip"
    raise NotFound("This export is no longer on the server. Make a new one.")


def discard(session: Session, admin: User, study: Study, home: Home) -> None:
    require(admin, Role.ADMIN)
    shutil.rmtree(folder(home, study), ignore_errors=True)
    audit.record(session, admin, "export.deleted", study_id=study.id)


def _path(home: Home, study: Study, job: Job) -> Path:
    return folder(home, study) / f"{job.code}.zip"
