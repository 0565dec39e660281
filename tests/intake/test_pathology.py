import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import histology
from polypdesk.core.errors import Refused
from polypdesk.core.intake import pathology
from polypdesk.core.library import editing, history
from polypdesk.core.review import evidence, verdicts
from polypdesk.db.tables import AuditEvent, Exposure, Histology
from polypdesk.db.terms import Answer, Role
from tests.intake.sheets import import_pathology, labels, tally
from tests.library.ward import Ward

HEAD = "PATIENT_ID;Date;Jar;PATHOLOGY DIAGNOSIS\n"
CASES = """
a,007,2026-03-14,1
b,007,2026-03-14,2
c,007,2026-09-20,1
d,P2,2026-03-14,A
e,P2,2026-03-14,A
"""


@pytest.fixture
def ward(clinic):
    return Ward(clinic, CASES)


def sheet(ward, rows):
    return import_pathology(ward.clinic, ward.study, HEAD + rows)


def labelled(ward):
    return {name: label for name, label in labels(ward.clinic, ward.study).items() if label}


def waiting(ward, admin=OPERATOR):
    return ward.clinic.do(pathology.waiting_lines, admin, ward.study)


def test_a_growing_sheet_is_matched_by_patient_date_and_jar(ward):
    rows = "007;14/03/2026;Jar 01;TA\n007;14/03/2026;2;\n"
    assert tally(sheet(ward, rows)) == (1, 0, 0)
    rows += "007;20/09/2026;pot 1;SSL\n"
    assert tally(sheet(ward, rows)) == (1, 1, 0)
    assert tally(sheet(ward, rows)) == (0, 2, 0)
    assert tally(sheet(ward, rows.replace("SSL", "HP"))) == (1, 1, 0)
    assert labelled(ward) == {"a": "adenoma", "c": "hyperplastic"}
    assert len(ward.clinic.all(select(Histology))) == 3


def test_a_shared_jar_waits_for_a_pick_that_later_imports_follow(ward):
    assert "share this jar" in sheet(ward, "p2;14/03/2026;a;TA").refused[0].reason
    [line] = waiting(ward)
    offered = ward.clinic.do(pathology.candidates, OPERATOR, line, "")
    assert ([case.name for case in offered], labelled(ward)) == (["d", "e"], {})
    ward.clinic.do(pathology.settle, OPERATOR, line, [ward["e"].id])
    assert tally(sheet(ward, "p2;14/03/2026;a;TA")) == (0, 1, 0)
    assert tally(sheet(ward, "p2;14/03/2026;a;SSL")) == (1, 0, 0)
    assert (labelled(ward), waiting(ward)) == ({"e": "serrated"}, [])
    assert ward.clinic.do(history.dossier, OPERATOR, ward["e"].code).jar_mates == 1


def test_doubtful_rows_wait_and_match_once_their_case_is_mended(ward):
    rows = "007;14/03/2026;3;HP\n007;;1;TA\nP9;14/03/2026;1;TA\n007;25/12/2026;1;TA\n"
    for _ in range(2):
        assert tally(sheet(ward, rows)) == (0, 0, 4)
    assert (len(waiting(ward)), labelled(ward)) == (4, {})
    details = editing.Details(patient="007", date=ward["b"].date, specimen="3")
    ward.clinic.do(editing.edit, OPERATOR, ward["b"], "b", details)
    assert (len(waiting(ward)), labelled(ward)) == (3, {"b": "hyperplastic"})
    ward.clinic.do(pathology.settle, OPERATOR, waiting(ward)[1], [])
    assert tally(sheet(ward, rows)) == (0, 1, 2)


def test_two_diagnoses_for_one_jar_give_no_label(ward):
    assert tally(sheet(ward, "007;14/03/2026;1;TA\n007;14/03/2026;1;HP")) == (0, 0, 2)
    assert labelled(ward) == {}


def test_unknown_wording_is_asked_once_and_remembered(ward):
    rows = "007;14/03/2026;1;serrated polyp\n007;14/03/2026;2;Serrated  Polyp.\n"
    assert tally(sheet(ward, rows)) == (0, 0, 2)
    [(text, cases)] = ward.clinic.do(histology.unknown_wordings, OPERATOR, ward.study)
    assert (cases, labelled(ward)) == (2, {})
    ward.clinic.do(histology.explain, OPERATOR, text, Answer.SERRATED)
    assert tally(sheet(ward, rows + "007;20/09/2026;1;SERRATED POLYP")) == (1, 2, 0)
    assert labelled(ward) == dict.fromkeys("abc", "serrated")


