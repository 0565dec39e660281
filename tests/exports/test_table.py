import csv
import json
import zipfile

import openpyxl
import pytest
from pyarrow import parquet
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.exports import stored
from polypdesk.core.exports.order import Format, Order
from polypdesk.core.jobs.run import run
from polypdesk.core.library import editing
from polypdesk.db.tables import AuditEvent, Read
from polypdesk.db.terms import Answer, Role
from tests.exports.making import exported, files_of, table
from tests.harness.server import polypdesk
from tests.intake.sheets import import_pathology, import_reads, tally
from tests.library.ward import Ward

CASES = """
quokka,ZX-4471,2019-03-14,pot-9
quokka,ZX-4471,2019-03-14,pot-9
wombat,ZX-4471,2019-03-14,pot-8
=numbat,007,,
"""
NOTE = '=SUM(A1), "echidna"\nsecond line'
PRIVATE = ["quokka", "wombat", "numbat", "ZX-4471", "2019-", "pot-", "echidna", "Annabel", "Bodil"]
PRIVATE += ["Carmen", "low-grade dysplasia", ".jpg", "Pilot"]
FILES = ("cases.csv", "frames.csv", "reads.csv", "history.csv")


@pytest.fixture
def ward(clinic):
    ward = Ward(clinic, CASES, fields=("confidence",))
    box = {"frame": 0, "x": 10, "y": 12, "width": 30, "height": 20}
    more = {"note": NOTE, "findings": {"confidence": "high"}, "seconds": 4.5, "boxes": [box]}
    for name in ("Annabel", "Bodil"):
        clinic.read(clinic.user(name, ward.study), ward.study, Answer.SERRATED, **more)
    import_reads(
        clinic, ward.study, "case,reader,level,label,note\nwombat,Carmen,novice,HP,echidna"
    )
    clinic.histology(ward["quokka"], "tubular adenoma, low-grade dysplasia")
    return ward


def export(clinic, study, *, identified=False):
    out, _ = exported(clinic, study, identified=identified)
    return {name: (out / name).read_bytes().decode() for name in FILES}


def rows(text, *columns):
    found = csv.DictReader(text.splitlines(keepends=True))
    return sorted(tuple(row[column] for column in columns) for row in found)


def test_a_default_export_names_nobody_and_its_pseudonyms_are_stable(ward, clinic):
    files = export(clinic, ward.study)
    assert [word for word in PRIVATE if word in "".join(files.values())] == []
    assert not {"date", "made_at", "note"} & {*files["history.csv"].splitlines()[0].split(",")}
    assert files == export(clinic, ward.study)
    assert rows(files["cases.csv"], "case", "label", "source") == sorted(
        [
            (ward["quokka"].code, "adenoma", "histology"),
            (ward["wombat"].code, "serrated", "consensus"),
            (ward["=numbat"].code, "serrated", "consensus"),
        ]
    )
    assert len(set(rows(files["cases.csv"], "patient", "group"))) == 2
    assert rows(files["reads.csv"], "level", "label", "round", "aided", "confidence") == [
        *[("expert", "serrated", "1", "false", "high")] * 6,
        ("novice", "hyperplastic", "1", "false", "not asked"),
    ]


def test_an_identified_export_is_audited_and_its_text_stays_text(ward, clinic):
    files = export(clinic, ward.study, identified=True)
    assert [word for word in PRIVATE if word not in "".join(files.values())] == ["Pilot"]
    assert ("'=numbat", f"'{NOTE}") in rows(files["reads.csv"], "case", "note")
    assert "study.exported_identified" in clinic.all(select(AuditEvent.action))


@pytest.mark.parametrize("identified", [False, True])
def test_an_export_imported_into_an_empty_study_exports_the_same(ward, clinic, identified):
    first, empty = export(clinic, ward.study, identified=identified), clinic.study("Empty")
    assert tally(import_reads(clinic, empty, first["reads.csv"])) == (7, 0, 0)
    assert tally(import_pathology(clinic, empty, first["cases.csv"])) == (1, 0, 0)
    second = export(clinic, empty, identified=True)
    read = ["case", "level", "label", "round", "aided", "confidence", "seconds", "flagged"]
    read += ["reader", "note", "made_at"] * identified
    assert rows(second["reads.csv"], *read) == rows(first["reads.csv"], *read)
    case = "case", "label", "source"
    assert rows(second["cases.csv"], *case) == rows(first["cases.csv"], *case)
    assert rows(export(clinic, empty)["reads.csv"], "reader") == rows(
        export(clinic, ward.study)["reads.csv"], "reader"
    )


