"""The schemes of schemes.toml as objects, and the findings that a read can hold."""

import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from polypdesk.db.terms import Answer, Light

NOT_ASSESSABLE = "not assessable"
NOT_ANSWERED = "not answered"
NOT_ASKED = "not asked"
CONFIDENCE = "confidence"


class Option(BaseModel, frozen=True):
    value: str
    short: str
    criterion: str


class Feature(BaseModel, frozen=True):
    key: str
    name: str
    option: tuple[Option, ...]


class SchemeType(BaseModel, frozen=True):
    value: str
    meaning: str
    points_to: frozenset[Answer]
    allows: frozenset[Answer] = frozenset()


class Scheme(BaseModel, frozen=True):
    key: str
    name: str
    about: str
    feature: tuple[Feature, ...]
    type: tuple[SchemeType, ...] = ()
    lights: tuple[Light, ...] = ()
    magnified: bool = False


SCHEMES: dict[str, Scheme] = {
    entry["key"]: Scheme(**entry)
    for entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["scheme"]
}

# Every finding with its values. "nice" is the overall type, which only other tools record.
CHOICES: dict[str, tuple[str, ...]] = {
    CONFIDENCE: ("high", "low"),
    "nice": tuple(kind.value for kind in SCHEMES["nice"].type),
    **{
        feature.key: tuple(option.value for option in feature.option)
        for scheme in SCHEMES.values()
        for feature in scheme.feature
    },
}


def findings_asked(fields: Iterable[str]) -> list[str]:
    """The finding keys behind a protocol's fields: NICE, for one, is three findings."""
    keys: list[str] = []
    for field in fields:
        keys += [f.key for f in SCHEMES[field].feature] if field in SCHEMES else [field]
    return keys
