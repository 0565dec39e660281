import json
import threading
from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from polypdesk.core.errors import Refused
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.tables import limits
from polypdesk.db.statements import lock
from polypdesk.db.tables import Assignment, Frame, Image, Read, User
from polypdesk.db.terms import Answer, Level
from tests.harness.clinic import jpeg
from tests.harness.server import polypdesk
from tests.intake.sheets import import_reads, labels, preview, tally
from tests.tables.files import delimited, zipped
from tests.tables.test_label_studio import by, chose, drew, export

HEAD = "case,reader,level,label\n"


def standing(clinic):
    stands = select(Read).join(Assignment, Assignment.read_id == Read.id)
    return clinic.all(stands.order_by(Read.id))


def test_a_table_as_excel_saves_it_gives_the_clean_tables_reads(clinic):
    study = clinic.study()
    rows = [["Case", "Reader", "Level", "Label", "Note"]]
    rows += [["007", who, "expert", "TA", "pale,\nflat"] for who in ("Ann", "Bo")]
    assert tally(import_reads(clinic, study, "\ufeff" + delimited(rows, ";"))) == (2, 0, 0)
    assert tally(import_reads(clinic, study, delimited(rows))) == (0, 2, 0)
    assert labels(clinic, study) == {"007": "adenoma"}
    assert [read.note for read in standing(clinic)] == ["pale,\nflat"] * 2
    assert clinic.all(select(User.password_hash)) == [None, None]


def test_a_sheet_that_changes_and_changes_back_is_followed(clinic):
    study = clinic.study()
    for label, agreed in [("TA", "adenoma"), ("HP", None), ("TA", "adenoma")]:
        import_reads(clinic, study, f"{HEAD}a,Ann,expert,TA\na,Bo,expert,{label}")
        assert labels(clinic, study) == {"a": agreed}
    assert len(clinic.all(select(Read))) == 4


def test_an_older_export_does_not_undo_a_change_of_mind(clinic):
    study = clinic.study()
    import_reads(clinic, study, export(by(2, chose("c", "HP"), updated_at="2024-04-01T00:00:00Z")))
    assert tally(import_reads(clinic, study, export(by(2, chose("c", "TA"))))) == (1, 0, 0)
    assert [read.answer for read in standing(clinic)] == ["hyperplastic"]


def test_a_format_that_cannot_tell_of_aid_leaves_a_read_aided(clinic):
    study = clinic.study()
    import_reads(clinic, study, export(by(2, chose("c", "TA", origin="prediction"))))
    assert tally(import_reads(clinic, study, export(by(2, chose("c", "TA"))))) == (0, 1, 0)
    import_reads(clinic, study, export(by(2, chose("c", "TA"))), level=Level.EXPERT)
    assert [(read.level, read.aided) for read in standing(clinic)] == [("expert", True)]


def test_label_studio_keeps_readers_times_skips_and_boxes(clinic):
    study = clinic.study()
    text = export(
        by(2, chose("c", "TA"), drew("polyp")), by(3, was_cancelled=True), by(4, chose("c", "TA"))
    )
    choices = {"names": {"label-studio-2": "Ann"}, "levels": {"ann": Level.EXPERT}}
    assert "Boxes left out" in import_reads(clinic, study, text, **choices).notes[-1]
    clinic.files(study, {"a b.jpg": jpeg(0)})
    assert tally(import_reads(clinic, study, text, **choices)) == (1, 2, 0)
    [image], [frame] = clinic.all(select(Image)), clinic.all(select(Frame))
    novice, ann = standing(clinic)
    assert clinic.all(select(User.name).filter_by(id=ann.reader_id)) == ["Ann"]
    assert (ann.level, novice.level) == ("expert", "novice")
    assert (ann.made_at, ann.seconds) == (datetime(2024, 3, 25, 10, tzinfo=UTC), 4.5)
    [box] = ann.boxes
    sides = 0.1 * image.width, 0.2 * image.height, 0.3 * image.width, 0.4 * image.height
    assert box.pop("frame") == frame.id
    assert list(box.values()) == pytest.approx(sides, abs=1)
    assert sorted(clinic.all(select(Assignment.turn))) == ["read", "read", "skipped"]


