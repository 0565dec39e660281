"""Deciding which case each decoded file belongs to, and writing the rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from polypdesk.core import arrivals, images
from polypdesk.core.durable import sync
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.decoding import Decoded
from polypdesk.core.intake.files import Incoming
from polypdesk.core.intake.matching import awaited, stem
from polypdesk.core.names import fold, unused_name
from polypdesk.core.report import Report
from polypdesk.core.tables.manifest import ManifestRow
from polypdesk.db.statements import STORE_LOCK, among, insert_many, lock
from polypdesk.db.tables import Case, CaseChange, Clip, Frame, Image, Moment, Study
from polypdesk.db.terms import CaseStatus, Light

DETAILS = ("patient", "date", "specimen", "site", "size_mm")
TAGS = Frame.id, Frame.light, Frame.magnified
UNLISTED = ManifestRow(0, "", *[None] * 9)
# An origin, a folder within it, a patient, and where the origin lies.
FolderKey = tuple[str, str, str, Path | None]


class CasePer(StrEnum):
    FILE = "file"
    FOLDER = "folder"
    FRAME = "frame"


@dataclass(slots=True, eq=False)
class Slot:
    """A case that this import makes or adds to."""

    name: str
    id: int | None = None
    status: CaseStatus = CaseStatus.NO_FRAMES
    values: dict[str, Any] = field(default_factory=dict)
    changed: bool = False


class Placement:
    """One import's worth of new cases, frames and clips. Use it in a single transaction."""

    def __init__(
        self, session: Session, home: Home, study: Study, case_per: CasePer, report: Report
    ) -> None:
        self.session, self.home, self.study = session, home, study
        self.case_per, self.report = case_per, report
        self._slots: dict[str, Slot] = {}
        self._folders: dict[FolderKey, Slot] = {}
        self._frames: list[tuple[Slot, images.Staged, dict[str, Any]]] = []
        self._placed: list[tuple[Incoming, Slot]] = []
        self._elsewhere: list[str] = []
        self._differing: list[str] = []
        self._uncut: list[str] = []
        self._tagged: list[dict[str, Any]] = []
        self._awaited: dict[Incoming, str] = {}

    def place(
        self, decoded: Sequence[Decoded], rows: Mapping[Incoming, ManifestRow]
    ) -> list[tuple[Incoming, int]]:
        """Write everything, and return the case of each file, whether new or a duplicate."""
        lock(self.session, STORE_LOCK)
        lock(self.session, self.study.id)
        self._load(decoded)
        waiting = [name for name, row in self._cases.items() if row.status == CaseStatus.NO_FRAMES]
        if waiting and self.case_per == CasePer.FILE:
            self._awaited = awaited(waiting, [each.file for each in decoded])
        for each in decoded:
            self._remember_folder(each)
        for each in decoded:
            try:
                self._place(each, rows.get(each.file, UNLISTED))
            except Refused as error:
                self.report.refuse(each.file.name, error)
        self._write()
        notes = self.report.note_some
        notes("Copies of frames that are already in another case", self._elsewhere)
        notes(
            "Details that differ from the case's own were not changed",
            [*dict.fromkeys(self._differing)],
        )
        notes("Whole procedures, to be cut into cases on the Videos page", self._uncut)
        bare = [name for name in waiting if self._existing(name).status == CaseStatus.NO_FRAMES]
        notes("Cases from a table that still have no frames", bare)
        return [(file, slot.id) for file, slot in self._placed if slot.id]

    def _load(self, decoded: Sequence[Decoded]) -> None:
        study = Case.study_id == self.study.id
        columns = [getattr(Case, name) for name in (*DETAILS, "clip_id", "start", "end")]
        self._cases = {
            row.name: row
            for row in self.session.execute(
                select(Case.id, Case.name, Case.status, *columns).where(study)
            )
        }
        self._taken = set(self._cases)
        hashes = {staged.sha256 for each in decoded for staged, _ in each.pictures}
        held = select(Image.sha256, Case.name, Frame.file, *TAGS).join_from(Image, Frame)
        held = held.join(Case).where(study, among(self.session, Image.sha256, hashes))
        # Of the cases that hold an image, the latest is the one that was not merged or split.
        self._held: dict[str, tuple[str, str, Sequence[Any]]] = {
            sha256: (name, file, tags)
            for sha256, name, file, *tags in self.session.execute(held.order_by(Case.id))
        }
        parts = select(Case.name).join(CaseChange, CaseChange.case_id == Case.id)
        parts = parts.where(study, CaseChange.what == CaseChange.made_by("Split"))
        self._split = set(self.session.scalars(parts))
        clips = self.session.scalars(select(Clip).filter_by(study_id=self.study.id))
        self._clips = {clip.sha256: clip for clip in clips}

    def _remember_folder(self, each: Decoded) -> None:
        """A folder that was imported before is known by its files, never by its name alone."""
        for staged, _ in each.pictures if self.case_per == CasePer.FOLDER else []:
            name, file, _ = self._held.get(staged.sha256, ("", "", ()))
            if file == each.file.source:
                self._folders[_folder_key(each)] = self._existing(name)

    def _place(self, each: Decoded, row: ManifestRow) -> None:
        details = {name: getattr(row, name) for name in DETAILS}
        details |= {"patient": row.patient or each.patient, "date": row.date or each.date}
        if each.clip and each.clip.sha256 in self._clips:
            return self._duplicate_clip(each, self._clips[each.clip.sha256], row, details)
        fresh = {s.sha256: (s, time) for s, time in each.pictures if s.sha256 not in self._held}
        if each.pictures and not fresh:
            return self._duplicate(each, row, details)
        if (named := row.case or self._awaited.get(each.file)) and named in self._taken:
            self._check_patient(self._existing(named), details["patient"])
        clip = self._add_clip(each, row, details) if each.clip else None
        slot = None
        for number, (staged, time) in enumerate(fresh.values(), start=1):
            if slot is None or (self.case_per == CasePer.FRAME and not row.case):
                slot = self._slot(each, row, number if len(fresh) > 1 else None)
                self._fill(slot, details)
                self._placed.append((each.file, slot))
                if clip and self.case_per != CasePer.FRAME and not slot.values.get("clip_id"):
                    self._fill(slot, {"clip_id": clip.id, "start": 0.0, "end": clip.seconds})
            if slot.status == CaseStatus.NO_FRAMES:
                slot.status, slot.changed = CaseStatus.ACTIVE, True
            frame = {"file": each.file.source, "clip_id": clip and clip.id, "time": time}
            frame |= {"light": row.light or Light.UNKNOWN, "magnified": row.magnified}
            self._frames.append((slot, staged, frame))
            self._held[staged.sha256] = (slot.name, each.file.source, ())
        if not fresh:
            self._uncut.append(each.file.name)
        self.report.added += 1
        return None

    def _slot(self, each: Decoded, row: ManifestRow, number: int | None) -> Slot:
        if row.case:
            return self._existing(row.case) if row.case in self._taken else self._new(row.case)
        if self.case_per != CasePer.FOLDER:
            loose = f" #{number}" if number and self.case_per == CasePer.FRAME else ""
            return self._new(self._awaited.get(each.file) or stem(each.file.name) + loose)
        key = _folder_key(each, row.patient)
        if key not in self._folders:
            known = self._folders.get(_folder_key(each))
            same = known and fold(known.values.get("patient") or "") in ("", key[2])
            name = key[1] or stem(key[0]) or stem(each.file.name)
            self._folders[key] = known if known and same else self._new(name)
        return self._folders[key]

    def _new(self, name: str) -> Slot:
        """A clash of names makes a new name, unless that case has been waiting for its frames."""
        if name in self._cases and self._existing(name).status == CaseStatus.NO_FRAMES:
            return self._existing(name)
        name = unused_name(name, self._taken)
        self._taken.add(name)
        return self._slots.setdefault(name, Slot(name))

    def _existing(self, name: str) -> Slot:
        if name not in self._slots:
            values = self._cases[name]._asdict()
            identity = values.pop("name"), values.pop("id"), values.pop("status")
            self._slots[name] = Slot(*identity, values)
        return self._slots[name]

    def _check_patient(self, slot: Slot, patient: str | None) -> None:
        if slot.status == CaseStatus.REPLACED:
            raise Refused(
                f"Case {slot.name!r} was merged or split. Name the case that replaced it."
            )
        if patient and fold(slot.values.get("patient") or patient) != fold(patient):
            raise Refused(f"Case {slot.name!r} is another patient's. Give this case its own name.")

    def _fill(self, slot: Slot, details: dict[str, Any]) -> None:
        for name, value in details.items():
            if value is not None and slot.values.get(name) is None:
                slot.values[name], slot.changed = value, True
            elif value is not None and slot.values[name] != value:
                self._differing.append(f"{name.removesuffix('_mm')} of {slot.name}")

    def _duplicate(self, each: Decoded, row: ManifestRow, details: dict[str, Any]) -> None:
        """The same file again may bring details. A copy under another name brings nothing."""
        self.report.duplicates += 1
        for staged, _ in each.pictures:
            name, file, tags = self._held[staged.sha256]
            same_file = f"/{file}".endswith(f"/{each.file.name}")
            if name != row.case and (row.case or not same_file):
                self._elsewhere.append(f"{each.file.name} (in {name})")
            # What was written about a case before it was split may be about the other part.
            if name == row.case or (same_file and name not in self._split):
                self._fill(self._existing(name), details)
                self._placed.append((each.file, self._existing(name)))
            if same_file and tags:
                self._tag(each.file, row, *tags)

    def _duplicate_clip(
        self, each: Decoded, clip: Clip, row: ManifestRow, details: dict[str, Any]
    ) -> None:
        self.report.duplicates += 1
        if not f"/{clip.file}".endswith(f"/{each.file.name}"):
            return
        clip.patient, clip.date = clip.patient or details["patient"], clip.date or details["date"]
        if row.light and clip.light == Light.UNKNOWN:
            clip.light = row.light
        frames = select(Case.name, *TAGS).join_from(Case, Frame).where(Frame.clip_id == clip.id)
        current: Iterable[Any] = self.session.execute(
            frames.where(Case.status != CaseStatus.REPLACED)
        )
        for name, *tags in current:
            self._tag(each.file, row, *tags)
            slot = self._existing(name)
            stretch = [slot.values[key] for key in ("clip_id", "start", "end")]
            if stretch == [clip.id, 0.0, clip.seconds]:
                self._fill(slot, details)
                self._placed.append((each.file, slot))
            else:
                self._fill(slot, {key: details[key] for key in ("patient", "date")})

    def _tag(
        self, file: Incoming, row: ManifestRow, frame_id: int, light: Light, magnified: bool | None
    ) -> None:
        had = {"light": None if light == Light.UNKNOWN else light, "magnified": magnified}
        for key, value in had.items():
            if (given := getattr(row, key)) in (None, Light.UNKNOWN, value):
                continue
            if value is None:
                self._tagged.append({"id": frame_id, key: given})
            else:
                self._differing.append(f"{key} of {file.name}")

    def _add_clip(self, each: Decoded, row: ManifestRow, details: dict[str, Any]) -> Clip:
        assert each.clip
        scan = each.clip.scan
        if scan is None:
            raise Refused("A patient was erased during this import. Import this file again.")
        clip = self._clips[each.clip.sha256] = Clip(
            study_id=self.study.id,
            sha256=each.clip.sha256,
            name=row.case or stem(each.file.name),
            file=each.file.source,
            seconds=scan.seconds,
            field=list(scan.field),
            patient=details["patient"],
            date=details["date"],
            light=row.light or Light.UNKNOWN,
        )
        self.session.add(clip)
        self.session.flush()
        judged = ("time", "quality", "usable", "frozen", "likeness")
        moments = [
            {"clip_id": clip.id, "number": number}
            | {name: getattr(moment, name) for name in judged}
            for number, moment in enumerate(scan.moments)
        ]
        insert_many(self.session, Moment, moments)
        target = self.home.clip(clip.code)
        target.parent.mkdir(exist_ok=True)
        arrivals.announce(self.home, [target])
        each.clip.folder.rename(target)
        sync([target, target.parent])
        return clip

    def _write(self) -> None:
        session, slots = self.session, self._slots.values()
        blank = dict.fromkeys((*DETAILS, "clip_id", "start", "end"))
        old = [{"id": s.id, "status": s.status} | s.values for s in slots if s.id and s.changed]
        session.execute(update(Case), old)
        session.execute(update(Frame), self._tagged)
        new = [slot for slot in slots if slot.id is None]
        rows = [{"study_id": self.study.id, "name": s.name} | blank | s.values for s in new]
        insert_many(session, Case, rows)
        named = among(session, Case.name, [slot.name for slot in new])
        made = select(Case.name, Case.id).where(Case.study_id == self.study.id, named)
        for name, case_id in session.execute(made):
            self._slots[name].id = case_id
        ids = images.store(session, self.home, (staged for _, staged, _ in self._frames))
        frames = [
            frame | {"case_id": slot.id, "image_id": ids[staged.sha256]}
            for slot, staged, frame in self._frames
        ]
        insert_many(session, Frame, frames)
        self.report.new_cases, self.report.new_frames = len(new), len(frames)


def _folder_key(each: Decoded, patient: str | None = None) -> FolderKey:
    """Two patients' files never make one case, even from one folder."""
    folder = each.file.name.rpartition("/")[0]
    return each.file.origin, folder, fold(patient or each.patient or ""), each.file.root