def test_identified_boxes_find_their_frames_in_another_study(ward, clinic):
    first, twin = export(clinic, ward.study, identified=True), Ward(clinic, CASES, "Twin")
    assert tally(import_reads(clinic, twin.study, first["reads.csv"])) == (7, 0, 0)

    def boxes(files):
        listed = rows(files["reads.csv"], "case", "reader", "boxes")
        return [(*who, [b | {"frame": 0} for b in json.loads(it)]) for *who, it in listed if it]

    assert boxes(export(clinic, twin.study, identified=True)) == boxes(first) != []


def test_pseudonyms_are_resolved_when_an_export_comes_back(ward, clinic):
    files = export(clinic, ward.study)
    assert tally(import_reads(clinic, ward.study, files["reads.csv"])) == (0, 7, 0)
    patient = dict(rows(files["cases.csv"], "case", "patient"))[ward["wombat"].code]
    sheet = f"case,patient,histology\n{ward['wombat'].code},{patient},HP"
    assert tally(import_pathology(clinic, ward.study, sheet)) == (1, 0, 0)
    assert (ward["wombat"].label, ward["wombat"].patient) == ("hyperplastic", "ZX-4471")


def test_a_changed_answer_and_a_replaced_case_are_in_the_history_alone(ward, clinic):
    import_reads(clinic, ward.study, "case,reader,level,label\nwombat,Carmen,novice,TA")
    clinic.do(editing.split, OPERATOR, ward["quokka"], [ward.frames("quokka")[0].code])
    files = export(clinic, ward.study)
    assert rows(files["reads.csv"], "label") == [("adenoma",), *[("serrated",)] * 4]
    assert len(rows(files["history.csv"], "label")) == len(clinic.all(select(Read))) == 8
    assert len(rows(files["cases.csv"], "case")) == 4


def test_a_job_keeps_the_latest_zip_for_admins_alone(ward, clinic, home):
    jobs = []
    for identified in (True, False):
        jobs.append(clinic.do(stored.ask, OPERATOR, ward.study, Order(identified=identified)))
        with pytest.raises(Refused, match="under way"):
            clinic.do(stored.ask, OPERATOR, ward.study, Order())
        run(home, jobs[-1].id, 1)
    with pytest.raises(NotFound):
        clinic.do(stored.download, OPERATOR, home, jobs[0].code)
    with pytest.raises(Forbidden):
        clinic.do(stored.download, clinic.user("Rex", role=Role.REVIEWER), home, jobs[1].code)
    with zipfile.ZipFile(clinic.do(stored.download, OPERATOR, home, jobs[1].code)[0]) as packed:
        assert {n: packed.read(n).decode() for n in FILES} == export(clinic, ward.study)


@pytest.mark.sqlite_only
def test_the_command_writes_the_tables_and_never_over_older_ones(ward, settings, tmp_path):
    command = ["export", tmp_path / "out", "--study", "pilot", "--format", "table", "--json"]
    assert json.loads(polypdesk(settings, *command).stdout)["rows"]["reads.csv"] == 7
    again = polypdesk(settings, *command, "--identified")
    assert (again.returncode, again.stdout) == (1, "")
    assert "already exists" in again.stderr
    assert "Annabel" not in (tmp_path / "out" / "reads.csv").read_text()


@pytest.mark.sqlite_only
def test_workbooks_and_parquet_hold_what_the_csv_does_with_their_own_types(ward, clinic):
    text, books, columnar = (
        exported(clinic, ward.study, format, identified=True)[0]
        for format in (Format.TABLE, Format.XLSX, Format.PARQUET)
    )
    for stem in ("cases", "frames", "reads", "history"):
        expected = table(text / f"{stem}.csv")
        header, *cells = openpyxl.load_workbook(books / f"{stem}.xlsx").active.iter_rows()
        typed = parquet.read_table(columnar / f"{stem}.parquet")
        assert [cell.value for cell in header] == typed.column_names == list(expected[0])
        names = [row["case"].removeprefix("'") for row in expected]
        assert [row[0].value for row in cells] == typed["case"].to_pylist() == names
        assert "f" not in {cell.data_type for row in cells for cell in row}
    [read, *_] = [row for row in typed.to_pylist() if row["level"] == "expert"]
    assert (read["note"], read["seconds"], read["aided"], read["round"]) == (NOTE, 4.5, False, 1)
    assert files_of(books) == files_of(
        exported(clinic, ward.study, Format.XLSX, identified=True)[0]
    )
    back = import_reads(clinic, clinic.study("Empty"), (books / "reads.xlsx").read_bytes())
    assert tally(back) == (7, 0, 0)
