"""A study as CSV tables: cases, frames, the reads that stand, and every row of their history."""

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import Select, exists, func, select
from sqlalchemy.orm import Session, aliased

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.labels import STANDING_HISTOLOGY
from polypdesk.core.errors import Refused
from polypdesk.core.exports.pseudonyms import patient_pseudonym
from polypdesk.core.home import Home
from polypdesk.core.intake.report import Watch
from polypdesk.core.reading.schemes import CHOICES, NOT_ASKED
from polypdesk.core.tables.cells import as_text
from polypdesk.db.tables import Assignment, Case, Frame, Histology, Image, Read, Study, User
from polypdesk.db.terms import CaseStatus, ReadKind, Role, Turn

FILES = ("cases.csv", "frames.csv", "reads.csv", "history.csv")
TRUTH = {True: "true", False: "false", None: ""}

Rows = Iterator[Sequence[object]]


def export_tables(
    home: Home, admin: User, study: Study, out: Path, *, identified: bool, watch: Watch
) -> dict[str, int]:
    """Write FILES into a folder that holds none of them, and return each one's number of rows."""
    require(admin, Role.ADMIN)
    if taken := [name for name in FILES if (out / name).exists()]:
        raise Refused(f"{out / taken[0]} already exists. Export to another folder.")
    with home.db.write() as session:
        action = "study.exported_identified" if identified else "study.exported"
        audit.record(session, admin, action, study_id=study.id)
    try:
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out) as partial, home.db.read() as session:
            tables = _Tables(session, study, identified)
            sources = tables.cases(), tables.frames(), tables.reads(), tables.reads(history=True)
            counts = {}
            for name, rows, done in zip(FILES, sources, (0, 0.15, 0.25, 0.6), strict=True):
                watch.step(done, f"Writing {name}")
                counts[name] = _write(Path(partial, name), rows)
            for name in FILES:
                shutil.move(Path(partial, name), out / name)
    except OSError as error:
        raise Refused(f"Cannot write to {out}: {error.strerror}.") from None
    return counts


def _write(path: Path, rows: Rows) -> int:
    count = 0
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(next(rows))
        for count, row in enumerate(rows, start=1):  # noqa: B007
            writer.writerow(row)
    return count


def _text(value: str | None) -> str:
    return as_text(value) if value else ""


