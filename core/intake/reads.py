"""Importing reads that were made elsewhere: in a spreadsheet, Label Studio or CVAT."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit, studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import labels
from polypdesk.core.errors import Refused
from polypdesk.core.intake.directory import Directory
from polypdesk.core.intake.matching import stem
from polypdesk.core.intake.report import Report
from polypdesk.core.reading import blinding
from polypdesk.core.reading.standing import Entry, standing
from polypdesk.core.tables.reads import ImportedBox, ReadRow
from polypdesk.db.statements import among, insert_many, lock
from polypdesk.db.tables import (
    Assignment,
    Enrolment,
    Exposure,
    Frame,
    Image,
    Read,
    Study,
    User,
    now,
)
from polypdesk.db.terms import Answer, Level, ReadKind, Role

# A case, a reader and a round.
Seat = tuple[int, int, int]


def bare_read(case: str, reader: str, level: Level | None, answer: Answer) -> ReadRow:
    return ReadRow(0, case, None, reader, level, answer, 1, False, None, None, {}, None, False, ())


def add_reads(
    session: Session,
    admin: User,
    study: Study,
    rows: Sequence[ReadRow],
    report: Report,
    *,
    name: str,
) -> None:
    """A row that was imported before adds nothing; one that has changed becomes a new read."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    directory = Directory(session, study)
    if directory.labels_only:
        rows = _named_by_case(rows)
        report.new_cases = directory.create(filter(None, (row.case for row in rows)))
    batch = _Batch(session, admin, study, directory)
    for row in rows:
        try:
            batch.take(row)
        except Refused as error:
            report.refuse(name, f"Row {row.line}: {str(error).rstrip('.')}.")
    batch.write(report, name)
    report.note_some("New accounts, which cannot sign in until invited", batch.new_readers)
    report.note_some("No level was given, so counted as novices", sorted(batch.unlevelled))
    audit.record(session, admin, "reads.imported", study_id=study.id, reads=report.added)


def _named_by_case(rows: Sequence[ReadRow]) -> Sequence[ReadRow]:
    """Where readers answered file by file, or no case is named, each file is a case."""
    if not any(row.file for row in rows):
        return rows
    seats = {(row.case, row.reader, row.round) for row in rows}
    by_file = len({(row.case, row.reader, row.round, row.file) for row in rows}) > len(seats)
    return [
        row._replace(case=stem(row.file)) if row.file and (by_file or not row.case) else row
        for row in rows
    ]


