"""Reads in few words, as the Review and Practice pages list them beside the frame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from polypdesk.core.reading.schemes import CONFIDENCE, NOT_ANSWERED, NOT_ASSESSABLE, SCHEMES
from polypdesk.db.tables import Frame, Image, Read
from polypdesk.db.terms import Answer

THROUGHOUT = {"yes": "all", "no": "none"}


def opinion(who: str, answer: Answer | None, findings: Mapping[str, str]) -> dict[str, Any]:
    return {
        "who": who,
        "answer": answer,
        "tags": ["low confidence"] * (findings.get(CONFIDENCE) == "low"),
        "findings": " · ".join(filter(None, (_scheme(key, findings) for key in SCHEMES))),
    }


def boxes(
    shown: Iterable[tuple[Frame, Image]], reads: Sequence[Read], names: Mapping[Any, str]
) -> list[dict[str, Any]]:
    """The reads' boxes in the viewer's terms: frame numbers and cropped pixels."""
    return [
        box
        | {"frame": number, "x": box["x"] - image.field[0], "y": box["y"] - image.field[1]}
        | {"by": names[read.reader_id]}
        for number, (frame, image) in enumerate(shown)
        for read in reads
        for box in read.boxes
        if box["frame"] == frame.id
    ]


def _scheme(key: str, findings: Mapping[str, str]) -> str:
    scheme = SCHEMES[key]
    given = {
        feature.name.lower(): "n/a" if value == NOT_ASSESSABLE else value
        for feature in scheme.feature
        if (value := findings.get(feature.key, NOT_ANSWERED)) != NOT_ANSWERED
    }
    values = set(given.values())
    if not given:
        # Other tools record a scheme's overall type alone.
        overall = findings.get(key, NOT_ANSWERED)
        return f"{scheme.name} {overall}" if overall != NOT_ANSWERED else ""
    if len(given) == len(scheme.feature):
        if len(values) == 1:
            [value] = values
            return f"{scheme.name} {THROUGHOUT.get(value, value)}"
        given = {name: value for name, value in given.items() if value != "no"}
    words = (name if value == "yes" else f"{name} {value}" for name, value in given.items())
    return f"{scheme.name} {', '.join(words)}"
