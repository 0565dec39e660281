"""A study's source videos, and whose they are."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import groups
from polypdesk.core.errors import NotFound
from polypdesk.core.home import Home
from polypdesk.core.intake import pathology
from polypdesk.core.library.editing import Details
from polypdesk.core.reading import blinding
from polypdesk.db.statements import lock
from polypdesk.db.tables import (
    Case,
    Clip,
    Frame,
    Study,
    User,
)
from polypdesk.db.terms import CaseStatus, Light, Role


@dataclass(frozen=True)
class Video:
    """Its file and patient are withheld from an admin who has yet to read one of its cases."""

    code: str
    masked: bool
    file: str | None
    patient: str | None
    date: dt.date | None
    light: Light
    seconds: float
    cases: int


def listed(session: Session, admin: User, study: Study) -> list[Video]:
    """The uncut ones first; then by name, or at random, as import order can tell the diagnosis."""
    hidden = masked_clips(session, admin, study.id)
    found = [
        Video(
            clip.code,
            masked := clip.id in hidden,
            None if masked else clip.file,
            None if masked else clip.patient,
            clip.date,
            clip.light,
            clip.seconds,
            cases,
        )
        for clip, cases in clips(session, admin, study)
    ]
    return sorted(found, key=lambda each: (each.cases > 0, each.masked, each.file or each.code))


def masked_clips(session: Session, admin: User, study_id: int) -> set[int | None]:
    ahead = Case.study_id == study_id, Frame.clip_id.is_not(None), blinding.masked(session, admin)
    return set(session.scalars(select(Frame.clip_id).join(Case).where(*ahead).distinct()))


def clips(session: Session, admin: User, study: Study) -> list[tuple[Clip, int]]:
    """The study's videos with their number of cases."""
    require(admin, Role.ADMIN)
    used = select(func.count(Frame.case_id.distinct())).join(Case)
    count = used.where(
        Frame.clip_id == Clip.id, Case.status != CaseStatus.REPLACED
    ).scalar_subquery()
    listing = select(Clip, count).filter_by(study_id=study.id)
    return [(clip, cases) for clip, cases in session.execute(listing)]


def get_clip(session: Session, admin: User, code: str) -> Clip:
    require(admin, Role.ADMIN)
    clip = session.scalar(select(Clip).filter_by(code=code))
    if clip is None:
        raise NotFound("There is no such video.")
    return clip


def thumbnail(home: Home, clip: Clip, number: int) -> Path:
    path = home.clip(clip.code) / "moments" / f"{number}.jpg"
    if not path.is_file():
        raise NotFound("The video has no such moment.")
    return path


def describe(session: Session, admin: User, code: str, details: Details) -> None:
    """Set the patient or the date, whichever is given, here and in cases without their own."""
    clip = get_clip(session, admin, code)
    lock(session, clip.study_id)
    cases = session.scalars(select(Case).join(Frame).where(Frame.clip_id == clip.id).distinct())
    given = details.model_dump(include={"patient", "date"}, exclude_unset=True)
    for case in cases:
        for key, value in given.items():
            if getattr(case, key) in (None, getattr(clip, key)):
                setattr(case, key, value)
    for key, value in given.items():
        setattr(clip, key, value)
    settle(session, admin, clip)
    audit.record(session, admin, "clip.edited", clip_id=clip.id)


def settle(session: Session, admin: User, clip: Clip) -> None:
    """Call after a change to the video's cases."""
    study = session.get_one(Study, clip.study_id)
    groups.regroup(session, study)
    pathology.retry_waiting(session, admin, study, cutting=True)
