"""A row a read. Every other layout and format is first brought into this one."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar
from unicodedata import normalize

import msgspec

from polypdesk.core.errors import Refused
from polypdesk.core.reading.schemes import CHOICES
from polypdesk.core.tables import cells, read_row
from polypdesk.core.tables.answers import SHAPE_LABELS, Answers
from polypdesk.core.tables.cells import quoted
from polypdesk.core.tables.dates import Dates
from polypdesk.core.tables.read_row import LEVELS, ImportedBox, ReadRow, WhoseFile
from polypdesk.core.tables.sheet import Parsed, Table
from polypdesk.db.terms import Level

T = TypeVar("T")

OUTLINES = "Each polygon became the box around it."
_CLOCK = re.compile(r"(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")


class Box(msgspec.Struct, frozen=True, omit_defaults=True):
    """As the boxes column holds it."""

    x: float
    y: float
    width: float
    height: float
    frame: str | int | None = None
    percent: bool = False
    sha256: str | None = None


def around(points: Sequence[tuple[float, float]], frame: str | None, *, percent: bool) -> Box:
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys), frame, percent)


def long_reads(
    table: Table,
    *,
    reader: str | None,
    level: Level | None,
    day_first: bool | None,
    meanings: Mapping[str, str],
) -> Parsed[ReadRow]:
    if "reader" not in table.columns and not reader:
        raise WhoseFile
    causes: dict[int, str] = {}

    def convert(
        name: str, parse: Callable[[str], T], instead: T, texts: list[str] | None = None
    ) -> list[T]:
        """Parse each distinct value once, and remember the rows that cannot be parsed."""
        texts = table.column(name) if texts is None else texts
        values, faults = {}, {}
        for text in dict.fromkeys(texts):
            try:
                values[text] = parse(text)
            except Refused as cause:
                values[text], faults[text] = instead, str(cause)
        if faults:
            for i, text in enumerate(texts):
                if text in faults:
                    causes.setdefault(i, faults[text])
        return list(map(values.__getitem__, texts))

    spellings: dict[str, str] = {}

    def reader_name(text: str) -> str:
        name = (normalize("NFC", text).replace("\xa0", " ") if text != "-" else "") or reader
        if not name:
            raise Refused("the reader is missing; name them")
        return spellings.setdefault(" ".join(name.casefold().split()), name)

    labels, times = table.column("label"), table.column("made_at")
    dates = Dates(times, table.lines, day_first)
    moments = convert("made_at", dates.moment, None, times)
    if any(moment and not moment.tzinfo for moment in moments):
        table.notes.append("Times that state no time zone were taken as UTC.")
    moments = [m and (m.astimezone(UTC) if m.tzinfo else m.replace(tzinfo=UTC)) for m in moments]
    findings: list[dict[str, str]] = [{} for _ in labels]
    for name in filter(table.columns.__contains__, CHOICES):
        values = convert(name, partial(read_row.finding, name), None)
        for found, value in zip(findings, values, strict=True):
            if value:
                found[name] = value
    known = Answers(meanings)
    answers = convert("label", known.of_label, None, labels)
    boxes = convert("boxes", _boxes, _boxes(""))
    drawn = [not label and bool(each) for label, each in zip(labels, boxes, strict=True)]
    if SHAPE_LABELS in table.columns:
        names = zip(labels, table.column(SHAPE_LABELS), strict=True)
        shapes = ["" if label else name for label, name in names]
        named = convert(SHAPE_LABELS, known.of_shapes, None, shapes)
        answers = [answer or other for answer, other in zip(answers, named, strict=True)]
        drawn = [one or bool(other) for one, other in zip(drawn, shapes, strict=True)]
    every = map(
        ReadRow,
        table.lines,
        convert("case", partial(cells.identifier, "case"), None, table.cases("file")),
        convert("file", lambda text: cells.relative_path(text) or None, None),
        convert("reader", reader_name, "", table.column("reader", cells.verbatim)),
        convert(
            "level", lambda t: cells.choice("level", t, LEVELS, "expert or novice") or level, None
        ),
        answers,
        convert("round", _round, 1),
        convert("aided", lambda text: bool(cells.truth("aided", text)), False),
        moments,
        convert("seconds", _seconds, None),
        findings,
        [note or None for note in table.column("note", cells.verbatim)],
        convert("flagged", lambda text: bool(cells.truth("flagged", text)), False),
        boxes,
    )
    rows, unread, undiagnosed = [], 0, 0
    for i, row in enumerate(every):
        if not (labels[i] or drawn[i]):
            unread += 1
        elif i in causes:
            table.refused.append((row.line, causes[i]))
        elif not (row.case or row.file):
            table.refused.append((row.line, f"{quoted(labels[i])} has no case; name it"))
        else:
            rows.append(row)
            undiagnosed += drawn[i] and not row.answer
    if undiagnosed:
        words = ", ".join(map(quoted, list(known.unknown)[:5])) or "their labels"
        table.notes.append(
            f"Rows with boxes but no diagnosis, kept as skips with their boxes: {undiagnosed:,}. "
            f"To count them, say what is meant by {words}."
        )
    if unread:
        table.notes.append(f"Rows left out because they have no label: {unread:,}.")
    parsed = table.parsed(_orderable(rows, table.refused))
    return replace(parsed, unknown_labels=list(known.unknown))


def _round(text: str) -> int:
    if not text:
        return 1
    if (number := cells.number(text)) and number.is_integer() and number < 1000:
        return int(number)
    raise Refused(f"round {quoted(text)} is not known; number the rounds from 1")


def _seconds(text: str) -> float | None:
    if not text:
        return None
    if (number := cells.number(text.removesuffix("s"))) is not None:
        return number
    if found := _CLOCK.fullmatch(text):
        return int(found[1]) * 3600 + int(found[2]) * 60 + float(found[3])
    raise Refused(f"seconds {quoted(text)} is not a duration; write a number such as 4.5")


def _boxes(text: str) -> tuple[ImportedBox, ...]:
    try:
        boxes = msgspec.json.decode(text or "[]", type=list[Box])
    except (msgspec.DecodeError, RecursionError):
        mend = "write a JSON list of x, y, width and height"
        raise Refused(f"boxes {quoted(text)} cannot be read; {mend}") from None
    return tuple(
        read_row.box(
            b.sha256 or (None if b.frame is None else str(b.frame)),
            b.x,
            b.y,
            b.width,
            b.height,
            percent=b.percent,
        )
        for b in boxes
    )


def _orderable(rows: list[ReadRow], refused: list[tuple[int, str]]) -> list[ReadRow]:
    """Refuse a reader's differing answers on one case when nothing says which came last."""
    turns = [(row.case or row.file, row.reader, row.round, row.aided) for row in rows]
    if len(set(turns)) == len(turns):
        return rows
    last = dict(zip(turns, rows, strict=True))
    changed = {t for t, row in zip(turns, rows, strict=True) if row.answer != last[t].answer}
    seen: dict[object, dict[datetime | None, ReadRow]] = defaultdict(dict)
    doubtful = {
        turn
        for turn, row in zip(turns, rows, strict=True)
        if turn in changed
        and (not row.made_at or seen[turn].setdefault(row.made_at, row).answer != row.answer)
    }
    kept = []
    for turn, row in zip(turns, rows, strict=True):
        if turn in doubtful:
            who = f"{quoted(row.reader)} gives {quoted(turn[0] or '')} different answers"
            refused.append((row.line, f"{who}; keep one, or add a round or made_at column"))
        else:
            kept.append(row)
    return kept