def test_a_wording_explained_wrongly_is_corrected_in_every_study(ward, clinic):
    rows = "007;14/03/2026;1;serrated polyp\n007;14/03/2026;2;Serrated  Polyp.\n"
    sheet(ward, rows + "007;20/09/2026;1;serrated polyp")
    other = Ward(clinic, "x,P1,2026-03-14,1", name="Other")
    clinic.histology(other["x"], "serrated polyp")
    clinic.do(histology.explain, OPERATOR, "serrated polyp", Answer.ADENOMA)
    clinic.histology(ward["c"], "HP")
    reviewer = clinic.user("Rex", role=Role.REVIEWER)
    stamp = clinic.do(evidence.stamp_of, ward["b"])
    aside = verdicts.Judgement(stamp=stamp, answer="normal", histology_aside=True, reason="Jar mix")
    clinic.do(verdicts.judge, reviewer, ward["b"], aside)
    [(text, answer, cases)] = clinic.do(histology.explained_wordings, OPERATOR, ward.study)
    assert (answer, cases) == ("adenoma", 2)

    assert [clinic.do(histology.explain, OPERATOR, text, Answer.SERRATED) for _ in "12"] == [3, 0]
    assert tally(sheet(ward, rows)) == (0, 2, 0)
    assert labelled(ward) == {"a": "serrated", "b": "normal", "c": "hyperplastic"}
    assert labelled(other) == {"x": "serrated"}
    records = select(Histology.answer).filter_by(case_id=ward["a"].id).order_by(Histology.id)
    assert clinic.all(records) == [None, "adenoma", "serrated"]
    events = select(AuditEvent).filter_by(action="wording.corrected").order_by(AuditEvent.id)
    assert len(clinic.all(events)[0].subjects["case_ids"]) == 3
    clinic.do(histology.explain, OPERATOR, text, None)
    assert labelled(ward) == {"b": "normal", "c": "hyperplastic"}
    with pytest.raises(Refused, match="wording is known"):
        clinic.do(histology.explain, OPERATOR, "HP", Answer.ADENOMA)


def test_the_same_sheet_again_does_not_undo_a_correction(ward):
    sheet(ward, "007;14/03/2026;1;TA")
    ward.clinic.do(editing.set_histology, OPERATOR, ward["a"], "HP")
    assert tally(sheet(ward, "007;14/03/2026;1;TA")) == (0, 1, 0)
    assert labelled(ward) == {"a": "hyperplastic"}


def test_the_pick_list_keeps_the_mask_of_an_admin_who_reads(ward):
    admin = ward.clinic.user("Ada", ward.study, role=Role.ADMIN)
    sheet(ward, "P2;14/03/2026;A;TA\nP9;14/03/2026;1;HP")
    [line] = waiting(ward, admin)
    assert line.patient == "P9"
    assert ward.clinic.do(pathology.candidates, admin, line, "P2") == []
    assert ward.clinic.all(select(Exposure)) == []
    ward.clinic.read(admin, ward.study)
    assert len(waiting(ward, admin)) == 2
    assert len(ward.clinic.do(pathology.candidates, admin, line, "P2")) == 2
    assert len(ward.clinic.all(select(Exposure))) == 2


def test_a_row_with_no_jar_is_not_given_to_a_lesion_at_another_site(ward, clinic):
    for name, site in ("a", "Caecum"), ("c", "sigmoid colon"):
        details = editing.Details(patient=name, site=site)
        clinic.do(editing.edit, OPERATOR, ward[name], name, details)
    rows = "patient,site,histology\na,Rectum,HP\nc,Sigmoid,TA"
    assert "another site" in import_pathology(clinic, ward.study, rows).refused[0].reason
    assert labelled(ward) == {"c": "adenoma"}


def test_a_waiting_row_with_no_jar_does_not_replace_a_diagnosis_by_itself(ward, clinic):
    assert tally(sheet(ward, "007;14/03/2026;1;TA\n007;14/03/2026;;normal mucosa")) == (1, 0, 1)
    clinic.do(editing.edit, OPERATOR, ward["b"], "b", editing.Details(patient="008"))
    [line] = waiting(ward)
    assert (labelled(ward), line.case_ids) == ({"a": "adenoma"}, [ward["a"].id])
