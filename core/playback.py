"""A case's stretch of video, cropped, silent and in a form that browsers play."""

from pathlib import Path

from filelock import FileLock
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.report import Report
from polypdesk.core.jobs.kinds import Task
from polypdesk.core.pixels.picture import Box
from polypdesk.db.tables import Case, Clip
from polypdesk.db.terms import CaseStatus


def clip_of(session: Session, case_id: int) -> tuple[Case, Clip]:
    case = session.get_one(Case, case_id)
    if case.clip_id is None:
        raise NotFound("This case has no video.")
    return case, session.get_one(Clip, case.clip_id)


def stretch(home: Home, case: Case, clip: Clip) -> Path:
    """The worker makes it ahead of time; if it has not, the first to ask does."""
    from polypdesk.core.pixels.stretch import write_stretch

    assert case.start is not None
    assert case.end is not None
    folder = home.clip(clip.code)
    path = folder / f"stretch-{case.start:.3f}-{case.end:.3f}.mp4"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            field = Box(*clip.field)
            write_stretch(folder / "source", path, start=case.start, end=case.end, field=field)
    return path


def prepare_all(task: Task) -> None:
    home, study, watch = task.home, task.study, task.watch
    cut = select(Case, Clip).join(Clip, Case.clip_id == Clip.id)
    with home.db.read() as session:
        wanted = session.execute(
            cut.where(Case.study_id == study.id, Case.status == CaseStatus.ACTIVE)
        ).all()
    report = Report()
    for number, (case, clip) in enumerate(wanted):
        watch.step(number / len(wanted), "Converting")
        if not home.clip(clip.code).exists():
            continue  # erased meanwhile
        try:
            stretch(home, case, clip)
            report.added += 1
        except Refused as error:
            report.refuse(case.code, error)
    with home.db.write() as session:
        watch.finish(session, report)
