"""Mending cases: their details and frames, exclusion, merging and splitting."""

import datetime as dt
from collections.abc import Collection, Sequence
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import groups, histology, labels
from polypdesk.core.errors import Refused
from polypdesk.core.intake import pathology
from polypdesk.core.intake.files import MAX_PATH
from polypdesk.core.library.browsing import get_case
from polypdesk.core.names import fold, unused_name
from polypdesk.core.reading import blinding
from polypdesk.core.suggestions import background
from polypdesk.core.tables.manifest import MAX_SIZE_MM
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, CaseChange, Decision, Frame, Histology, Study, User
from polypdesk.db.terms import CaseStatus, Light, Role, Verdict

Text = Annotated[
    str | None,
    Field(max_length=MAX_PATH),
    AfterValidator(lambda text: (text or "").replace("\0", "").strip() or None),
]


class Details(BaseModel):
    patient: Text = None
    date: dt.date | None = None
    specimen: Text = None
    site: Text = None
    size_mm: float | None = Field(None, gt=0, le=MAX_SIZE_MM)


def edit(session: Session, admin: User, case: Case, name: str, details: Details) -> None:
    require(admin, Role.ADMIN)
    study, name = _open(session, admin, case), name.strip()
    if not name or len(name) > MAX_PATH or (name != case.name and name in _names(session, study)):
        raise Refused("Give the case a name that no other case in this study has.")
    wanted = {"name": name, **details.model_dump()}
    changed = [key for key, value in wanted.items() if getattr(case, key) != value]
    for key in changed:
        setattr(case, key, wanted[key])
    if changed:
        note(session, admin, case, f"Changed {', '.join(changed).replace('_mm', '')}", "edited")
        if "patient" in changed:
            groups.regroup(session, study)
        pathology.retry_waiting(session, admin, study)


def set_histology(session: Session, admin: User, case: Case, text: str) -> bool:
    """Returns whether the wording was understood. A dash says that there is no histology."""
    require(admin, Role.ADMIN)
    study, texts = _open(session, admin, case), {case.id: text.replace("\0", "").strip() or "-"}
    return not histology.record(session, admin, study, texts, imported=False).unknown


def tag_frames(
    session: Session,
    admin: User,
    case: Case,
    tags: dict[str, tuple[Light, bool | None, bool]],
) -> None:
    """Set the light, the magnification and whether it is dropped, for frames by their code."""
    require(admin, Role.ADMIN)
    background.ask(session, _open(session, admin, case))
    frames = _frames(session, case, dropped_too=True)
    for frame in frames:
        if frame.code in tags:
            frame.light, frame.magnified, frame.dropped = tags[frame.code]
    if all(frame.dropped for frame in frames):
        raise Refused("A case needs a frame. To take it out of the study, exclude it.")
    note(session, admin, case, "Changed its frames", "frames_changed")


def exclude(session: Session, reviewer: User, case: Case, *, reason: str) -> None:
    """Take the case out of the queue and the figures. Its reads stay, and it can be put back."""
    require(reviewer, Role.REVIEWER)
    _open(session, reviewer, case)
    if not reason.strip():
        raise Refused("Give a reason for excluding the case.")
    case.status = CaseStatus.EXCLUDED
    note(session, reviewer, case, f"Excluded: {reason.strip()}", "excluded")


def include(session: Session, reviewer: User, case: Case) -> None:
    require(reviewer, Role.REVIEWER)
    _open(session, reviewer, case)
    case.status = CaseStatus.ACTIVE if _frames(session, case) else CaseStatus.NO_FRAMES
    note(session, reviewer, case, "Put back", "included")


def merge(session: Session, admin: User, codes: Sequence[str]) -> Case:
    """One new case with the frames of all. It is read afresh; the old reads stay as history."""
    require(admin, Role.ADMIN)
    cases = [get_case(session, admin, code) for code in dict.fromkeys(codes)]
    if len(cases) < 2 or len({case.study_id for case in cases}) > 1:
        raise Refused("Choose two or more cases of one study to merge.")
    for case in cases:
        study = _open(session, admin, case)
    if any(case.status == CaseStatus.EXCLUDED for case in cases):
        raise Refused("One of these cases is excluded. Put it back first.")
    if len({fold(case.patient) for case in cases if case.patient}) > 1:
        raise Refused("These cases are different patients'. Correct the patient first.")
    texts = histology.diagnoses(session, [case.id for case in cases]).values()
    if texts and not histology.alike(texts):
        raise Refused("These cases have different histology. Correct it first.")
    frames = [frame for case in cases for frame in _frames(session, case)]
    merged = _succeed(session, admin, study, cases, cases[0].name, frames, "Merged")
    _inherit_histology(session, admin, study, merged, cases)
    groups.regroup(session, study)
    pathology.retry_waiting(session, admin, study)
    return merged


