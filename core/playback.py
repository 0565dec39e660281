"""A case's stretch of video, cropped, silent and in a form that browsers play."""

from pathlib import Path

from filelock import FileLock
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.images import frames_of
from polypdesk.core.jobs.kinds import Task
from polypdesk.core.pixels.picture import Box
from polypdesk.core.report import Report
from polypdesk.db.tables import Case, Clip, Frame, Study
from polypdesk.db.terms import CaseStatus


def behind_frame(home: Home, case_id: int, number: str) -> Path:
    """The stretch that the case's frame of this number is from. A still gives the case's own."""
    with home.db.read() as session:
        case = session.get_one(Case, case_id)
        if case.clip_id is None:
            raise NotFound("This case has no video.")
        frame = {str(n): each for n, (each, _) in enumerate(frames_of(session, case))}.get(number)
        case, clip = _cut_behind(session, case, frame)
    return stretch(home, case, clip)


def _cut_behind(session: Session, case: Case, frame: Frame | None) -> tuple[Case, Clip]:
    if frame and frame.clip_id and frame.time is not None:
        # A merged case has one stretch itself. The cases that it replaced keep the others.
        cuts = select(Case).filter_by(clip_id=frame.clip_id).order_by(Case.id != case.id, Case.id)
        if cut := session.scalar(cuts.where(Case.start <= frame.time, Case.end >= frame.time)):
            case = cut
        elif not session.scalar(cuts):  # imported whole, into a case that had a video
            clip = session.get_one(Clip, frame.clip_id)
            case = Case(code=case.code, clip_id=clip.id, start=0.0, end=clip.seconds)
    return case, session.get_one(Clip, case.clip_id)


def _stretches(session: Session, study: Study) -> list[tuple[Case, Clip]]:
    """All that a reader of the study can play, each once."""
    active = Case.study_id == study.id, Case.status == CaseStatus.ACTIVE
    own = select(Case, Clip).join(Clip, Case.clip_id == Clip.id).where(*active)
    outside = (Frame.clip_id != Case.clip_id) | ~Frame.time.between(Case.start, Case.end)
    others = select(Case, Frame).join(Frame).where(*active, outside, ~Frame.dropped)
    found = [(case, clip) for case, clip in session.execute(own)]
    found += [_cut_behind(session, case, frame) for case, frame in session.execute(others).all()]
    return list({(clip.id, cut.start, cut.end): (cut, clip) for cut, clip in found}.values())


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
    with home.db.read() as session:
        wanted = _stretches(session, study)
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
