"""Reads in few words, as the Review and Practice pages list them beside the frame."""

from collections.abc import Mapping
from typing import Any

from polypdesk.core.reading.schemes import CONFIDENCE, NOT_ANSWERED, NOT_ASSESSABLE, SCHEMES
from polypdesk.db.terms import Answer

THROUGHOUT = {"yes": "all", "no": "none"}


def opinion(who: str, answer: Answer | None, findings: Mapping[str, str]) -> dict[str, Any]:
    return {
        "who": who,
        "answer": answer,
        "tags": ["low confidence"] * (findings.get(CONFIDENCE) == "low"),
        "findings": " · ".join(filter(None, (_scheme(key, findings) for key in SCHEMES))),
    }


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
