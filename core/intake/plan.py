"""Which rows of a table of reads are new, and what each will be stored as."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.errors import Refused
from polypdesk.core.intake.boxes import Boxes
from polypdesk.core.intake.directory import Directory
from polypdesk.core.intake.matching import stem
from polypdesk.core.intake.readers import Readers
from polypdesk.core.reading import blinding
from polypdesk.core.reading.standing import Entry
from polypdesk.core.report import Report
from polypdesk.core.tables.cells import quoted
from polypdesk.core.tables.reads import ReadRow
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, CaseChange, Exposure, Read, Study, now
from polypdesk.db.terms import Answer, Level, ReadKind

# A case, a reader and a round.
Seat = tuple[int, int, int]


class Planned(NamedTuple):
    """A row of the reads table, stored or to be stored. Until it is, its id is provisional."""

    id: int
    sequence: int
    kind: ReadKind
    aided: bool
    protocol_version: int | None
    level: Level
    answer: Answer | None
    made_at: dt.datetime | None
    seconds: float | None
    findings: dict[str, str]
    note: str | None
    flagged: bool
    boxes: list[dict[str, int]]

    @property
    def entry(self) -> Entry:
        return Entry(self.id, self.sequence, self.kind, self.aided)


class _Offer(NamedTuple):
    row: ReadRow
    level: Level
    boxes: list[dict[str, int]]


# Above every stored id, so that a new read follows the stored ones of its sequence number.
_PROVISIONAL = 2**62


def _named_by_case(rows: Sequence[ReadRow]) -> Sequence[ReadRow]:
    """Where readers answered file by file, or no case is named, each file is a case."""
    if not any(row.file for row in rows):
        return rows
    seats = {(row.case, row.reader, row.round) for row in rows}
    by_file = len({(row.case, row.reader, row.round, row.file) for row in rows}) > len(seats)
    return [
        ReadRow(row.line, stem(row.file), *row[2:])
        if row.file and (by_file or not row.case)
        else row
        for row in rows
    ]


class Plan:
    """Which rows become new reads. `introduce` deals with the cases that a table brings."""

    def __init__(
        self,
        directory: Directory,
        introduce: Callable[[Iterable[str]], int],
        rows: Sequence[ReadRow],
        report: Report,
        name: str,
    ) -> None:
        self.session, self.report, self.name = directory.session, report, name
        self.readers, boxes = Readers(self.session, directory.study), Boxes(directory)
        if directory.labels_only:
            rows = _named_by_case(rows)
            report.new_cases = introduce(filter(None, (row.case for row in rows)))
        find_case = cache(directory.find)
        offers: dict[Seat, list[_Offer]] = defaultdict(list)
        for row in rows:
            try:
                case_id = find_case(row.case, row.file)
                if case_id is None:
                    wanted = " or ".join(map(quoted, filter(None, (row.case, row.file))))
                    raise Refused(f"the study has no case {wanted}; import its frames first")
                placed = boxes.place(case_id, row) if row.boxes else []
                reader_id, level = self.readers.find(row.reader, row.level)
            except Refused as error:
                self._refuse(row, str(error).rstrip("."))
            else:
                offers[case_id, reader_id, row.round].append(_Offer(row, level, placed))
        self._parents = _parents(self.session, directory.study)
        replaced = {parent for parents in self._parents.values() for parent in parents}
        self.stored = _stored(self.session, {seat[0] for seat in offers} | replaced)
        self._exposed = set(self.session.scalars(select(Exposure.user_id).distinct()))
        self.fresh = {s: new for s, given in offers.items() if (new := self._news(s, given))}
        report.added += sum(map(len, self.fresh.values()))
        self.readers.describe(report)
        if boxes.without_frames:
            report.notes.append(
                f"Boxes left out, as their cases have no frames: {boxes.without_frames:,}. "
                "Import the frames, then this file again, to get them."
            )

    def _refuse(self, row: ReadRow, cause: str) -> None:
        self.report.refuse(self.name, f"Row {row.line}: {cause}.")

    def _news(self, seat: Seat, offers: list[_Offer]) -> list[Planned]:
        if len(offers) > 1:
            ordered = _in_order(offers)
            if ordered is None:
                for offer in offers:
                    self._refuse(offer.row, "the reader gives this case several answers; keep one")
                return []
            self.report.duplicates += len(offers) - len(ordered)
            offers = ordered
        earlier = self.stored.get(seat, [])
        own = {read.answer for read in earlier if read.protocol_version} if earlier else ()
        history = list(earlier)
        for offer in offers:
            row = offer.row
            known = history and _is_known(offer, history)
            if known or row.answer in own or (self._parents and self._was_of_a_parent(seat, offer)):
                self.report.duplicates += 1
            elif any(own):
                self._refuse(row, "the reader gave another answer in Polypdesk, which stands")
            else:
                history.append(self._read(seat, offer, history))
        return history[len(earlier) :]

    def _was_of_a_parent(self, seat: Seat, offer: _Offer) -> bool:
        """A merged or split case takes over a name, but not the reads made under that name."""
        return any(
            _is_known(offer._replace(boxes=[]), self.stored.get(old, []))
            or self._was_of_a_parent(old, offer)
            for old in ((parent, seat[1], seat[2]) for parent in self._parents.get(seat[0], ()))
        )

    def _read(self, seat: Seat, offer: _Offer, history: list[Planned]) -> Planned:
        row, sequence, aided = offer.row, 1, offer.row.aided
        if history:
            # An older export goes into the history, and does not undo a later change of mind.
            times = [read.made_at for read in history if read.made_at]
            outdated = row.made_at and times and row.made_at < max(times)
            sequence = 0 if outdated else max(read.sequence for read in history) + 1
            # A format that cannot tell of aid does not make a known read unaided.
            aided = aided or row.made_at in {r.made_at for r in history if r.aided and r.made_at}
        if not aided and row.made_at and seat[1] in self._exposed:
            aided = blinding.exposed(self.session, seat[1], seat[0], before=row.made_at)
        kind = ReadKind.ANSWER if row.answer else ReadKind.SKIP
        return Planned(
            _PROVISIONAL + len(history), sequence, kind, aided, None, offer.level, row.answer,
            row.made_at, row.seconds, row.findings, row.note, row.flagged, offer.boxes,
        )  # fmt: skip


def _in_order(offers: list[_Offer]) -> list[_Offer] | None:
    """One reader's rows on a case, by time. None if their order matters and is not known."""
    # Answers on different files of one case are rivals, not a change of mind.
    if len({o.row.file for o in offers}) == 1 and all(o.row.made_at for o in offers):
        return sorted(offers, key=lambda offer: offer.row.made_at or now())
    given = {(o.row.aided, o.row.answer) for o in offers if o.row.answer}
    if len(given) != len({aided for aided, _ in given}):
        return None
    merged: dict[bool, _Offer] = {}
    for offer in sorted(offers, key=lambda o: (o.row.aided, o.row.answer is not None)):
        boxes = merged[offer.row.aided].boxes if offer.row.aided in merged else []
        more = [box for box in offer.boxes if box not in boxes]
        merged[offer.row.aided] = offer._replace(boxes=boxes + more)
    return list(merged.values())


