"""Imports that come in parts, in another order, or again after an admin has mended the cases."""

import pytest
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.intake.files import on_disk
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.intake.placing import CasePer
from polypdesk.core.library import editing
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Case, Frame
from polypdesk.db.terms import CaseStatus, Level, Light
from tests.harness.clinic import jpeg
from tests.intake.sheets import import_pathology, import_reads, labels, tally
from tests.media.footage import cases_by_name, frames_of, video, zipped


@pytest.fixture
def manifest(tmp_path):
    def saved(text):
        (tmp_path / "list.csv").write_text(text)
        return tmp_path / "list.csv"

    return saved


@pytest.mark.sqlite_only
@pytest.mark.parametrize("name", ["p1", "p1.zip", "1.jpg"])
def test_folders_of_one_name_in_two_places_are_two_cases(clinic, tmp_path, name):
    study, given = clinic.study(), [tmp_path / year / name for year in ("2023", "2024")]
    for number, path in enumerate(given):
        file = path if path.suffix else path / "1.jpg"
        file.parent.mkdir(parents=True)
        file.write_bytes(zipped({"1.jpg": jpeg(number)}) if "zip" in name else jpeg(number))
    report, options = Report(), FrameOptions(CasePer.FOLDER)
    import_frames(clinic.home, OPERATOR, study, on_disk(given, report), options, report, Watch())
    assert (report.added, report.new_cases) == (2, 2)


@pytest.mark.sqlite_only
def test_rows_about_another_folder_stay_off_the_files_of_this_one(clinic, manifest):
    study = clinic.study()
    sheet = manifest("file,histology\nother/1.jpg,HP\nother/2.jpg,SSL\nframes/1.jpg,TA")
    report = clinic.files(study, {"1.jpg": jpeg(0), "2.jpg": jpeg(1)}, manifest=sheet)
    assert [each.file for each in report.refused] == ["other/1.jpg", "other/2.jpg"]
    assert labels(clinic, study) == {"1": "adenoma", "2": None}
    reads = "file,reader,label\nD:/frames/1.jpg,Ann,TA\nD:/other/2.jpg,Ann,HP"
    assert tally(import_reads(clinic, study, reads)) == (1, 0, 1)
    assert tally(import_reads(clinic, study, "file,reader,label\nrenamed/2.jpg,Bo,HP")) == (1, 0, 0)


def test_frames_find_the_cases_that_tables_brought_before_them(clinic):
    study = clinic.study(quorum=1)
    reads = "file,reader,level,label\nD:/frames/a.jpg,Ann,expert,HP\nb.jpg,Ann,expert,TA"
    import_reads(clinic, study, reads)
    import_pathology(clinic, study, "case,histology\nc.jpg,SSL\nd,TA\ne,TA\nother/f.jpg,TA")
    before = labels(clinic, study)
    names = ["a.jpg", "x/b.jpg", "c.jpg", "D.JPG", "x/e.jpg", "y/e.jpg", "f.jpg"]
    report = clinic.files(study, {name: jpeg(n) for n, name in enumerate(names)})
    assert labels(clinic, study) == before | dict.fromkeys(["x/e", "y/e", "f"])
    waiting = clinic.all(select(Case.name).filter_by(status=CaseStatus.NO_FRAMES).order_by(Case.id))
    assert waiting == ["e", "other/f.jpg"]
    assert "Cases from a table that still have no frames: e, other/f.jpg." in report.notes
    assert tally(import_reads(clinic, study, reads)) == (0, 2, 0)


@pytest.mark.sqlite_only
def test_a_case_that_waits_takes_no_frame_of_another_patient(clinic, manifest):
    study = clinic.study()
    import_pathology(clinic, study, "case,patient,histology\n1,007,TA")
    report = clinic.files(study, {"1.jpg": jpeg(0)}, manifest=manifest("file,patient\n1.jpg,008"))
    assert ["another patient's" in each.reason for each in report.refused] == [True]


