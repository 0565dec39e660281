"""What a reader's own findings point to. A hint never picks the answer."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from polypdesk.core.reading.schemes import CHOICES, SCHEMES, Scheme
from polypdesk.db.terms import Answer, Light

NEVER_CONTRADICTED = frozenset({Answer.OTHER, Answer.CANNOT_ASSESS})
COUNTS = {2: "two", 3: "three", 4: "four"}


@dataclass(frozen=True)
class Pointer:
    text: str
    fits: frozenset[Answer]


@dataclass(frozen=True)
class Hint:
    lines: list[str]
    cautions: list[str]
    contradicted: list[Answer]


def hint(findings: Mapping[str, str], views: Iterable[tuple[Light, bool | None]] = ()) -> Hint:
    """Word the findings. `views` holds the light and magnification of each frame of the case.

    An answer is contradicted only when it fits none of the schemes that the reader filled in.
    """
    given = {key: value for key, value in findings.items() if value in CHOICES.get(key, ())}
    pointers = _nice_and_wasp(given) + [
        _pointer(scheme, given[key])
        for key, scheme in SCHEMES.items()
        if key != "nice" and key in given and scheme.type
    ]
    fitting = NEVER_CONTRADICTED.union(*(pointer.fits for pointer in pointers))
    frames = list(views)
    used = [s for s in SCHEMES.values() if any(feature.key in given for feature in s.feature)]
    return Hint(
        lines=[pointer.text for pointer in pointers],
        cautions=[caution for scheme in used if (caution := _unsuited(scheme, frames))],
        contradicted=[answer for answer in Answer if pointers and answer not in fitting],
    )


def nice_type(findings: Mapping[str, str]) -> str | None:
    """The type that most of the recorded features show, or None if none leads."""
    if findings.get("nice") in CHOICES["nice"]:
        return findings["nice"]
    values = _nice_features(findings)
    return next((value for value, n in Counter(values).items() if 2 * n > len(values)), None)


def wasp_serrated(findings: Mapping[str, str]) -> bool | None:
    """Whether two or more serrated features are present; None while those left open decide it."""
    values = _wasp_features(findings)
    if values.count("yes") >= 2:
        return True
    return False if values.count("no") >= len(values) - 1 else None


def _nice_features(findings: Mapping[str, str]) -> list[str]:
    values = (findings.get(feature.key, "") for feature in SCHEMES["nice"].feature)
    return [value for value in values if value in CHOICES["nice"]]


def _wasp_features(findings: Mapping[str, str]) -> list[str | None]:
    return [findings.get(feature.key) for feature in SCHEMES["wasp"].feature]


def _pointer(scheme: Scheme, value: str) -> Pointer:
    kind = next(kind for kind in scheme.type if kind.value == value)
    return Pointer(f"{scheme.name} {value}: points to {kind.meaning}", kind.points_to | kind.allows)


def _nice_and_wasp(given: Mapping[str, str]) -> list[Pointer]:
    nice, kind, serrated = SCHEMES["nice"], nice_type(given), wasp_serrated(given)
    seen = sorted(set(_nice_features(given)))
    if serrated and kind != "3":
        features = f"{COUNTS[_wasp_features(given).count('yes')]} serrated features"
        start = f"NICE {kind} with {features}" if kind else features.capitalize()
        pointers = [Pointer(f"{start}: points to serrated", frozenset({Answer.SERRATED}))]
    elif kind == "1" and serrated is False:
        text = "NICE 1 with fewer than two serrated features: points to hyperplastic"
        pointers = [Pointer(text, frozenset({Answer.HYPERPLASTIC, Answer.NORMAL}))]
    elif kind:
        pointers = [_pointer(nice, kind)]
    elif seen:
        fits = frozenset(answer for value in seen for answer in _pointer(nice, value).fits)
        pointers = [Pointer(f"NICE features are mixed (types {' and '.join(seen)})", fits)]
    else:
        pointers = []
    if "3" in seen and kind != "3":
        text = "One NICE feature is type 3: look again for invasion"
        pointers.append(Pointer(text, frozenset({Answer.CANCER})))
    return pointers


def _unsuited(scheme: Scheme, frames: list[tuple[Light, bool | None]]) -> str | None:
    """Say so only when no frame could suit the scheme; unknown light may well suit it."""
    if not frames or not scheme.lights:
        return None
    lit = [magnified for light, magnified in frames if light in (*scheme.lights, Light.UNKNOWN)]
    if not lit:
        return f"{scheme.name} needs {scheme.lights[0]} imaging, which this case lacks"
    if scheme.magnified and all(magnified is False for magnified in lit):
        return f"{scheme.name} needs magnification, which this case lacks"
    return None