def split(session: Session, admin: User, case: Case, frame_codes: Collection[str]) -> list[Case]:
    """Two new cases: the other frames, which keep the jar and histology, and these."""
    require(admin, Role.ADMIN)
    study, frames, name = _open(session, admin, case), _frames(session, case), case.name
    if case.status == CaseStatus.EXCLUDED:
        raise Refused("This case is excluded. Put it back first.")
    taken = [frame for frame in frames if frame.code in frame_codes]
    if not 0 < len(taken) < len(frames):
        raise Refused("Choose some of the case's frames, but not all, for the second case.")
    left = [frame for frame in frames if frame not in taken]
    rest = _succeed(session, admin, study, [case], name, left, "Split")
    other = _succeed(session, admin, study, [case], name, taken, "Split")
    other.specimen = other.size_mm = None
    # The stretch shows both lesions, so neither case can play it.
    for part in (rest, other):
        part.clip_id = part.start = part.end = None
    _inherit_histology(session, admin, study, rest, [case])
    groups.regroup(session, study)
    pathology.retry_waiting(session, admin, study)
    return [rest, other]


def note(session: Session, user: User, case: Case, what: str, action: str) -> None:
    session.add(CaseChange(case_id=case.id, user_id=user.id, what=what))
    audit.record(session, user, f"case.{action}", case_id=case.id)


def free_name(session: Session, study: Study, name: str) -> str:
    return unused_name(name, _names(session, study))


def _open(session: Session, user: User, case: Case) -> Study:
    lock(session, case.study_id)
    session.flush()
    get_case(session, user, case.code)
    session.refresh(case)
    if case.status == CaseStatus.REPLACED:
        raise Refused("This case was merged or split. Change the case that replaced it.")
    return session.get_one(Study, case.study_id)


def _names(session: Session, study: Study) -> set[str]:
    return set(session.scalars(select(Case.name).filter_by(study_id=study.id)))


def _frames(session: Session, case: Case, *, dropped_too: bool = False) -> list[Frame]:
    frames = session.scalars(select(Frame).filter_by(case_id=case.id).order_by(Frame.id))
    return [frame for frame in frames if dropped_too or not frame.dropped]


def _inherit_histology(
    session: Session, admin: User, study: Study, heir: Case, parents: Sequence[Case]
) -> None:
    """If reviewers had set it aside on every parent that has it, it stays aside.

    What a sheet last said comes too, so that importing it again undoes no correction.
    """
    ids = [parent.id for parent in parents]
    texts = histology.diagnoses(session, ids)
    theirs = Histology.case_id.in_([each for each in ids if each in texts][:1] or ids)
    latest = select(Histology.text).where(theirs).order_by(Histology.id.desc())
    for imported, listing in (True, latest.where(Histology.imported)), (False, latest):
        if text := session.scalar(listing):
            histology.record(session, admin, study, {heir.id: text}, imported=imported)
    asides = labels.ASIDES.join(Histology, labels.STANDING_HISTOLOGY)
    asides = asides.where(Case.id.in_(texts), Decision.histology_id == Histology.id)
    rulings = session.scalars(asides).all()
    if rulings and len(rulings) == len(texts):
        standing = select(func.max(Histology.id)).filter_by(case_id=heir.id)
        session.add(
            Decision(
                case_id=heir.id,
                reviewer_id=rulings[0].reviewer_id,
                verdict=Verdict.SET_ASIDE,
                reason=rulings[0].reason,
                histology_id=session.scalar(standing),
                sets_histology_aside=True,
            )
        )
        labels.refresh(session, study, [heir.id])


def _succeed(
    session: Session,
    admin: User,
    study: Study,
    parents: Sequence[Case],
    name: str,
    frames: Sequence[Frame],
    how: str,
) -> Case:
    """A new case that replaces its parents, and takes over the first one's name if it is free."""
    for parent in parents:
        if parent.status != CaseStatus.REPLACED:
            parent.status = CaseStatus.REPLACED
            parent.name = free_name(session, study, f"{parent.name} (replaced)")
            note(session, admin, parent, f"{how}, and so replaced", how.lower())
    inherited = {
        key: next((value for each in parents if (value := getattr(each, key)) is not None), None)
        for key in (*Details.model_fields, "fold")
    }
    status = CaseStatus.ACTIVE if frames else CaseStatus.NO_FRAMES
    case = Case(study_id=study.id, name=free_name(session, study, name), status=status, **inherited)
    if filmed := next((parent for parent in parents if parent.clip_id), None):
        case.clip_id, case.start, case.end = filmed.clip_id, filmed.start, filmed.end
    session.add(case)
    session.flush()
    kept = ("image_id", "file", "clip_id", "time", "light", "magnified")
    for frame in {frame.image_id: frame for frame in frames}.values():
        session.add(Frame(case_id=case.id, **{key: getattr(frame, key) for key in kept}))
    session.add_all(
        CaseChange(
            case_id=case.id,
            user_id=admin.id,
            what=CaseChange.made_by(how),
            parent_id=parent.id,
        )
        for parent in parents
    )
    # Whoever saw its parents has seen it, and a mask would only pretend otherwise.
    blinding.expose(session, admin, [case.id], where=how.lower())
    return case
