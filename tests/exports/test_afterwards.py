"""Exports that are made, or come home, after the library has changed."""

import json

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.exports.order import Format
from polypdesk.core.library import editing
from polypdesk.core.review import evidence, verdicts
from polypdesk.db.tables import Histology
from polypdesk.db.terms import Answer, Role
from tests.exports.making import exported, table
from tests.intake.sheets import import_pathology, import_reads, labels, tally
from tests.library.ward import Ward

pytestmark = pytest.mark.sqlite_only


@pytest.mark.parametrize("identified", [False, True])
def test_a_filled_in_table_of_cases_changes_only_what_was_filled_in(clinic, identified):
    ward = Ward(clinic, "a,P1,,\nb,P2,,\nc,P3,,")
    clinic.histology(ward["a"], "tubular adenoma, high-grade dysplasia")
    clinic.histology(ward["b"], "HP")
    stamp = clinic.do(evidence.stamp_of, ward["b"])
    aside = verdicts.Judgement(stamp=stamp, histology_aside=True, reason="another polyp")
    clinic.do(verdicts.judge, clinic.user("Rex", role=Role.REVIEWER), ward["b"], aside)
    rows = table(exported(clinic, ward.study, identified=identified)[0] / "cases.csv")
    sheet = "".join(f"{r['case']},{r['patient']},{r['histology'] or 'SSL'}\n" for r in rows)
    report = import_pathology(clinic, ward.study, f"case,patient,histology\n{sheet}")
    assert labels(clinic, ward.study) == {"a": "adenoma", "b": None, "c": "serrated"}
    assert clinic.all(select(Histology.grade).filter_by(case_id=ward["a"].id)) == ["high-grade"]
    assert tally(report) == (1, 2, 0)


@pytest.mark.parametrize("format", [Format.TABLE, Format.XLSX])
def test_odd_names_survive_an_export_and_an_import(clinic, format):
    study, copy = clinic.study(), clinic.study("Copy")
    names = ["NA", "Nan", "007", "=1+1", "용종 1", "1e3", "a, b"]
    for case, name in zip(clinic.cases(study, len(names)), names, strict=True):
        clinic.do(editing.edit, OPERATOR, case, name, editing.Details())
        clinic.histology(case, "TA")
    clinic.read(clinic.user("Ann", study), study)
    out, _ = exported(clinic, study, format, identified=True)
    [reads], [cases] = out.glob("reads.*"), out.glob("cases.*")
    assert tally(import_reads(clinic, study, reads.read_bytes())) == (0, len(names), 0)
    assert tally(import_reads(clinic, copy, reads.read_bytes())) == (len(names), 0, 0)
    assert labels(clinic, copy).keys() == set(names)
    assert tally(import_pathology(clinic, copy, cases.read_bytes())) == (len(names), 0, 0)


def test_a_sheet_by_pseudonym_follows_a_merge(clinic):
    ward = Ward(clinic, "a,P1,,\nb,P1,,")
    sheet = f"case,reader,level,label\n{ward['b'].code},Partner,expert,HP"
    clinic.do(editing.merge, OPERATOR, [ward["a"].code, ward["b"].code])
    assert tally(import_reads(clinic, ward.study, sheet)) == (1, 0, 0)
    [read] = table(exported(clinic, ward.study)[0] / "reads.csv")
    assert (read["case"], read["label"]) == (ward["a"].code, Answer.HYPERPLASTIC)


def test_a_read_of_a_whole_case_is_given_to_neither_half_of_it(clinic):
    ward = Ward(clinic, "a,P1,,\na,P1,,")
    out, _ = exported(clinic, ward.study, Format.LABEL_STUDIO, labels_only=True)
    [task] = json.loads((out / "tasks.json").read_bytes())
    result = [{"from_name": "label", "type": "choices", "value": {"choices": ["adenoma"]}}]
    task["annotations"] = [{"completed_by": {"username": "Partner"}, "result": result}]
    sheet = f"case,reader,label\n{ward['a'].code},Partner,TA"
    clinic.do(editing.split, OPERATOR, ward["a"], [ward.frames("a")[0].code])
    for content in json.dumps([task]), sheet:
        report = import_reads(clinic, ward.study, content)
        assert tally(report) == (0, 0, 1)
        assert "was split" in report.refused[0].reason


def test_a_merged_case_with_no_frames_does_not_come_back_under_its_pseudonym(clinic):
    study = clinic.study()
    import_reads(clinic, study, "case,reader,label\na,Ann,TA\nb,Ann,TA")
    out, _ = exported(clinic, study)
    clinic.do(editing.merge, OPERATOR, [row["case"] for row in table(out / "cases.csv")])
    report = import_reads(clinic, study, (out / "reads.csv").read_bytes())
    assert (report.new_cases, tally(report)) == (0, (0, 0, 2))