def test_cvat_boxes_land_on_their_own_frames_of_one_case(clinic, tmp_path):
    study, manifest = clinic.study(), tmp_path / "manifest"
    manifest.write_text("file,case\nwl.jpg,a\nnbi.jpg,a")
    clinic.files(study, {"wl.jpg": jpeg(0), "nbi.jpg": jpeg(1)}, manifest=manifest)
    image = '<image name="{}"><box label="SSL" xtl="{}" ytl="2" xbr="30" ybr="22"/></image>'
    xml = f"<annotations>{image.format('wl.jpg', 1)}{image.format('nbi.jpg', 5)}</annotations>"
    for expected in [(1, 1, 0), (0, 2, 0)]:
        report = import_reads(clinic, study, zipped({"annotations.xml": xml}), reader="Ann")
        assert tally(report) == expected
    files = {frame.id: frame.file for frame in clinic.all(select(Frame))}
    [read] = standing(clinic)
    assert read.answer == "serrated"
    assert {files[b["frame"]]: b["x"] for b in read.boxes} == {
        "frames/wl.jpg": 1,
        "frames/nbi.jpg": 5,
    }


def test_a_read_made_here_is_not_overwritten_and_an_unknown_case_is_named(clinic):
    study = clinic.study()
    [case], ann = clinic.cases(study, 1), clinic.user("Ann", study)
    clinic.read(ann, study, Answer.ADENOMA)
    report = import_reads(clinic, study, f"{HEAD}{case.name},ann,expert,HP\nlost,Bo,expert,HP")
    assert sorted(each.reason for each in report.refused) == [
        "Row 2: the reader gave another answer in Polypdesk, which stands.",
        'Row 3: the study has no case "lost"; import its frames first.',
    ]
    assert [read.answer for read in standing(clinic)] == ["adenoma"]
    assert clinic.all(select(User.name)) == ["Ann"]


def test_a_preview_writes_nothing_and_needs_no_lock(clinic):
    study, seen = clinic.study(), []
    text = f"{HEAD}a,Ann,expert,TA\na,Bo,expert,TA"
    with clinic.home.db.write() as session:
        lock(session, study.id)
        for kind, table in [(Kind.READS, text), (Kind.HISTOLOGY, "case,histology\na,TA")]:
            look = threading.Thread(
                target=lambda *given: seen.append(preview(clinic, study, *given)),
                args=(kind, table),
            )
            look.start()
            look.join(20)
        assert [each.labels.gained for each in seen] == [1, 1]
    assert (labels(clinic, study), clinic.all(select(User))) == ({}, [])


@pytest.mark.sqlite_only
def test_a_table_past_the_limit_of_rows_is_refused_whole(clinic):
    text = HEAD + "\n" * limits.MAX_ROWS + "a,Ann,expert,TA\n"
    with pytest.raises(Refused, match="the limit is 2,000,000; split it"):
        import_reads(clinic, clinic.study(), text)


@pytest.mark.sqlite_only
def test_the_command_takes_the_good_rows_and_fails_with_one_line(clinic, settings, tmp_path):
    path = tmp_path / "reads.csv"
    path.write_text("case,reader,label\na,2,neoplastic\na,3,neoplastic\nb,2,cat\n")
    options = ["--label", "neoplastic=adenoma", "--rename", "2=Ann", "--json"]
    options += ["--expert", "Ann", "--expert", "3"]
    done = polypdesk(settings, "import", "reads", path, "--study", "new", *options)
    assert (done.returncode, json.loads(done.stdout)["added"]) == (1, 2)
    [cause] = done.stderr.splitlines()
    assert cause.startswith('reads.csv: Row 4: label "cat" is not known')
    assert [(read.level, read.answer) for read in standing(clinic)] == [("expert", "adenoma")] * 2
    assert sorted(clinic.all(select(User.name))) == ["3", "Ann"]
