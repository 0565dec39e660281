from contextlib import contextmanager

import pytest
from sqlalchemy import event, select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, NotFound
from polypdesk.core.library import browsing, editing, history
from polypdesk.core.library.browsing import Filter
from polypdesk.core.reading import blinding
from polypdesk.db.tables import Exposure, Read
from polypdesk.db.terms import Answer, CaseStatus, Level, Light, Role, Source
from tests.intake.sheets import import_reads
from tests.library.ward import Ward


@pytest.fixture
def ward(clinic):
    ward = Ward(clinic, "a,P1,,\na,P1,,\nb,P1,,\nc,50%,,")
    clinic.histology(ward["a"], "TA")
    return ward


def shown(ward, user, **wanted):
    found = ward.clinic.do(browsing.find, user, ward.study, Filter(**wanted), 1)
    assert ward.clinic.do(browsing.count, user, ward.study, Filter(**wanted)) == len(found)
    return "".join(tile.name for tile in ward.clinic.do(browsing.tiles, user, found))


def test_each_filter_picks_its_cases(ward, clinic):
    ann = clinic.user("Ann")
    import_reads(clinic, ward.study, "case,reader,level,label\nb,Ann,expert,HP\nb,Bo,expert,HP")
    tags = {ward.frames("c")[0].code: (Light.DYE, None, False)}
    clinic.do(editing.tag_frames, OPERATOR, ward["c"], tags)
    clinic.do(editing.exclude, OPERATOR, ward["c"], reason="blurred")
    for wanted, names in [
        ({}, "abc"),
        ({"label": Answer.ADENOMA}, "a"),
        ({"source": Source.CONSENSUS}, "b"),
        ({"status": CaseStatus.EXCLUDED}, "c"),
        ({"light": Light.DYE}, "c"),
        ({"patient": "p1"}, "ab"),
        ({"patient": "%"}, "c"),
        ({"name": ward["b"].code}, "b"),
        ({"reader_id": ann.id}, "b"),
        ({"reader_id": ann.id, "answered": Answer.ADENOMA}, ""),
    ]:
        assert shown(ward, OPERATOR, **wanted) == names, wanted


@pytest.mark.parametrize("role", [Role.REVIEWER, Role.ADMIN])
def test_whoever_also_reads_sees_nothing_of_the_cases_ahead(ward, clinic, role):
    rex, a, frame = clinic.user("Rex", ward.study, role=role), ward["a"], ward.frames("a")[0]
    assert shown(ward, rex) == shown(ward, rex, label=Answer.ADENOMA) == ""
    assert clinic.do(browsing.tiles, rex, [a.id]) == []
    with pytest.raises(browsing.Masked):
        clinic.do(history.dossier, rex, a.code)
    with pytest.raises(browsing.Masked):
        clinic.do(editing.exclude, rex, a, reason="unseen")
    with pytest.raises(NotFound):
        clinic.do(browsing.image_of, rex, frame.code)
    assert clinic.all(select(Exposure)) == []
    clinic.read(rex, ward.study)
    assert shown(ward, rex) == "abc"
    assert clinic.all(select(Read.aided)) == [False] * 3


def test_lifting_the_mask_makes_as_many_reads_aided_as_it_says(ward, clinic):
    rex = clinic.user("Rex", ward.study, role=Role.REVIEWER)
    clinic.answer(rex, clinic.lease(rex, ward.study).assignments[0])
    assert len(shown(ward, rex)) == 1
    assert clinic.do(blinding.count_masked, rex, ward.study) == 2
    clinic.do(blinding.lift_mask, rex, ward.study)
    assert shown(ward, rex) == "abc"
    clinic.read(rex, ward.study)
    assert clinic.all(select(Read.aided).order_by(Read.id)) == [False, True, True]


def test_a_reviewer_who_browsed_and_then_enrols_reads_aided(ward, clinic):
    rex = clinic.user("Rex", role=Role.REVIEWER)
    assert shown(ward, rex, patient="P1") == "ab"
    clinic.do(studies.enrol, OPERATOR, ward.study, rex, Level.EXPERT)
    clinic.read(rex, ward.study)
    assert clinic.all(select(Read.aided).order_by(Read.case_id)) == [True, True, False]


def test_an_annotator_has_no_library(ward, clinic):
    ann = clinic.user("Ann")
    with pytest.raises(Forbidden):
        shown(ward, ann)
    with pytest.raises(Forbidden):
        clinic.do(history.dossier, ann, ward["a"].code)


@contextmanager
def statements(engine):
    sent = []

    def note(_connection, _cursor, statement, *_):
        sent.append(statement)

    event.listen(engine, "before_cursor_execute", note)
    yield sent
    event.remove(engine, "before_cursor_execute", note)


def test_a_page_takes_the_same_queries_in_a_small_study_and_a_large_one(clinic):
    counts = []
    for size in (3, 2000):
        study, rex = clinic.study(f"of {size}"), clinic.user(f"Rex {size}", role=Role.REVIEWER)
        rows = (f"{n},{who},expert,TA" for n in range(size) for who in "xy")
        import_reads(clinic, study, "\n".join(["case,reader,level,label", *rows]))
        with statements(clinic.home.db.engine) as sent:
            tiles = clinic.do(
                browsing.tiles, rex, clinic.do(browsing.find, rex, study, Filter(), 1)
            )
            assert clinic.do(browsing.count, rex, study, Filter()) == size
            clinic.do(history.dossier, rex, tiles[0].code)
        counts.append(len(sent))
    assert counts[0] == counts[1]