class _Tables:
    """Rows come in the order of the cases' random codes, so that order tells nothing."""

    def __init__(self, session: Session, study: Study, identified: bool) -> None:
        self.connection, self.study, self.identified = session.connection(), study, identified
        self.in_study = Case.study_id == study.id
        self.current = self.in_study, Case.status != CaseStatus.REPLACED
        self.case = Case.name if identified else Case.code

    def _rows(self, statement: Select[*tuple[Any, ...]]) -> Iterable[Any]:
        return self.connection.execute(statement.execution_options(yield_per=5000))

    def cases(self) -> Rows:
        columns = ["case", "label", "source", "status", "group", "patient", "histology"]
        columns += ["subtype", "grade", "size_mm", "frames", "reads"]
        private = ["pseudonym", "date", "specimen", "site", "pathology_text"]
        yield columns + private * self.identified
        leader = aliased(Case)
        frames = select(func.count()).where(Frame.case_id == Case.id, ~Frame.dropped)
        reads = select(func.count()).where(Assignment.case_id == Case.id)
        reads = reads.where(Assignment.turn == Turn.READ, Assignment.round == 1)
        listing = (
            select(
                *(self.case, Case.label, Case.source, Case.status),
                *(func.coalesce(leader.code, Case.code), Case.patient),
                *(Histology.answer, Histology.subtype, Histology.grade, Case.size_mm),
                *(frames.scalar_subquery(), reads.scalar_subquery()),
                *(Case.code, Case.date, Case.specimen, Case.site, Histology.text),
            )
            .outerjoin_from(Case, Histology, STANDING_HISTOLOGY)
            .outerjoin(leader, leader.id == Case.group_id)
        )
        for row in self._rows(listing.where(*self.current).order_by(Case.code)):
            case, label, source, status, group, patient, *rest = row[:-5]
            values = [_text(case), label, source, status, group.replace("case", "group", 1)]
            values += [self._patient(patient), *rest]
            yield [*values, *row[-5:-3], *map(_text, row[-3:])] if self.identified else values

    def _patient(self, patient: str | None) -> str:
        if self.identified or not patient:
            return _text(patient)
        return patient_pseudonym(self.study, patient)

    def frames(self) -> Rows:
        columns = ["case", "frame", "light", "magnified", "width", "height", "dropped"]
        yield columns + ["file", "time", "sha256"] * self.identified
        listing = select(
            *(self.case, Frame.code, Frame.light, Frame.magnified, Image.width, Image.height),
            *(Frame.dropped, Frame.file, Frame.time, Image.sha256),
        )
        listing = listing.join_from(Case, Frame).join(Image).where(*self.current)
        for row in self._rows(listing.order_by(Case.code, Frame.id)):
            case, frame, light, magnified, width, height, dropped, file, time, sha256 = row
            values = [_text(case), frame, light, TRUTH[magnified], width, height, TRUTH[dropped]]
            yield [*values, _text(file), time, sha256] if self.identified else values

    @cached_property
    def _frame_names(self) -> tuple[dict[int, str], Callable[[int], dict[str, str]]]:
        """An identified box also names its picture, by which another study can find the frame."""
        frames = select(Frame.id, Frame.code).join(Case).where(self.in_study)
        codes = dict(self.connection.execute(frames).all())
        if not self.identified:
            return codes, lambda frame: {"frame": codes[frame]}
        pictures = select(Frame.id, Image.sha256).join_from(Case, Frame).join(Image)
        hashes = dict(self.connection.execute(pictures.where(self.in_study)).all())
        return codes, lambda frame: {"frame": codes[frame], "sha256": hashes[frame]}

    def reads(self, *, history: bool = False) -> Rows:
        """Those that stand: a reader's last unaided answer, and their last one if it is aided."""
        columns = ["case", "reader", "level", "label", "round", "aided", *CHOICES, "seconds"]
        columns += ["flagged", "boxes", "frames_seen", "frames_without_lesion", "protocol_version"]
        yield columns + ["kind", "sequence"] * history + ["note", "made_at"] * self.identified
        codes, box_frames = self._frame_names
        names = self.connection.execute(
            select(User.id, User.name if self.identified else User.code)
        )
        readers = {user_id: _text(name) for user_id, name in names}
        case_text = cache(_text) if self.identified else str
        listing = select(
            *(self.case, Read.reader_id, Read.level, Read.answer, Read.round, Read.aided),
            *(Read.findings, Read.seconds, Read.flagged, Read.boxes, Read.frames_seen),
            *(Read.frames_without_lesion, Read.protocol_version, Read.kind, Read.sequence),
            *((Read.note, Read.made_at) if self.identified else ()),
        ).join_from(Case, Read)
        stands = exists().where(
            Assignment.case_id == Read.case_id,
            (Assignment.read_id == Read.id) | (Assignment.unaided_read_id == Read.id),
        )
        listing = listing.where(self.in_study) if history else listing.where(*self.current, stands)
        for row in self._rows(listing.order_by(Case.code, Read.id)):
            case, reader, level, answer, round_, aided, findings, seconds, flagged = row[:9]
            boxes, seen, without, version, kind, sequence = row[9:15]
            values = [case_text(case), readers[reader], level, answer, round_, TRUTH[aided]]
            absent = NOT_ASKED if kind is ReadKind.ANSWER else ""
            values += [findings.get(key, absent) for key in CHOICES]
            values += [
                seconds,
                TRUTH[flagged],
                json.dumps([box | box_frames(box["frame"]) for box in boxes]) if boxes else "",
                " ".join([codes[frame] for frame in seen]),
                " ".join([codes[frame] for frame in without]),
                version,
            ]
            if history:
                values += [kind, sequence]
            if self.identified:
                values += [_text(row[15]), row[16].isoformat() if row[16] else ""]
            yield values
