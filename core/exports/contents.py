"""A snapshot's cases with their frames and reads, a batch at a time, under the export's names."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import Integer, cast, null, select
from sqlalchemy.orm import Session

from polypdesk.core.curation.snapshots import FrozenCase, FrozenFrame
from polypdesk.core.exports import file_names
from polypdesk.core.exports.pseudonyms import group_pseudonym, patient_pseudonym
from polypdesk.core.pixels.picture import Box
from polypdesk.db.statements import among, side_by_side
from polypdesk.db.tables import Frame, Histology, Image, Read, Study, User

BATCH = 1000
# By fold.
SPLITS = ("train", "train", "train", "validation", "test")
_BY_READER = attrgetter("reader", "round", "sequence", "id")


class Still(msgspec.Struct, gc=False):
    """A frame as it is exported: `window` of the picture, in the file `name`."""

    frozen: FrozenFrame
    code: str
    width: int
    height: int
    file: str
    time: float | None
    name: str
    window: Box

    def place(self, box: dict[str, int]) -> Box | None:
        """A read's box in the exported file's pixels, or None if it is not in them."""
        if box["frame"] != self.frozen.id:
            return None
        part = Box(box["x"], box["y"], box["width"], box["height"]).within(self.window)
        return part and part._replace(x=part.x - self.window.x, y=part.y - self.window.y)


class Said(msgspec.Struct, gc=False):
    """A read. Its note and time are None unless the export is identified."""

    id: int
    reader: str
    sequence: int
    seconds: float | None
    round: int
    level: str
    kind: str
    answer: str | None
    aided: bool
    flagged: bool
    protocol_version: int | None
    findings: dict[str, str]
    boxes: list[dict[str, int]]
    frames_seen: list[int]
    frames_without_lesion: list[int]
    note: str | None = None
    made_at: dt.datetime | None = None


class Entry(msgspec.Struct, gc=False):
    frozen: FrozenCase
    name: str
    group: str
    patient: str | None
    split: str | None
    # The answer, subtype, grade and text.
    histology: Sequence[Any]
    stills: list[Still]
    dropped: list[Still]
    # Of every frame that its reads may name.
    frame_codes: dict[int, str]
    reads: list[Said]
    history: list[Said]

    def boxes_on(self, still: Still) -> Iterator[tuple[Said, Box]]:
        """Those of each reader's last answer in the first round."""
        for read in {read.reader: read for read in self.reads if read.round == 1}.values():
            yield from ((read, box) for box in filter(None, map(still.place, read.boxes)))


class Contents:
    """Nothing here comes in the order of import: cases, frames and readers go by their codes."""

    def __init__(self, session: Session, study: Study, *, identified: bool) -> None:
        self.session, self.study, self.identified = session, study, identified
        people = session.execute(select(User.id, User.name if identified else User.code))
        self._readers = dict(people.all())
        self._group = cache(lambda group_id: group_pseudonym(study, group_id))
        self._patient = cache(lambda patient: patient_pseudonym(study, patient))

    def entries(self, cases: Sequence[FrozenCase]) -> Iterator[Entry]:
        for start in range(0, len(cases), BATCH):
            batch = cases[start : start + BATCH]
            ids = [case.case_id for case in batch]
            frames, reads, histology = self._frames(ids), self._reads(ids), self._histology(batch)
            for case in batch:
                own = frames[case.case_id]
                history = [read for read in reads[case.case_id] if read.id <= case.last_read_id]
                history.sort(key=_BY_READER)
                named = self.identified or not case.patient
                yield Entry(
                    case,
                    case.name if self.identified else case.code,
                    self._group(case.group_id),
                    case.patient if named else self._patient(case.patient),
                    None if case.fold is None else SPLITS[case.fold],
                    histology.get(case.histology_id or 0, (None,) * 4),
                    self._stills(case, case.frames, own),
                    self._stills(case, case.dropped, own) if case.dropped else [],
                    {frame_id: row[0] for frame_id, row in own.items()},
                    [read for read in history if read.id in case.read_ids],
                    history,
                )

    def _stills(
        self, case: FrozenCase, frames: Sequence[FrozenFrame], rows: dict[int, Sequence[Any]]
    ) -> list[Still]:
        stills = []
        for frame in frames:
            code, width, height, file, time = rows[frame.id]
            if self.identified:
                name = file_names.identified(case.name, frame.sha256, frame.format)
                window = Box(0, 0, width, height)
            else:
                name, window = file_names.pseudonymous(code), frame.crop
            stills.append(Still(frame, code, width, height, file, time, name, window))
        return sorted(stills, key=lambda still: still.code) if len(stills) > 1 else stills

    def _frames(self, case_ids: list[int]) -> dict[int, dict[int, Sequence[Any]]]:
        listing = select(
            Frame.case_id, Frame.id, Frame.code, Image.width, Image.height, Frame.file, Frame.time
        )
        listing = listing.join(Image).where(among(self.session, Frame.case_id, case_ids))
        frames: dict[int, dict[int, Sequence[Any]]] = defaultdict(dict)
        for row in self.session.connection().execute(listing).all():
            frames[row[0]][row[1]] = row[2:]
        return frames

    def _reads(self, case_ids: list[int]) -> dict[int, list[Said]]:
        private = (Read.note, Read.made_at) if self.identified else ()
        listing = select(
            *(Read.case_id, Read.id, Read.reader_id, Read.sequence, Read.seconds),
            *(_OPINION, _ON_FRAMES, *private),
        ).where(among(self.session, Read.case_id, case_ids))
        reads, readers = defaultdict(list), self._readers
        row: Any
        for row in self.session.connection().execute(listing).all():
            case_id, read_id, reader, sequence, seconds, opinion, on_frames, *more = row
            values = (*_opinion(opinion), *_on_frames(on_frames), *more)
            reads[case_id].append(Said(read_id, readers[reader], sequence, seconds, *values))
        return reads

    def _histology(self, cases: Sequence[FrozenCase]) -> dict[int, Sequence[Any]]:
        ids = [case.histology_id for case in cases if case.histology_id]
        text = Histology.text if self.identified else null()
        listing = select(Histology.id, Histology.answer, Histology.subtype, Histology.grade, text)
        rows = self.session.connection().execute(
            listing.where(among(self.session, Histology.id, ids))
        )
        return {row[0]: row[1:] for row in rows}


# A read's small columns travel as two texts, which most reads share and so are parsed once.
_OPINION = side_by_side(
    "|",
    *(Read.round, Read.level, Read.kind, Read.answer, cast(Read.aided, Integer)),
    *(cast(Read.flagged, Integer), Read.protocol_version, Read.findings),
)
_ON_FRAMES = side_by_side(",", Read.boxes, Read.frames_seen, Read.frames_without_lesion)


@lru_cache(maxsize=4096)
def _opinion(text: str) -> tuple[Any, ...]:
    round_, level, kind, answer, aided, flagged, version, findings = text.split("|", 7)
    said = int(round_), level, kind, answer or None, aided == "1", flagged == "1"
    return *said, int(version) if version else None, msgspec.json.decode(findings)


@lru_cache(maxsize=64)
def _on_frames(text: str) -> Any:
    return msgspec.json.decode(f"[{text}]")