def test_an_import_run_again_undoes_no_split_and_no_corrected_light(clinic, manifest):
    study, contents = clinic.study(), {"1.jpg": jpeg(0), "2.jpg": jpeg(1)}
    sheet = manifest("file,case,jar,light,histology\n1.jpg,a,1,WL,TA\n2.jpg,a,1,WL,TA")
    clinic.files(study, contents, manifest=sheet)
    case = cases_by_name(clinic)["a"]
    first, second = frames_of(clinic, case)
    clinic.do(editing.tag_frames, OPERATOR, case, {first.code: (Light.DYE, None, False)})
    parts = clinic.do(editing.split, OPERATOR, case, [second.code])
    report = clinic.files(study, contents, manifest=sheet)
    assert [(p.label, p.specimen) for p in map(clinic.now, parts)] == [
        ("adenoma", "1"),
        (None, None),
    ]
    assert frames_of(clinic, parts[0])[0].light == Light.DYE
    assert any("light of 1.jpg" in note for note in report.notes)


@pytest.mark.parametrize(("text", "label"), [("HP", "hyperplastic"), ("-", None)])
def test_a_sheet_undoes_no_correction_after_a_merge(clinic, text, label):
    study, sheet = clinic.study(), "case,histology\nlesion-0,TA"
    cases = clinic.cases(study, 2)
    import_pathology(clinic, study, sheet)
    clinic.do(editing.set_histology, OPERATOR, cases[0], text)
    merged = clinic.do(editing.merge, OPERATOR, [case.code for case in cases])
    assert tally(import_pathology(clinic, study, sheet)) == (0, 1, 0)
    assert clinic.now(merged).label == label


def test_a_manifest_run_again_does_not_undo_later_pathology(clinic, manifest):
    study, contents = clinic.study(), {"a.jpg": jpeg(0)}
    clinic.files(study, contents, manifest=manifest("file,histology\na.jpg,TA"))
    import_pathology(clinic, study, "case,histology\na,SSL")
    report = clinic.files(study, contents, manifest=manifest("file,histology\na.jpg,TA"))
    assert labels(clinic, study) == {"a": "serrated"}
    assert report.notes == ["Histology that was replaced since was not put back: a.jpg."]
    clinic.files(study, contents, manifest=manifest("file,histology\na.jpg,HP"))
    assert labels(clinic, study) == {"a": "hyperplastic"}


def test_the_next_visits_pathology_does_not_replace_that_of_a_case_with_no_date(clinic, manifest):
    study, head = clinic.study(), "patient,date,jar,histology\n"
    clinic.files(study, {"a.jpg": jpeg(0)}, manifest=manifest("file,patient,jar\na.jpg,007,1"))
    march, june = f"{head}007,2026-03-14,1,HP", f"{head}007,2026-06-20,1,TA"
    assert tally(import_pathology(clinic, study, march)) == (1, 0, 0)
    assert tally(import_pathology(clinic, study, june)) == (0, 0, 1)
    clinic.files(study, {"b.jpg": jpeg(1)})
    assert labels(clinic, study)["a"] == "hyperplastic"
    clinic.do(editing.set_histology, OPERATOR, cases_by_name(clinic)["a"], "SSL")
    assert tally(import_pathology(clinic, study, march)) == (0, 1, 0)


@pytest.mark.sqlite_only
def test_a_sheet_with_no_levels_does_not_promote_old_reads_with_their_reader(clinic):
    study, sheet = clinic.study(quorum=1), "case,reader,label\na,Ann,TA"
    ann = clinic.user("Ann", study, Level.NOVICE)
    import_reads(clinic, study, sheet)
    clinic.do(studies.enrol, OPERATOR, study, ann, Level.EXPERT)
    assert tally(import_reads(clinic, study, sheet + "\nb,Ann,HP")) == (1, 1, 0)
    assert labels(clinic, study) == {"a": None, "b": "hyperplastic"}
    assert tally(import_reads(clinic, study, sheet, level=Level.EXPERT)) == (1, 0, 0)


@pytest.mark.sqlite_only
def test_a_late_manifest_reaches_every_case_and_frame_of_a_video(clinic, manifest):
    study, contents = clinic.study(), {"v.mp4": video(4)}
    clinic.files(study, contents, case_per=CasePer.FRAME)
    clinic.files(study, contents, manifest=manifest("file,patient,light\nv.mp4,007,NBI"))
    assert set(clinic.all(select(Case.patient))) == {"007"}
    assert set(clinic.all(select(Frame.light))) == {Light.NARROW_BAND}
