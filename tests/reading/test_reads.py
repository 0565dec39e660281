import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.reading import blinding, cards
from polypdesk.core.reading.protocol import PRESETS, Preset
from polypdesk.core.reading.standing import Entry, standing
from polypdesk.db.tables import Assignment, Image, Read
from polypdesk.db.terms import Answer, ReadKind, Role, Source, Turn
from tests.pixels.samples import encoded, screen, textured_frame


@pytest.fixture
def study(clinic):
    return clinic.study(experts=1, novices=0, quorum=1, fields=("confidence", "sano", "nice"))


@pytest.fixture
def reader(clinic, study):
    return clinic.user("reader", study, role=Role.REVIEWER)


@pytest.fixture
def case(clinic, study):
    return clinic.cases(study, 1)[0]


@pytest.fixture
def turn(clinic, study, reader, case):
    return clinic.lease(reader, study).assignments[0]


SURE = {"findings": {"confidence": "high"}}


def test_a_read_sent_twice_is_stored_once(clinic, reader, turn):
    sent = clinic.submission(turn, **SURE)
    for _ in range(2):
        assert clinic.deliver(reader, [sent, sent]).stored == [sent["id"]] * 2
    assert len(clinic.all(select(Read))) == 1


def test_an_undo_and_a_change_are_new_rows(clinic, reader, case, turn):
    clinic.answer(reader, turn, Answer.ADENOMA, **SURE)
    assert clinic.now(case).label == Answer.ADENOMA
    clinic.answer(reader, turn, None, kind="undo")
    assert clinic.now(case).source == Source.NONE
    clinic.answer(reader, turn, Answer.SERRATED, **SURE)
    assert clinic.now(case).label == Answer.SERRATED
    answers = clinic.all(select(Read.answer).order_by(Read.id))
    assert answers == [Answer.ADENOMA, None, Answer.SERRATED]


def test_a_read_that_arrives_after_its_correction_does_not_stand(clinic, reader, case, turn):
    slip, meant = (clinic.submission(turn, answer, **SURE) for answer in ("normal", "adenoma"))
    for sent in meant, slip:
        clinic.deliver(reader, [sent])
    assert clinic.now(case).label == Answer.ADENOMA


def test_nothing_is_filled_in_for_the_reader(clinic, reader, turn):
    found = {"confidence": "low", "sano": "not assessable", "nice_colour": "2"}
    clinic.answer(reader, turn, findings=found, seconds=4.5, note=" =1+1\0 ", flagged=True)
    [read] = clinic.all(select(Read))
    assert read.findings == found | dict.fromkeys(("nice_vessels", "nice_surface"), "not answered")
    assert (read.seconds, read.note, read.flagged, read.aided) == (4.5, "=1+1", True, False)


def test_a_bad_read_names_its_cause_and_spoils_no_other(clinic, reader, turn):
    box = {"frame": 0, "x": 0, "y": 0, "width": 9999, "height": 9}
    bad = {
        "asks for high or low confidence": {"findings": {}},
        "does not ask for kudo": {"findings": {"confidence": "high", "kudo": "I"}},
        "frame that the case does not have": {"seen": [1]},
        "outside the frame": {"boxes": [box]},
        "answer: Input should be": {"answer": "polyp"},
        "names none": {"kind": "skip"},
        "no protocol version 9": {"protocol": 9},
        "at most 2000 characters": {"note": "n" * 2001},
        "never given to you": {"ticket": "made-up"},
    }
    sent = {cause: clinic.submission(turn, **SURE) | change for cause, change in bad.items()}
    good = clinic.submission(turn, **SURE)
    receipt = clinic.deliver(reader, [*sent.values(), good])
    assert receipt.stored == clinic.all(select(Read.client_id)) == [good["id"]]
    for cause, each in sent.items():
        assert cause in receipt.refused[each["id"]]