class _Batch:
    def __init__(self, session: Session, admin: User, study: Study, directory: Directory) -> None:
        self.session, self.admin, self.study, self.directory = session, admin, study, directory
        self.new_readers: list[str] = []
        self.unlevelled: set[str] = set()
        self.seats: dict[Seat, list[tuple[ReadRow, Level, list[dict[str, int]]]]] = defaultdict(
            list
        )
        self._reader = cache(self._find_reader)
        self._case = cache(directory.find)

    def take(self, row: ReadRow) -> None:
        case_id = self._case(row.case, row.file)
        if case_id is None:
            raise Refused(
                f"the study has no case {row.case or row.file!r}; import its frames first"
            )
        boxes = [self._box(case_id, row, box) for box in row.boxes] if row.boxes else []
        reader_id, level = self._reader(row.reader, row.level)
        self.seats[case_id, reader_id, row.round].append((row, level, list(filter(None, boxes))))

    def _find_reader(self, name: str, level: Level | None) -> tuple[int, Level]:
        user = self.session.scalar(select(User).filter_by(code=name))
        user = user or users.find_user(self.session, name)
        if user is None:
            user = users.add_user(self.session, self.admin, name, Role.ANNOTATOR)
            self.new_readers.append(user.name)
        enrolment = self.session.get(Enrolment, (self.study.id, user.id))
        if level is None and (enrolment is None or name in self.unlevelled):
            self.unlevelled.add(name)
        # A novice's reads never decide a label, so that is the safe level to assume.
        level = level or (enrolment.level if enrolment else Level.NOVICE)
        if user.password_hash is None:
            studies.enrol(self.session, self.admin, self.study, user, level)
        return user.id, level

    def _box(self, case_id: int, row: ReadRow, box: ImportedBox) -> dict[str, int]:
        """In upright, uncropped pixels; empty if the study has no frames to put it on."""
        if self.directory.labels_only:
            return {}
        frames = select(Frame.id, Image.width, Image.height).join(Image)
        frames = frames.where(Frame.case_id == case_id)
        if wanted := box.frame or row.file:
            named = [frame for _, frame in self.directory.files.find(wanted)]
            frames = frames.where(Frame.id.in_(named)) if named else frames
        found = self.session.execute(frames).all()
        if len(found) != 1:
            raise Refused("its box does not say which frame of the case it is on")
        frame_id, width, height = found[0]
        across, down = (width / 100, height / 100) if box.percent else (1, 1)
        left, right = (min(width, max(0, round(x * across))) for x in (box.x, box.x + box.width))
        top, bottom = (min(height, max(0, round(y * down))) for y in (box.y, box.y + box.height))
        if left == right or top == bottom:
            raise Refused("its box lies outside the frame")
        return {
            "frame": frame_id,
            "x": left,
            "y": top,
            "width": right - left,
            "height": bottom - top,
        }

    def write(self, report: Report, name: str) -> None:
        session, case_ids = self.session, {seat[0] for seat in self.seats}
        history = self._stored(case_ids)
        exposed = set(session.scalars(select(Exposure.user_id).distinct()))
        rows, stored_at = [], now()
        for seat, entries in self.seats.items():
            earlier = history.get(seat, [])
            sequence = max(read.sequence for read in earlier) if earlier else 0
            if len(entries) > 1 and not _put_in_order(entries):
                for row, _, _ in entries:
                    cause = "the reader gives this one case several answers; keep one"
                    report.refuse(name, f"Row {row.line}: {cause}.")
                continue
            known = {read.client_id for read in earlier}
            for row, level, boxes in entries:
                client_id = _client_id(row, level)
                own = [read for read in earlier if read.protocol_version and read.answer]
                if client_id in known or any(read.answer == row.answer for read in own):
                    report.duplicates += 1
                    continue
                if own:
                    cause = "the reader gave another answer in Polypdesk, which stands"
                    report.refuse(name, f"Row {row.line}: {cause}.")
                    continue
                known.add(client_id)
                sequence += 1
                aided = row.aided or (
                    seat[1] in exposed
                    and row.made_at is not None
                    and blinding.exposed(session, seat[1], seat[0], before=row.made_at)
                )
                rows.append(
                    {
                        "case_id": seat[0],
                        "reader_id": seat[1],
                        "round": seat[2],
                        "client_id": client_id,
                        "sequence": sequence,
                        "level": level,
                        "kind": ReadKind.ANSWER if row.answer else ReadKind.SKIP,
                        "answer": row.answer,
                        "aided": aided,
                        "findings": row.findings,
                        "frames_seen": [],
                        "frames_without_lesion": [],
                        "boxes": boxes,
                        "note": row.note,
                        "flagged": row.flagged,
                        "seconds": row.seconds,
                        "made_at": row.made_at,
                        "stored_at": stored_at,
                    }
                )
        report.added += len(rows)
        if rows:
            self._insert(rows, history)
            labels.refresh(session, self.study, case_ids)

    def _stored(self, case_ids: set[int]) -> dict[Seat, list[Any]]:
        kept = (*Entry._fields, "client_id", "answer", "protocol_version")
        listing = select(
            Read.case_id, Read.reader_id, Read.round, *(getattr(Read, n) for n in kept)
        )
        history = defaultdict(list)
        mine = listing.where(among(self.session, Read.case_id, case_ids))
        for read in self.session.connection().execute(mine):
            history[read[0], read[1], read[2]].append(read)
        return history

    def _insert(self, rows: list[dict[str, Any]], history: dict[Seat, list[Any]]) -> None:
        session, case_ids = self.session, {row["case_id"] for row in rows}
        before = session.scalar(select(func.max(Read.id))) or 0
        insert_many(session, Read, rows)
        # Ids rise in the order of insertion, and the study's lock keeps other writers away.
        made = select(Read.id).where(Read.id > before, among(session, Read.case_id, case_ids))
        ids = session.connection().execute(made.order_by(Read.id)).scalars()
        levels = {}
        for read_id, row in zip(ids, rows, strict=True):
            seat = row["case_id"], row["reader_id"], row["round"]
            history[seat].append(Entry(read_id, row["sequence"], row["kind"], row["aided"]))
            levels[seat] = row["level"]
        keys = Assignment.case_id, Assignment.reader_id, Assignment.round
        held = select(*keys, Assignment.id).where(among(session, Assignment.case_id, case_ids))
        assigned = {row[:3]: row[3] for row in session.connection().execute(held)}
        fresh, changed = [], []
        for seat, level in levels.items():
            values = standing(history[seat])._asdict() | {"level": level}
            if seat in assigned:
                changed.append(values | {"id": assigned[seat]})
            else:
                place = {"case_id": seat[0], "reader_id": seat[1], "round": seat[2]}
                fresh.append(values | place | {"study_id": self.study.id})
        insert_many(session, Assignment, fresh)
        session.execute(update(Assignment), changed)


def _put_in_order(entries: list[tuple[ReadRow, Level, list[dict[str, int]]]]) -> bool:
    """Sort one reader's rows on a case by time. False if their order matters and is not known."""
    # Answers on different files of one case are rivals, not a change of mind.
    if len({row.file for row, _, _ in entries}) == 1 and all(row.made_at for row, _, _ in entries):
        entries.sort(key=lambda entry: entry[0].made_at or now())
        return True
    entries.sort(key=lambda entry: (entry[0].aided, entry[0].answer is not None))
    given = {(row.aided, row.answer) for row, _, _ in entries if row.answer}
    return len(given) == len({aided for aided, _ in given})


def _client_id(row: ReadRow, level: Level) -> str:
    """A read's content names it, so that importing it twice stores it once."""
    content = f"{level}|{row.answer}|{row.round}|{row.aided}|{row.made_at}|{row.flagged}|{row.note}"
    if row.findings or row.boxes:
        content += repr((sorted(row.findings.items()), [tuple(box) for box in row.boxes]))
    return hashlib.blake2b(content.encode(), digest_size=12).hexdigest()
