"""What readers can agree on: the diagnosis, a scheme's type, or one feature of a scheme."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from operator import methodcaller

from polypdesk.core.reading.hints import nice_type, wasp_serrated
from polypdesk.core.reading.schemes import CHOICES, SCHEMES, Scheme
from polypdesk.db.terms import Answer

DIAGNOSIS = "diagnosis"
_ADENOMATOUS = frozenset({Answer.ADENOMA, Answer.CANCER})
# Their types rise with the depth of the lesion. Those of Kudo and Paris have no one order.
RANKED = frozenset({"nice", "sano", "jnet"})
_WASP = {True: "serrated", False: "not serrated", None: None}


@dataclass(frozen=True)
class Subject:
    key: str
    name: str
    values: tuple[str, ...]
    # Takes a read's findings to one of `values`; anything else is no answer.
    of: Callable[[Mapping[str, str]], str | None] | None = None
    # How the value follows from the findings, where it is not simply one of them.
    rule: str = ""
    # The values that point to the histology in `detects`.
    positive: frozenset[str] = frozenset()
    detects: frozenset[Answer] = frozenset()


def _subjects(scheme: Scheme) -> Iterator[Subject]:
    positive = frozenset(kind.value for kind in scheme.type if kind.points_to <= _ADENOMATOUS)
    if scheme.key == "wasp":
        yield Subject(
            scheme.key,
            scheme.name,
            ("not serrated", "serrated"),
            lambda findings: _WASP[wasp_serrated(findings)],
            "A read is serrated by WASP if it records two or more of the four features.",
            frozenset({"serrated"}),
            frozenset({Answer.SERRATED}),
        )
    elif scheme.key == "nice":
        rule = "A read's NICE type is the one that most of its recorded features show."
        yield Subject("nice", scheme.name, CHOICES["nice"], nice_type, rule, positive, _ADENOMATOUS)
    for feature in scheme.feature:
        values, of = CHOICES[feature.key], methodcaller("get", feature.key)
        if feature.key == scheme.key:
            yield Subject(feature.key, scheme.name, values, of, "", positive, _ADENOMATOUS)
        else:
            yield Subject(feature.key, f"{scheme.name}: {feature.name.lower()}", values, of)


SUBJECTS = {DIAGNOSIS: Subject(DIAGNOSIS, "Diagnosis", tuple(each.value for each in Answer))} | {
    subject.key: subject for scheme in SCHEMES.values() for subject in _subjects(scheme)
}