def test_nobody_can_change_another_s_read(clinic, study, reader, case, turn):
    clinic.answer(reader, turn, **SURE)
    admin = clinic.user("admin", study, role=Role.ADMIN)
    receipt = clinic.deliver(admin, [clinic.submission(turn, None, kind="undo")])
    assert (receipt.stored, clinic.now(case).label) == ([], Answer.ADENOMA)
    with pytest.raises(Refused, match="not in your queue"):
        clinic.do(lambda session: cards.image_of(session.connection(), admin, turn.ticket, 0))


def test_a_read_made_under_the_last_protocol_is_kept_as_such(clinic, study, reader, turn):
    sent = clinic.submission(turn, findings={"confidence": "high", "sano": "II"})
    bare = PRESETS[Preset.JUST_ME].model_copy(update={"fields": ()})
    clinic.do(studies.change_protocol, OPERATOR, study, bare)
    clinic.deliver(reader, [sent])
    [read] = clinic.all(select(Read))
    assert (read.protocol_version, read.findings["sano"]) == (study.protocol_version, "II")


def test_boxes_are_stored_in_uncropped_pixels(clinic, study, reader):
    clinic.files(study, {"a.png": encoded(screen(textured_frame(1)), "PNG")})
    [turn] = clinic.lease(reader, study).assignments
    box = {"frame": 0, "x": 10, "y": 20, "width": 30, "height": 40}
    clinic.answer(reader, turn, boxes=[box], **SURE)
    [(left, top, _, _)], [[stored]] = (
        clinic.all(select(Image.field)),
        clinic.all(select(Read.boxes)),
    )
    assert left > 0
    assert (stored["x"], stored["y"]) == (10 + left, 20 + top)
    assert clinic.do(cards.recent, reader, study)[0].own["boxes"] == [box]


def test_a_change_after_an_exposure_is_aided_and_the_first_read_still_counts(
    clinic, reader, case, turn
):
    clinic.answer(reader, turn, Answer.SERRATED, **SURE)
    clinic.do(blinding.expose, reader, [case.id], where="test")
    clinic.answer(reader, turn, None, kind="undo")
    clinic.answer(reader, turn, Answer.ADENOMA, **SURE)
    first, _, last = clinic.all(select(Read).order_by(Read.id))
    [stands] = clinic.all(select(Assignment))
    assert (first.aided, last.aided) == (False, True)
    assert (stands.unaided_read_id, stands.read_id) == (first.id, last.id)
    assert clinic.now(case).label == Answer.SERRATED


def test_a_read_that_waited_in_the_outbox_through_an_exposure_is_unaided(
    clinic, reader, case, turn
):
    clinic.do(blinding.expose, reader, [case.id], where="test")
    clinic.answer(reader, turn, age=60, **SURE)
    assert clinic.all(select(Read.aided)) == [False]


def test_an_exposure_covers_every_case_that_shares_an_image(clinic, study, reader, case):
    elsewhere = clinic.study("Elsewhere")
    [image] = clinic.all(select(Image))
    clinic.files(elsewhere, {"twin.jpg": clinic.home.image(image.sha256, "jpeg").read_bytes()})
    assert clinic.do(blinding.count_masked, reader, elsewhere) == 1
    clinic.do(blinding.lift_mask, reader, elsewhere)
    clinic.read(reader, study, **SURE)
    assert clinic.all(select(Read.aided)) == [True]


@given(st.lists(st.sampled_from(ReadKind), min_size=1, max_size=6), st.integers(0, 6), st.randoms())
def test_what_stands_follows_the_order_made_and_not_the_order_received(kinds, blind, chance):
    made = [Entry(n + 1, n + 1, kind, n >= blind) for n, kind in enumerate(kinds)]
    stands = standing(chance.sample(made, len(made)))
    assert stands == standing(made)
    assert stands.read_id == (len(made) if kinds[-1] == ReadKind.ANSWER else None)
    unaided = kinds[:blind]
    assert stands.unaided_read_id == (len(unaided) if unaided[-1:] == [ReadKind.ANSWER] else None)
    assert (stands.turn == Turn.READ) == bool(stands.read_id or stands.unaided_read_id)
