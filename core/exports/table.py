"""A snapshot as tables: cases, frames, the reads that stand, and every row of their history."""

import datetime as dt
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from polypdesk.core.exports.contents import Entry, Said, Still
from polypdesk.core.exports.folder import Column, Folder
from polypdesk.core.exports.sheets import Run, Typed, sheet, spelling
from polypdesk.core.reading.schemes import CHOICES, NOT_ASKED
from polypdesk.db.terms import CaseStatus, ReadKind


def _columns(**kinds: type) -> list[Column]:
    return [Column(*each) for each in kinds.items()]


# Each table has its public columns, and after them those of an identified export.
CASES = _columns(
    case=Typed, label=str, source=str, status=str, group=str, fold=int, split=str, patient=Typed,
    histology=str, subtype=str, grade=str, size_mm=float, frames=int, reads=int,
)  # fmt: skip
CASES_PRIVATE = _columns(
    pseudonym=str, date=dt.date, specimen=Typed, site=Typed, pathology_text=Typed
)
FRAMES = _columns(
    case=Typed, frame=str, light=str, magnified=bool, width=int, height=int, dropped=bool,
    field_x=int, field_y=int, field_width=int, field_height=int,
)  # fmt: skip
FRAMES_PRIVATE = _columns(file=Typed, time=float, sha256=str)
OPINION = _columns(reader=Typed, level=str, label=str, round=int, aided=bool)
FINDINGS = _columns(**dict.fromkeys(CHOICES, str))
PARTICULARS = _columns(
    seconds=float, flagged=bool, boxes=str, frames_seen=str, frames_without_lesion=str,
    protocol_version=int,
)  # fmt: skip
READS = _columns(case=Typed) + OPINION + FINDINGS + PARTICULARS
READS_PRIVATE = _columns(note=Typed, made_at=dt.datetime)
HISTORY = _columns(kind=str, sequence=int)
# How many runs of cells are remembered, for the many reads that say what others do.
SHARED = 4096
ABOUT = {
    "cases": "A row for each case, with its curated label and that label's source.",
    "frames": "A row for each frame, with its light, size and field of view.",
    "reads": "A row for each answer that stands, with its findings and boxes.",
    "history": "A row for each answer, skip and undo ever stored.",
}


def write(folder: Folder, entries: Iterable[Entry]) -> None:
    named = folder.order.identified
    private = READS_PRIVATE * named
    name, particulars, privately, found = (
        spelling(folder, columns) for columns in (READS[:1], PARTICULARS, READS_PRIVATE, FINDINGS)
    )
    opinion, step = (lru_cache(SHARED)(spelling(folder, each)) for each in (OPINION, HISTORY))

    @lru_cache(SHARED)
    def findings(kind: str, *pairs: tuple[str, str]) -> Run:
        given, absent = dict(pairs), NOT_ASKED if kind == ReadKind.ANSWER else None
        return found([given.get(key, absent) for key in CHOICES])

    with (
        sheet(folder, "cases", ABOUT["cases"], CASES + CASES_PRIVATE * named) as cases,
        sheet(folder, "frames", ABOUT["frames"], FRAMES + FRAMES_PRIVATE * named) as frames,
        sheet(folder, "reads", ABOUT["reads"], READS + private) as reads,
        sheet(folder, "history", ABOUT["history"], READS + HISTORY + private) as history,
    ):
        for entry in entries:
            current = entry.frozen.status != CaseStatus.REPLACED
            if current:
                cases(_case(entry, named))
                for dropped, stills in enumerate((entry.stills, entry.dropped)):
                    for still in stills:
                        frames(_frame(entry, still, bool(dropped), named))
            case = name([entry.name])
            for read in entry.history:
                row = case + opinion((read.reader, read.level, read.answer, read.round, read.aided))
                row += findings(read.kind, *read.findings.items())
                row += particulars(_particulars(entry, read, named))
                more = privately([read.note, read.made_at]) if named else row[:0]
                if current and read.id in entry.frozen.read_ids:
                    reads(row + more)
                history(row + step((read.kind, read.sequence)) + more)


def _case(entry: Entry, named: bool) -> list[Any]:
    case, (*histology, text) = entry.frozen, entry.histology
    row: list[Any] = [entry.name, case.label, case.source, case.status, entry.group]
    row += [case.fold, entry.split]
    readers = {read.reader for read in entry.reads if read.round == 1}
    row += [entry.patient, *histology, case.size_mm, len(entry.stills), len(readers)]
    return row + [case.code, case.date, case.specimen, case.site, text] * named


def _frame(entry: Entry, still: Still, dropped: bool, named: bool) -> list[Any]:
    frame = still.frozen
    row = [entry.name, still.code, frame.light, frame.magnified, still.width, still.height, dropped]
    return [*row, *frame.crop, *[still.file, still.time, frame.sha256] * named]


def _particulars(entry: Entry, read: Said, named: bool) -> list[Any]:
    code = entry.frame_codes.__getitem__
    return [
        *(read.seconds, read.flagged, _boxes(entry, read, named) if read.boxes else None),
        " ".join(sorted(map(code, read.frames_seen))),
        " ".join(sorted(map(code, read.frames_without_lesion))),
        read.protocol_version,
    ]


def _boxes(entry: Entry, read: Said, named: bool) -> str:
    """An identified box also names its picture, by which another study can find the frame."""
    stills = (*entry.stills, *entry.dropped) if named else ()
    hashes = {still.frozen.id: {"sha256": still.frozen.sha256} for still in stills}
    return json.dumps(
        [
            box | {"frame": entry.frame_codes[box["frame"]]} | hashes.get(box["frame"], {})
            for box in read.boxes
        ]
    )