def _is_known(offer: _Offer, history: list[Planned]) -> bool:
    """Whether a read already says all that this row says. Exports leave things out."""
    row = offer.row
    if row.made_at:
        alike = [read for read in history if read.made_at == row.made_at]
    else:
        alike = [read for read in history if read.aided == row.aided]
    if not alike:
        return False
    read = max(alike, key=lambda read: (read.sequence, read.id))
    return (
        read.answer == row.answer
        and row.level in (None, read.level)
        and read.aided >= row.aided
        and read.flagged >= row.flagged
        and read.findings.items() >= row.findings.items()
        and row.note in (None, read.note)
        and offer.boxes in ([], read.boxes)
    )


def _parents(session: Session, study: Study) -> dict[int, list[int]]:
    links = select(CaseChange.case_id, Case.id).join(Case, Case.id == CaseChange.parent_id)
    parents = defaultdict(list)
    for case_id, parent_id in session.execute(links.where(Case.study_id == study.id)):
        parents[case_id].append(parent_id)
    return parents


def _stored(session: Session, case_ids: set[int]) -> dict[Seat, list[Planned]]:
    columns = (getattr(Read, name) for name in Planned._fields)
    listing = select(Read.case_id, Read.reader_id, Read.round, *columns)
    history = defaultdict(list)
    for row in session.connection().execute(listing.where(among(session, Read.case_id, case_ids))):
        history[row[:3]].append(Planned._make(row[3:]))
    return history
