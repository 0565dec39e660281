"""Exports ordered in the browser. A job writes the zip, and a study keeps only its latest."""

import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.exports.order import Order
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind, Task
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Case, DrawnMask, Frame, Job, Study, User
from polypdesk.db.terms import JobState, Role

ALREADY_PACKED = (".png", ".jpg", ".xlsx", ".parquet")


class Outdated(NotFound):
    """A mask was drawn that the stored export lacks."""


def folder(home: Home, study: Study) -> Path:
    return home.path / "exports" / study.code


def ask(session: Session, admin: User, study: Study, order: Order) -> Job:
    last = latest(session, admin, study)
    if last and last.state in ledger.OPEN:
        raise Refused("An export of this study is under way. Let it end, or cancel it, first.")
    return ledger.ask(session, admin, study, Kind.EXPORT, order=msgspec.json.encode(order).decode())


def latest(session: Session, admin: User, study: Study) -> Job | None:
    require(admin, Role.ADMIN)
    exports = select(Job).filter_by(study_id=study.id, kind=Kind.EXPORT)
    return session.scalar(exports.order_by(Job.id.desc()).limit(1))


def order_of(job: Job) -> Order:
    return msgspec.json.decode(job.arguments["order"], type=Order)


def write(task: Task) -> None:
    # Only the job's process needs the writers.
    from polypdesk.core.exports.dataset import export

    home, study, job, watch = task.home, task.study, task.job, task.watch
    scratch = home.scratch(job.code)
    scratch.mkdir(parents=True, exist_ok=True)
    try:
        with TemporaryDirectory(dir=scratch) as work:
            files, packed = Path(work, "files"), Path(work, "files.zip")
            made = export(home, task.user, study, files, order_of(job), watch)
            _pack(files, packed, watch)
            # No counts: under a filter, they would tell an admin who reads of the cases ahead.
            report = Report(added=1, notes=[f"Snapshot {made.snapshot}.", *made.notes])
            with home.db.write() as session:
                watch.finish(session, report)
                shutil.rmtree(folder(home, study), ignore_errors=True)
                folder(home, study).mkdir(parents=True)
                packed.replace(_path(home, study, job))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _pack(files: Path, packed: Path, watch: Watch) -> None:
    """With no times in it, and removing each file as it goes, so that the disk holds one copy."""
    paths = sorted(files.rglob("*"))
    with zipfile.ZipFile(packed, "w") as archive:
        for number, path in enumerate(paths):
            watch.step(0.95 + 0.05 * number / len(paths), "Packing the files")
            name = path.relative_to(files).as_posix()
            if path.is_dir():
                archive.mkdir(name, 0o700)
                continue
            member = zipfile.ZipInfo(name)
            member.file_size = path.stat().st_size
            if path.suffix not in ALREADY_PACKED:
                member.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, archive.open(member, "w") as target:
                shutil.copyfileobj(source, target, 2**20)
            path.unlink()


def download(session: Session, admin: User, home: Home, code: str) -> tuple[Path, str]:
    """Where the zip lies, and the name to save it under."""
    job = ledger.get_job(session, admin, code)
    if job.kind == Kind.EXPORT and job.state == JobState.DONE:
        path, order = _path(home, session.get_one(Study, job.study_id), job), order_of(job)
        if path.exists():
            # A mask on one image holds in every study that has the image.
            shown = select(Frame.image_id).join(Case).where(Case.study_id == job.study_id)
            own = (DrawnMask.study_id == job.study_id) | DrawnMask.image_id.in_(shown)
            later = select(DrawnMask.id).where(own)
            if order.masked and session.scalar(later.where(DrawnMask.created_at > job.started_at)):
                raise Outdated("A mask was drawn after this export began. Make a new one.")
            suffix = "-identified" * order.identified
            return path, f"polypdesk-{order.format}-{job.created_at:%Y%m%d-%H%M}{suffix}.zip"
    raise NotFound("This export is no longer on the server. Make a new one.")


def discard(session: Session, admin: User, study: Study, home: Home) -> None:
    require(admin, Role.ADMIN)
    shutil.rmtree(folder(home, study), ignore_errors=True)
    audit.record(session, admin, "export.deleted", study_id=study.id)


def _path(home: Home, study: Study, job: Job) -> Path:
    return folder(home, study) / f"{job.code}.zip"
