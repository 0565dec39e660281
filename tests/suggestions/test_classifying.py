import io
import json
from zipfile import ZipFile

import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.library import editing
from polypdesk.core.reading import blinding
from polypdesk.core.suggestions import classifying
from polypdesk.db.tables import Read, Suggestion
from polypdesk.db.terms import Role
from tests.harness.server import polypdesk
from tests.models.trained import tinted
from tests.pixels.samples import encoded, panning, write_video
from tests.suggestions.unit import Unit


@pytest.fixture
def unit(clinic, tiny_model):
    return Unit(clinic, tiny_model)


@pytest.fixture
def classify(unit, tmp_path):
    def classify(data, user=OPERATOR):
        (tmp_path / "file").write_bytes(data)
        classifier = classifying.Classifier(unit.home, user, unit.clinic.now(unit.study))
        return classifier.classify(tmp_path / "file", "file")

    return classify


def file_of(case):
    label, seed = case.name.split("-")
    return tinted(label, int(seed))


def saved_again(data):
    return encoded(Image.open(io.BytesIO(data)).resize((120, 120)), quality=85)


def test_a_picture_that_was_trained_on_goes_to_the_head_that_held_it_out(clinic, unit, classify):
    cases = list(unit.cases.values())
    one, other = (next(case for case in cases if case.fold == fold) for fold in (2, 3))
    [made] = clinic.all(select(Suggestion).filter_by(case_id=one.id))
    assert classify(file_of(one)).probabilities == pytest.approx(made.probabilities, abs=1e-3)
    assert classify(saved_again(file_of(one))).held_out
    new = classify(tinted("serrated", 1000))
    assert (new.label, new.unsure, new.held_out) == ("serrated", None, False)
    assert classify(encoded(Image.new("RGB", (96, 96), "cyan"))).unsure == "unfamiliar"

    for case in one, other:
        clinic.do(editing.edit, OPERATOR, case, case.name, editing.Details(patient="p"))
    for data in file_of(one), saved_again(file_of(other)):
        with pytest.raises(Refused, match="was trained on this picture"):
            classify(data)
    assert not list(unit.home.scratch("").glob("classify*"))


def test_a_reader_with_blind_cases_ahead_may_classify_nothing(clinic, unit, classify):
    picture = tinted("adenoma", 1000)
    with pytest.raises(Forbidden, match="reviewer role"):
        classify(picture, clinic.user("ben"))
    ann = clinic.user("ann", unit.study, role=Role.REVIEWER)
    unit.read(ann, 29)
    with pytest.raises(Forbidden, match="1 case to read blind in Pilot"):
        classify(picture, ann)
    [last] = unit.read(ann, 1)
    classify(saved_again(file_of(unit.cases[last.case_id])), ann)
    assert unit.exposed(ann) == {last.case_id}

    another = clinic.study("Another")
    clinic.do(studies.enrol, OPERATOR, another, ann, "expert")
    clinic.cases(another, 2)
    with pytest.raises(Forbidden, match="2 cases to read blind in Another"):
        classify(picture, ann)
    clinic.do(blinding.lift_mask, ann, another)
    assert classify(picture, ann).label == "adenoma"


@pytest.mark.sqlite_only
def test_whoever_keeps_a_picture_reads_it_aided(clinic, unit, tmp_path):
    admin = clinic.user("ada", unit.study, role=Role.ADMIN)
    unit.read(admin, 30)
    (tmp_path / "file").write_bytes(tinted("adenoma", 1000))
    for new_cases in 1, 0:
        kept = classifying.keep(unit.home, admin, unit.study, tmp_path / "file", "adenoma-new.jpg")
        assert kept.new_cases == new_cases
    [turn] = unit.read(admin, 1)
    assert unit.exposed(admin) == {turn.case_id}
    assert clinic.all(select(Read.case_id).filter_by(aided=True)) == [turn.case_id]


@pytest.mark.sqlite_only
def test_the_command_takes_files_folders_zips_and_videos(unit, settings, tmp_path):
    folder, clip = tmp_path / "in", tmp_path / "clip.mp4"
    folder.mkdir()
    (folder / "a.jpg").write_bytes(tinted("adenoma", 1000))
    (folder / "bad.jpg").write_bytes(b"no picture")
    (folder / "notes.txt").write_text("passed over")
    with ZipFile(folder / "more.zip", "w") as archive:
        archive.writestr("s.jpg", tinted("serrated", 1000))
    write_video(clip, panning(1, 30))

    run = polypdesk(settings, "predict", folder, clip, "--study", "Pilot", "--json", "--timeline")
    still, packed, video = json.loads(run.stdout)
    assert (still["file"], still["label"]) == (str(folder / "a.jpg"), "adenoma")
    assert list(still["probabilities"]) == ["hyperplastic", "serrated", "adenoma"]
    assert (packed["file"], packed["label"]) == (str(folder / "more" / "s.jpg"), "serrated")
    assert video["file"] == str(clip)
    assert [int(point["time"]) for point in video["timeline"]] == [0, 1, 2]
    assert run.returncode == 1
    assert run.stderr.endswith("bad.jpg: The file is not a JPEG, PNG, BMP, TIFF or WebP picture.\n")
    assert len(unit.cases) == 30

    run = polypdesk(settings, "predict", folder / "a.jpg", "--study", "Pilot")
    assert run.returncode == 0
    assert "a.jpg: adenoma (" in run.stdout
    assert "Not a medical device" in run.stdout
