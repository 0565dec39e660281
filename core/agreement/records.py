"""A study's cases and standing reads as arrays. Nothing here is masked: Analysis does that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from polypdesk.core.reading.protocol import Protocol
from polypdesk.core.statistics.reads import Ints
from polypdesk.db.terms import Answer

Flags = NDArray[np.bool_]

ANSWERS = tuple(Answer)
NONE = -1
CODES = {"": NONE} | {answer.value: code for code, answer in enumerate(ANSWERS)}
IMPORTED = 0
DIMINUTIVE_MM = 5


@dataclass(frozen=True, eq=False)
class Cases:
    """The cases in use, by rising id. An answer is its place in ANSWERS, or NONE."""

    id: Ints
    group: Ints
    label: Ints
    # Standing histology that no reviewer has set aside, even while it conflicts with the experts.
    histology: Ints
    conflict: Flags
    set_aside: Flags
    # The reviewer whose decision is the label, or NONE.
    decider: Ints
    has_patient: Flags
    diminutive: Flags
    rectosigmoid: Flags


@dataclass(frozen=True, eq=False)
class Standing:
    """For each reader, case and round: the last unaided read, or else the aided one."""

    case: Ints
    reader: Ints
    expert: Flags
    round: Ints
    aided: Flags
    answer: Ints
    # The aided answer that followed an unaided one, or NONE.
    later: Ints
    # The model's suggestion followed this unaided read, and nothing else can have changed it.
    advised: Flags
    # The protocol's version, or IMPORTED.
    version: Ints
    # A place in `Records.findings`.
    findings: Ints


@dataclass(frozen=True)
class Person:
    name: str
    code: str


@dataclass(frozen=True, eq=False)
class Records:
    name: str
    closed: bool
    cases: Cases
    reads: Standing
    # Each distinct set of findings as JSON. Some may be no standing read's.
    findings_texts: list[str]
    people: dict[int, Person]
    protocols: dict[int, Protocol]
    version: int
    excluded: int

    @cached_property
    def findings(self) -> list[dict[str, str]]:
        found: list[dict[str, str]] = from_json(f"[{','.join(self.findings_texts)}]")
        return found

    @property
    def protocol(self) -> Protocol:
        return self.protocols[self.version]
