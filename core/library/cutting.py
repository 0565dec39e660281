"""The contact sheet: cutting a whole procedure into cases."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from pydantic import BaseModel, Field, NonNegativeInt
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from polypdesk.core import arrivals, images
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.library import editing
from polypdesk.core.library.editing import Details
from polypdesk.core.library.videos import get_clip, masked_clips, settle
from polypdesk.core.pixels.moments import key_moments
from polypdesk.core.pixels.picture import Box
from polypdesk.core.reading import blinding
from polypdesk.core.reading.seats import assigned
from polypdesk.core.scratch import workplace
from polypdesk.db.statements import STORE_LOCK, lock
from polypdesk.db.tables import Case, CaseChange, Clip, Frame, Image, Moment, Study, User
from polypdesk.db.terms import CaseStatus, Light, Turn

MOST_FRAMES = 30
CUT = "Cut from a video"


class Pick(BaseModel):
    moment: NonNegativeInt
    light: Light = Light.UNKNOWN
    magnified: bool | None = None


class Cut(BaseModel):
    """A stretch, by its first and last moment. With `case`, it is a change to that case."""

    case: str | None = None
    first: NonNegativeInt
    last: NonNegativeInt
    lesion: bool = True
    frames: list[Pick] = Field(min_length=1, max_length=MOST_FRAMES)
    details: Details = Details()


@dataclass(frozen=True)
class Sheet:
    moments: list[dict[str, object]]
    cuts: list[dict[str, object]]


def sheet(session: Session, admin: User, code: str) -> Sheet:
    """No label or histology is on it, but it is shown under the video's file name and patient."""
    clip = get_clip(session, admin, code)
    moments = _moments(session, clip)
    number_at = {moment.time: moment.number for moment in moments}
    cuts: list[dict[str, object]] = []
    masked = clip.id in masked_clips(session, admin, clip.study_id)
    if not masked:
        _expose(session, admin, clip)
    cases = select(Case).filter_by(clip_id=clip.id, status=CaseStatus.ACTIVE).order_by(Case.start)
    for case in session.scalars(cases).all():
        inside = [m.number for m in moments if (case.start or 0) <= m.time < (case.end or 0)]
        frames = select(Frame).filter_by(case_id=case.id, clip_id=clip.id, dropped=False)
        picks = [
            Pick(moment=number_at[frame.time], light=frame.light, magnified=frame.magnified)
            for frame in session.scalars(frames)
            if frame.time in number_at
        ]
        details = Details.model_validate(case, from_attributes=True)
        if masked or details.patient == clip.patient:
            details.patient = None
        stretch = {"first": min(inside, default=0), "last": max(inside, default=0)}
        cuts.append({"case": case.code, "frames": picks, "details": details, **stretch})
    return Sheet([{"time": m.time, "usable": m.usable, "frozen": m.frozen} for m in moments], cuts)


def suggest(session: Session, admin: User, code: str, first: int, last: int) -> list[int]:
    """The moments that would make the best frames of this stretch."""
    moments = _moments(session, get_clip(session, admin, code))[first : last + 1]
    return [moments[index].number for index in key_moments(moments)]


def cut(home: Home, admin: User, code: str, wanted: Cut) -> str:
    """Make or change a case, and return its code. Frames are decoded before any lock is taken."""
    from polypdesk.core.pixels.video import frames_at

    with home.db.read() as session:
        clip = get_clip(session, admin, code)
        moments = _moments(session, clip)
        held = (
            select(Frame.time).join(Case).where(Case.code == wanted.case, Frame.clip_id == clip.id)
        )
        known = set(session.scalars(held))
    inside = range(wanted.first, min(wanted.last + 1, len(moments)))
    if wanted.last not in inside or any(pick.moment not in inside for pick in wanted.frames):
        raise Refused("Every frame must lie within the stretch, and the stretch within the video.")
    picks = {moments[pick.moment].time: pick for pick in wanted.frames}
    times = sorted(set(picks) - known)
    with workplace(home, "cut") as scratch, ExitStack() as stack:
        stack.callback(arrivals.sweep, home)
        pictures = frames_at(home.clip(clip.code) / "source", times, Box(*clip.field))
        staged = [images.stage(home, each, scratch / each.sha256) for each in pictures]
        with home.db.write() as session:
            lock(session, STORE_LOCK)
            lock(session, clip.study_id)
            clip = get_clip(session, admin, code)
            case = _case(session, admin, clip, wanted, moments)
            _set_frames(session, home, clip, case, picks, dict(zip(times, staged, strict=True)))
            settle(session, admin, clip)
            ledger.ask_for_playback(session, admin, session.get_one(Study, clip.study_id))
            return case.code


