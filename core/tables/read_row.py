"""An imported read, and the words in which other tools and people write its parts."""

import re
from datetime import datetime
from typing import NamedTuple

from polypdesk.core.errors import Refused
from polypdesk.core.reading.schemes import CHOICES, NOT_ANSWERED, NOT_ASKED, NOT_ASSESSABLE
from polypdesk.core.tables.cells import key, quoted, truth
from polypdesk.core.tables.pathology import answer_of
from polypdesk.db.terms import Answer, Level

FIELDS = (
    "case", "file", "reader", "level", "label", "round", "aided", "seconds", "made_at", "note",
    "flagged", "boxes", *CHOICES,
)  # fmt: skip
SKIPPED = "skipped"
LEVELS = {
    **dict.fromkeys(["non expert", "nonexpert", "novice", "beginner", "trainee"], Level.NOVICE),
    "expert": Level.EXPERT,
}

_NOT_A_READER = re.compile(
    r"patho|histo|truth|predict|consensus|majority|reference|suggest|curated|biopsy|"
    r"\b(gt|gold|true|actual|correct|final|target|pred|model|ai|cad|cadx|cnn|algorithm|auto)\d*\b"
)
_SCHEME = re.compile(r"^(nice|sano|jnet|kudo|paris)? ?(type)? ?(0 )?| confidence$")
_ROMAN = {"i": "1", "ii": "2", "iii": "3"}


class WhoseFile(Refused):
    """The file names no reader: pass `reader`."""

    def __init__(
        self, message: str = "The file names no reader; say whose reads these are."
    ) -> None:
        super().__init__(message)


class ImportedBox(NamedTuple):
    frame: str | None
    x: float
    y: float
    width: float
    height: float
    percent: bool
    """Of the frame's width and height; otherwise in pixels."""


class ReadRow(NamedTuple):
    line: int
    case: str | None
    file: str | None
    reader: str
    level: Level | None
    answer: Answer | None
    """None is a skip."""
    round: int
    aided: bool
    made_at: datetime | None
    seconds: float | None
    findings: dict[str, str]
    note: str | None
    flagged: bool
    boxes: tuple[ImportedBox, ...]


def is_opinion(header: str) -> bool:
    """False for pathology, a ground truth, a consensus or a prediction."""
    return not _NOT_A_READER.search(key(header))


def is_label(text: str) -> bool:
    return answer_of(text) is not None or key(text) in (SKIPPED, "skip")


def label(text: str) -> Answer | None:
    if not is_label(text):
        answers = ", ".join(Answer)
        raise Refused(
            f"label {quoted(text)} is not known; say which it means of {answers} or {SKIPPED}"
        )
    return answer_of(text)


def finding(name: str, text: str) -> str | None:
    words = key(text)
    if not text or words == NOT_ASKED:
        return None
    if words in (NOT_ASSESSABLE, NOT_ANSWERED):
        return words
    if "yes" in CHOICES[name]:
        return "yes" if truth(name, text) else "no"
    bare = _SCHEME.sub("", words).removesuffix(" 0").replace(" ", "")
    for value in CHOICES[name]:
        if key(value).replace(" ", "") in (bare, _ROMAN.get(bare)):
            return value
    raise Refused(f"{name} {quoted(text)} is not known; write {', '.join(CHOICES[name])}")


def box(frame: str | None, *sides: float, percent: bool) -> ImportedBox:
    x, y, width, height = sides
    if not (width > 0 and height > 0 and all(abs(side) < 1e6 for side in sides)):
        raise Refused(f"the box at {x:g}, {y:g} measures {width:g} by {height:g}; redraw it")
    return ImportedBox(frame, x, y, width, height, percent)
