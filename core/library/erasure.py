"""Erasing a patient who withdraws consent: the one exception to append-only rows."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit, images
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import groups
from polypdesk.core.curation.snapshots import GROUP
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.exports import stored
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.library.editing import free_name
from polypdesk.core.models import files as model_files
from polypdesk.core.names import counted, fold
from polypdesk.core.operations import copies
from polypdesk.db.statements import STORE_LOCK, among, lock
from polypdesk.db.tables import (
    Case,
    CaseChange,
    Clip,
    Frame,
    Image,
    Job,
    Model,
    PathologyLine,
    Read,
    Snapshot,
    SnapshotCase,
    Study,
    User,
)
from polypdesk.db.terms import CaseStatus, Role

ERASED_VIDEO = "erased video"
# These tables know a case by its id at most. Any other may hold the patient in a row that was
# changed or deleted long ago, even if it loses none now.
IMPERSONAL = (
    *("users", "sign_ins", "links", "guesses", "workers", "studies", "protocol_versions"),
    *("enrolments", "assignments", "exposures", "holds", "audit_events"),
)


@dataclass(frozen=True)
class Extent:
    """What an erasure takes. It holds counts and ids only, so showing it exposes nothing."""

    case_ids: set[int]
    clip_ids: set[int]
    line_ids: set[int]
    frames: int
    reads: int
    # Of the patient's id, which is also taken off cases that were filed under it by mistake.
    spellings: list[str]
    # Cases of other patients that were cut from the same video. They keep their frames only.
    lose_video: int
    # Other studies that hold the same pictures or videos, under their own patient ids.
    other_studies: list[str]

    def describe(self) -> list[str]:
        lines = [
            f"{counted(len(self.case_ids), 'case')}, {counted(self.frames, 'frame')}, "
            f"{counted(self.reads, 'read')} and {counted(len(self.clip_ids), 'video')}, with their "
            "notes, histology and decisions, and the study's export on the server."
        ]
        if self.lose_video:
            lines.append(f"Other patients' cases that lose their video: {self.lose_video:,}.")
        if self.other_studies:
            lines.append(
                "These studies hold the same pictures, which stay until the patient is erased "
                f"there too: {', '.join(self.other_studies)}."
            )
        return [*lines, "Downloaded exports and copies of the data folder still hold the patient."]

    def backups(self, home: Home) -> list[str]:
        """Those that still hold the patient. An erasure changes none of them."""
        ids = {Case: self.case_ids, Clip: self.clip_ids, PathologyLine: self.line_ids}
        return copies.holding(home, {table.__tablename__: each for table, each in ids.items()})


def extent(
    session: Session, admin: User, study: Study, *, patient: str = "", case: str | None = None
) -> Extent:
    """By patient id or, where the patient was never entered, by the code of one of their cases."""
    require(admin, Role.ADMIN)
    ours = Case.study_id == study.id
    given = dict(
        session.execute(select(Case.id, Case.patient).where(ours, Case.code == case)).all()
    )
    wanted = fold(patient or next(iter(given.values()), "") or "")

    def theirs(text: str | None) -> bool:
        return bool(text) and fold(text or "") == wanted

    patients = session.connection().scalars(select(Case.patient).where(ours).distinct()).all()
    spellings = [text for text in patients if text and theirs(text)]
    # A replaced case cannot be corrected, so it is whose its successors are.
    spelt = among(session, Case.patient, spellings), Case.status != CaseStatus.REPLACED
    case_ids = {*given, *session.scalars(select(Case.id).where(ours, *spelt))}
    named = session.execute(select(Clip.id, Clip.patient).filter_by(study_id=study.id))
    clip_ids = {clip_id for clip_id, text in named if theirs(text)}
    size = None
    while size != (size := (len(case_ids), len(clip_ids))):
        mine = among(session, Frame.case_id, case_ids)
        clip_ids |= set(filter(None, session.scalars(select(Frame.clip_id).where(mine))))
        filmed = session.scalars(
            select(Frame.case_id).where(among(session, Frame.clip_id, clip_ids))
        )
        parents = select(CaseChange.parent_id).where(among(session, CaseChange.case_id, case_ids))
        children = select(CaseChange.case_id).where(among(session, CaseChange.parent_id, case_ids))
        # What was merged into a case of theirs, or split from one, holds their frames.
        case_ids |= set(filter(None, session.scalars(parents)))
        kin = among(session, Case.id, [*filmed, *session.scalars(children)])
        case_ids.update(
            session.scalars(select(Case.id).where(kin, func.coalesce(Case.patient, "") == ""))
        )
    lines = session.scalars(select(PathologyLine).filter_by(study_id=study.id))
    line_ids = {
        line.id
        for line in lines
        if theirs(line.patient)
        or (case_ids.intersection(line.case_ids) and not (line.question and line.patient))
    }
    if not (case_ids or clip_ids or line_ids):
        raise NotFound("This study holds nothing under that patient id. Check its spelling.")
    mine = among(session, Frame.case_id, case_ids)
    pictures = Frame.image_id.in_(select(Frame.image_id).where(mine))
    videos = Clip.sha256.in_(select(Clip.sha256).where(among(session, Clip.id, clip_ids)))
    holders = (
        select(Case.study_id).join(Frame).where(pictures).union(select(Clip.study_id).where(videos))
    )
    others = select(Study.name).where(Study.id.in_(holders), Study.id != study.id)
    sharing = set(session.scalars(select(Case.id).where(among(session, Case.clip_id, clip_ids))))
    reads = select(func.count(Read.id)).where(among(session, Read.case_id, case_ids))
    return Extent(
        case_ids,
        clip_ids,
        line_ids,
        frames=session.scalar(select(func.count(Frame.id)).where(mine)) or 0,
        reads=session.scalar(reads) or 0,
        spellings=spellings,
        lose_video=len(sharing - case_ids),
        other_studies=list(session.scalars(others)),
    )


def erase(
    home: Home, admin: User, study: Study, *, patient: str = "", case: str | None = None
) -> Extent:
    with home.db.write() as session:
        lock(session, STORE_LOCK)
        lock(session, study.id)
        taken = extent(session, admin, study, patient=patient, case=case)
        jobs = session.scalars(select(Job).filter_by(study_id=study.id)).all()
        if any(job.state in ledger.OPEN and job.arguments for job in jobs):
            raise Refused(
                "An import, export or training of this study is under way. "
                "Let it end, or cancel it, first."
            )
        in_use = set()
        for job in session.scalars(select(Job).where(Job.state.in_(ledger.OPEN))):
            in_use |= {job.code, *job.arguments.values()}
        for job in jobs:
            job.outcome = job.outcome and _without_names(job.outcome)
        doomed = [path for path in home.upload("").glob("*") if path.name not in in_use]
        doomed += [home.scratch(job.code) for job in jobs if job.code not in in_use]
        doomed.append(stored.folder(home, study))
        clips = select(Clip.code).where(among(session, Clip.id, taken.clip_ids))
        doomed += map(home.clip, session.scalars(clips))
        linked = _linked(session, study, taken)
        files = _delete_rows(session, taken)
        _forget_misfiling(session, study, taken.spellings)
        groups.regroup(session, study, among(session, Case.id, linked))
        audit.record(
            session, admin, "patient.erased", study_id=study.id, case_ids=sorted(taken.case_ids)
        )
        session.flush()
        # Before the commit: if we stop here, the rows are still there to erase again.
        for sha256, kind in files:
            images.erase(home, sha256, kind)
        model_files.erase(session, home, study, [sha256 for sha256, _ in files])
        for folder in doomed:
            shutil.rmtree(folder, ignore_errors=True)
    home.db.forget_deleted(spared=IMPERSONAL)
    return taken


def _without_names(outcome: dict[str, object]) -> dict[str, object]:
    if "cause" in outcome:
        return {"cause": "The cause was removed when a patient was erased."}
    return outcome | {
        "refused": [],
        "notes": ["File names were removed when a patient was erased."],
    }


def _linked(session: Session, study: Study, taken: Extent) -> Sequence[int]:
    """The cases of each group that may fall apart."""
    filmed = select(Frame.case_id).where(among(session, Frame.clip_id, taken.clip_ids))
    losing = among(session, Case.id, {*taken.case_ids, *session.scalars(filmed)})
    leaders = among(session, GROUP, session.scalars(select(GROUP).where(losing)).all())
    return session.scalars(select(Case.id).where(Case.study_id == study.id, leaders)).all()


def _delete_rows(session: Session, taken: Extent) -> list[tuple[str, str]]:
    """Returns the hash and format of each image that no other case holds."""
    frozen = select(SnapshotCase.snapshot_id).where(
        among(session, SnapshotCase.case_id, taken.case_ids)
    )
    session.execute(update(Snapshot).where(Snapshot.id.in_(frozen)).values(altered_by_erasure=True))
    session.execute(
        update(Model).where(Model.snapshot_id.in_(frozen)).values(trained_on_erased=True)
    )
    held = select(Frame.image_id).where(among(session, Frame.case_id, taken.case_ids))
    image_ids = set(session.scalars(held))
    session.execute(delete(PathologyLine).where(among(session, PathologyLine.id, taken.line_ids)))
    session.execute(delete(Case).where(among(session, Case.id, taken.case_ids)))
    filmed = update(Case).where(among(session, Case.clip_id, taken.clip_ids))
    session.execute(filmed.values(clip_id=None, start=None, end=None))
    _forget_video_names(session, taken.clip_ids)
    session.execute(delete(Clip).where(among(session, Clip.id, taken.clip_ids)))
    unused = ~select(Frame.id).where(Frame.image_id == Image.id).exists()
    orphans = delete(Image).where(among(session, Image.id, image_ids), unused)
    return [
        (sha256, kind)
        for sha256, kind in session.execute(orphans.returning(Image.sha256, Image.format))
    ]


def _forget_misfiling(session: Session, study: Study, spellings: list[str]) -> None:
    """After a case's patient is corrected, the wrong id is still in snapshots and its parents."""
    ours = Case.study_id == study.id
    misfiled = update(Case).where(ours, among(session, Case.patient, spellings))
    session.execute(misfiled.values(patient=None))
    changed = select(CaseChange.case_id).join(Case, Case.id == CaseChange.case_id).where(ours)
    named = SnapshotCase.contents["patient"].as_string().in_(spellings)
    stale = select(SnapshotCase).where(SnapshotCase.case_id.in_(changed), named)
    for frozen in session.scalars(stale).all():
        frozen.contents = frozen.contents | {"patient": None}
        session.get_one(Snapshot, frozen.snapshot_id).altered_by_erasure = True


def _forget_video_names(session: Session, clip_ids: set[int]) -> None:
    """A video's name may name the patient, and other patients' cases of it are named after it."""
    filmed = among(session, Frame.clip_id, clip_ids)
    left = select(Case, Clip.name).join_from(Case, Frame).join(Clip, Clip.id == Frame.clip_id)
    for case, video in session.execute(left.where(filmed).distinct()).all():
        if case.name.startswith(video):
            study = session.get_one(Study, case.study_id)
            case.name = free_name(session, study, ERASED_VIDEO + case.name.removeprefix(video))
        for frozen in session.scalars(select(SnapshotCase).filter_by(case_id=case.id)).all():
            if frozen.contents.get("name", "").startswith(video):
                frozen.contents = frozen.contents | {"name": case.name}
                session.get_one(Snapshot, frozen.snapshot_id).altered_by_erasure = True
    session.execute(update(Frame).where(filmed).values(clip_id=None, file=ERASED_VIDEO))