def withdraw(session: Session, admin: User, code: str, case_code: str) -> None:
    """Unlike an exclusion in the Library, this is open to an admin who has yet to read the case."""
    clip = get_clip(session, admin, code)
    lock(session, clip.study_id)
    case = _own_case(session, clip, case_code)
    case.status = CaseStatus.EXCLUDED
    editing.note(session, admin, case, "Excluded: removed on the contact sheet", "excluded")


def _moments(session: Session, clip: Clip) -> Sequence[Moment]:
    return session.scalars(select(Moment).filter_by(clip_id=clip.id).order_by(Moment.number)).all()


def _expose(session: Session, admin: User, clip: Clip) -> None:
    """Cutting is a part of importing, so a cut that the admin has never read stays unexposed."""
    never_cut = ~exists().where(CaseChange.case_id == Case.id, CaseChange.what == CUT)
    shown = select(Case.id).join(Frame).where(Frame.clip_id == clip.id)
    shown = shown.where(never_cut | assigned(admin.id, Turn.READ))
    blinding.expose(session, admin, session.scalars(shown).all(), where="videos")


def _own_case(session: Session, clip: Clip, code: str) -> Case:
    own = select(Case).filter_by(code=code, clip_id=clip.id, status=CaseStatus.ACTIVE)
    case = session.scalar(own)
    if case is None:
        raise NotFound("This case is no longer on the sheet. Reload the page.")
    return case


def _case(
    session: Session, admin: User, clip: Clip, wanted: Cut, moments: Sequence[Moment]
) -> Case:
    start = moments[wanted.first].time if wanted.first else 0.0
    # A moment stands for its second, so the stretch ends where the next one's second begins.
    end = moments[wanted.last + 1].time // 1 if wanted.last + 1 < len(moments) else clip.seconds
    if wanted.case:
        case = _own_case(session, clip, wanted.case)
    else:
        # Whether it is a lesion only names the case: the answer is for readers and pathology.
        name = f"{clip.name} {int(start // 60):02}m{int(start % 60):02}s "
        name += "lesion" if wanted.lesion else "normal mucosa"
        study = session.get_one(Study, clip.study_id)
        case = Case(
            study_id=study.id, name=editing.free_name(session, study, name), clip_id=clip.id
        )
    case.start, case.end = start, end
    for key, value in wanted.details:
        inherited = key in ("patient", "date") and (getattr(case, key) or getattr(clip, key))
        setattr(case, key, value or inherited or None)
    session.add(case)
    session.flush()
    editing.note(session, admin, case, "Recut" if wanted.case else CUT, "cut")
    return case


def _set_frames(
    session: Session,
    home: Home,
    clip: Clip,
    case: Case,
    picks: dict[float, Pick],
    fresh: dict[float, images.Staged],
) -> None:
    others = select(Frame.id).join(Image).join(Case)
    others = others.where(
        Image.sha256.in_([each.sha256 for each in fresh.values()]), ~Frame.dropped
    )
    elsewhere = Case.study_id == clip.study_id, Case.id != case.id, Case.status == CaseStatus.ACTIVE
    if session.scalar(select(others.where(*elsewhere).exists())):
        raise Refused("One of these frames is already in another case. Choose others.")
    frames = {
        each.image_id: each for each in session.scalars(select(Frame).filter_by(case_id=case.id))
    }
    ids = images.store(session, home, fresh.values())
    for time, staged in fresh.items():
        image_id = ids[staged.sha256]
        # A frozen picture is the same image at several moments.
        frame = frames.setdefault(
            image_id, Frame(case_id=case.id, image_id=image_id, file=clip.file, clip_id=clip.id)
        )
        frame.time = time
    for frame in frames.values():
        if frame.clip_id == clip.id and frame.time is not None:
            pick = picks.get(frame.time)
            frame.dropped = pick is None
            if pick:
                frame.light, frame.magnified = pick.light, pick.magnified
        session.add(frame)
