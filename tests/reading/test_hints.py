from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypdesk.core.reading import cards
from polypdesk.core.reading.hints import hint
from polypdesk.core.reading.schemes import CHOICES, NOT_ASSESSABLE, SCHEMES
from polypdesk.db.terms import Answer, Light
from polypdesk.pages.widgets import schematics

any_findings = st.fixed_dictionaries(
    {}, optional={key: st.sampled_from(values) for key, values in CHOICES.items()}
)


def nice(*types):
    return dict(zip(("nice_colour", "nice_vessels", "nice_surface"), types, strict=False))


def wasp(*marks):
    return dict(zip((f.key for f in SCHEMES["wasp"].feature), marks, strict=False))


@pytest.mark.parametrize(
    ("findings", "line", "fits", "contradicts"),
    [
        (nice(*"111"), "NICE 1: points to hyperplastic or serrated", "serrated", "adenoma"),
        (
            nice(*"111") | wasp("yes", "yes"),
            "NICE 1 with two serrated features: points to serrated",
            "serrated",
            "hyperplastic",
        ),
        (nice(*"111") | wasp(*["no"] * 3), "points to hyperplastic", "hyperplastic", "serrated"),
        (nice(*"221"), "NICE 2: points to adenoma", "serrated", "hyperplastic"),
        (nice(*"333") | wasp("yes", "yes"), "NICE 3: points to deep", "cancer", "serrated"),
        (nice(*"223"), "look again for invasion", "cancer", "normal"),
        (nice(*"12"), "mixed (types 1 and 2)", "adenoma", None),
        ({"sano": "I"}, "Sano I: points to", "normal", "adenoma"),
        ({"sano": "II"}, "Sano II: points to adenoma", "adenoma", "hyperplastic"),
    ],
)
def test_findings_point_where_the_schemes_say(findings, line, fits, contradicts):
    given = hint(findings)
    assert line in " ".join(given.lines)
    assert fits not in given.contradicted
    assert contradicts is None or contradicts in given.contradicted


def test_a_scheme_that_no_frame_suits_is_pointed_out():
    white, narrow = (Light.WHITE, None), (Light.NARROW_BAND, False)
    assert "NICE needs narrow-band" in hint(nice("1"), [white]).cautions[0]
    assert "Sano needs magnification" in hint({"sano": "I"}, [white, narrow]).cautions[0]
    assert hint(nice("1"), [white, narrow]).cautions == []
    assert hint({"sano": "I"}, [(Light.UNKNOWN, None)]).cautions == []


@given(any_findings)
def test_some_diagnosis_always_fits_and_a_warning_always_has_words(findings):
    given = hint(findings)
    assert not {Answer.OTHER, Answer.CANNOT_ASSESS} & set(given.contradicted)
    assert len(given.contradicted) < 5
    assert given.lines or not given.contradicted


@given(any_findings)
def test_shape_confidence_and_what_was_not_assessable_point_nowhere(findings):
    padded = dict.fromkeys(CHOICES, NOT_ASSESSABLE) | findings
    assert hint(padded | {"paris": "Ip", "confidence": "low"}) == hint(findings)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("hints", [True, False])
def test_the_protocol_decides_whether_hints_are_given(clinic, hints):
    study = clinic.study(hints=hints, fields=("nice",))
    clinic.cases(study, 1)
    reader = clinic.user("reader", study)
    [turn] = clinic.lease(reader, study).assignments
    given = clinic.do(cards.hint_for, reader, turn.ticket, nice(*"222"))
    assert bool(given.lines) == bool(given.contradicted) == hints


def test_each_nice_sano_and_wasp_sign_has_a_drawing_of_its_own():
    drawings = [
        schematics.draw(feature.key, option.value)
        for key in ("nice", "sano", "wasp")
        for feature in SCHEMES[key].feature
        for option in feature.option
        if option.value != "no"
    ]
    assert len(set(drawings)) == 9 + 4 + 4
    assert all(ElementTree.fromstring(each).tag.endswith("svg") for each in drawings)
