import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.library import editing, history
from polypdesk.core.review import evidence, verdicts
from polypdesk.db.tables import Read
from polypdesk.db.terms import Answer, Role
from tests.intake.sheets import import_pathology, import_reads, labels, tally
from tests.library.ward import Ward


@pytest.fixture
def ward(clinic):
    return Ward(clinic, "a,P1,2026-03-14,1\na,P1,2026-03-14,1\nb,P1,2026-03-14,1\nc,P2,,")


def queue(ward, reader):
    return {each.case_id for each in ward.clinic.read(reader, ward.study, Answer.SERRATED)}


def test_a_merge_makes_a_case_that_is_read_afresh_and_keeps_the_old_reads(ward, clinic):
    ann, a, b = clinic.user("Ann", ward.study), ward["a"], ward["b"]
    queue(ward, ann)
    clinic.histology(b, "TA")
    merged = clinic.do(editing.merge, OPERATOR, [a.code, b.code])
    assert merged.id == ward["a"].id not in (a.id, b.id)
    assert (len(ward.frames("a")), ward["a"].patient, ward["a"].label) == (3, "P1", "adenoma")
    old = clinic.do(history.dossier, OPERATOR, b.code)
    assert (old.case.status, len(old.reads)) == ("replaced", 1)
    assert [case.id for case in old.relatives] == [merged.id]
    assert queue(ward, ann) == {merged.id}
    with pytest.raises(Refused, match="merged or split"):
        clinic.do(editing.merge, OPERATOR, [a.code, merged.code])


def test_cases_that_contradict_each_other_are_not_merged(ward, clinic):
    clinic.histology(ward["a"], "TA")
    clinic.histology(ward["b"], "HP")
    for names, cause in [("ac", "different patients"), ("ab", "histology"), ("aa", "two or more")]:
        with pytest.raises(Refused, match=cause):
            clinic.do(editing.merge, OPERATOR, [ward[name].code for name in names])
    assert labels(clinic, ward.study).keys() == set("abc")


def test_a_split_gives_the_jar_and_its_histology_to_the_first_case_alone(ward, clinic):
    clinic.histology(ward["a"], "TA")
    first, second = ward.frames("a")
    with pytest.raises(Refused, match="but not all"):
        clinic.do(editing.split, OPERATOR, ward["a"], [first.code, second.code])
    clinic.do(editing.split, OPERATOR, ward["a"], [second.code])
    assert [(ward[n].label, ward[n].specimen) for n in ("a", "a (2)")] == [
        ("adenoma", "1"),
        (None, None),
    ]
    assert [frame.image_id for frame in ward.frames("a (2)")] == [second.image_id]
    assert ward["a"].group_id == ward["a (2)"].group_id == ward["b"].group_id is not None


def test_histology_that_a_reviewer_set_aside_stays_aside_through_a_split_and_a_merge(ward, clinic):
    clinic.histology(ward["a"], "TA")
    stamp = clinic.do(evidence.stamp_of, ward["a"])
    aside = verdicts.Judgement(stamp=stamp, histology_aside=True, reason="another polyp")
    clinic.do(verdicts.judge, clinic.user("Rex", role=Role.REVIEWER), ward["a"], aside)
    clinic.do(editing.split, OPERATOR, ward["a"], [ward.frames("a")[1].code])
    assert ward["a"].label is None
    clinic.do(editing.merge, OPERATOR, [ward["a"].code, ward["a (2)"].code])
    assert ward["a"].label is None
    clinic.histology(ward["b"], "TA")
    clinic.do(editing.merge, OPERATOR, [ward["a"].code, ward["b"].code])
    assert ward["a"].label == "adenoma"


def test_an_excluded_case_leaves_the_queue_until_it_is_put_back(ward, clinic):
    ann = clinic.user("Ann", ward.study)
    with pytest.raises(Refused, match="Give a reason"):
        clinic.do(editing.exclude, OPERATOR, ward["c"], reason=" ")
    clinic.do(editing.exclude, OPERATOR, ward["c"], reason="stomach")
    assert queue(ward, ann) == {ward["a"].id, ward["b"].id}
    clinic.do(editing.include, OPERATOR, ward["c"])
    assert queue(ward, ann) == {ward["c"].id}
    changes = clinic.do(history.dossier, OPERATOR, ward["c"].code).changes
    assert [change.what for change in changes] == ["Excluded: stomach", "Put back"]


def test_a_corrected_patient_regroups_and_a_taken_name_is_refused(ward, clinic):
    with pytest.raises(Refused, match="no other case"):
        clinic.do(editing.edit, OPERATOR, ward["c"], "a", editing.Details())
    clinic.do(editing.edit, OPERATOR, ward["c"], "d", editing.Details(patient=" p1 ", size_mm=4))
    assert (ward["d"].group_id, ward["d"].size_mm) == (ward["a"].group_id, 4)


def test_only_an_admin_edits(ward, clinic):
    rex, a = clinic.user("Rex", role=Role.REVIEWER), ward["a"]
    for rule, *given in [
        (editing.edit, a, "x", editing.Details()),
        (editing.set_histology, a, "TA"),
        (editing.tag_frames, a, {}),
        (editing.split, a, [ward.frames("a")[0].code]),
        (editing.merge, [a.code, ward["b"].code]),
    ]:
        with pytest.raises(Forbidden):
            clinic.do(rule, rex, *given)


def test_an_old_sheet_of_reads_does_not_land_on_the_case_that_took_the_name(ward, clinic):
    sheet = "case,reader,level,label\na,Ann,expert,TA"
    import_reads(clinic, ward.study, sheet)
    clinic.do(editing.split, OPERATOR, ward["a"], [ward.frames("a")[0].code])
    assert tally(import_reads(clinic, ward.study, sheet)) == (0, 1, 0)
    assert len(clinic.all(select(Read))) == 1


def test_a_pathology_row_that_waited_on_a_shared_jar_matches_the_merged_case(ward, clinic):
    assert tally(import_pathology(clinic, ward.study, "patient,jar,histology\nP1,1,TA"))[2] == 1
    clinic.do(editing.merge, OPERATOR, [ward["a"].code, ward["b"].code])
    assert ward["a"].label == "adenoma"
