"""A blind export goes out, and a partner's labels and boxes come home."""

import json

import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.exports.order import Format
from polypdesk.core.library import editing
from polypdesk.db.tables import Case, Frame, Read, User
from polypdesk.db.tables import Image as StoredImage
from polypdesk.db.terms import Answer
from tests.exports.making import as_png, exported, files_of, table
from tests.intake.sheets import import_reads, tally

pytestmark = pytest.mark.sqlite_only

# In the exported picture.
DRAWN = (40, 200, 90, 60)


@pytest.fixture
def study(clinic, tmp_path):
    study, manifest = clinic.study(), tmp_path / "manifest.csv"
    manifest.write_text("file,case\n0.png,pair\n1.png,pair\n2.png,single")
    clinic.files(study, {f"{n}.png": as_png(n, text=False) for n in range(3)}, manifest=manifest)
    for case in clinic.all(select(Case)):
        clinic.histology(case, "sessile serrated lesion")
    return study


@pytest.fixture
def blind(clinic, study):
    return exported(clinic, study, Format.BLIND)[0]


def came_home(clinic, out, reader="Partner"):
    """Each box holds the pixels that it did in the export. Returns the cases that have one."""
    names = []
    for read in clinic.all(select(Read).join(User).where(User.name == reader)):
        for box in read.boxes:
            [frame] = clinic.all(select(Frame).filter_by(id=box["frame"], case_id=read.case_id))
            [image] = clinic.all(select(StoredImage).filter_by(id=frame.image_id))
            codes = clinic.all(select(Frame.code).filter_by(image_id=image.id).order_by(Frame.id))
            ours = Image.open(clinic.home.image(image.sha256, image.format))
            ours = ours.crop(
                (box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"])
            )
            theirs = Image.open(out / "images" / f"{codes[0]}.png").crop((40, 200, 130, 260))
            assert (ours.tobytes(), image.field[0] > 100) == (theirs.tobytes(), True)
            names += clinic.all(select(Case.name).filter_by(id=read.case_id))
    return sorted(names)


def cvat_file(out):
    marks = '<tag label="adenoma"/><box label="polyp" xtl="40" ytl="200" xbr="130" ybr="260"/>'
    images = (f'<image name="job/{each.stem}.jpg">{marks}</image>' for each in out.glob("images/*"))
    return f"<annotations>{''.join(images)}</annotations>"


def test_a_blind_export_tells_nothing_of_the_labels_and_its_sheet_comes_home(clinic, study, blind):
    files = files_of(blind)
    told = [name for name, data in files.items() if b"serrated" in data or b"histology" in data]
    assert told == ["README.md", "labeling-config.xml"]  # they list every answer
    assert files["README.md"].count(b"serrated") == 1
    rows = [row | {"reader": "Partner", "label": "HP"} for row in table(blind / "reads.csv")]
    sheet = "\n".join(",".join(line) for line in [rows[0], *(row.values() for row in rows)])
    assert tally(import_reads(clinic, study, sheet)) == (2, 0, 0)
    assert clinic.all(select(Read.answer)) == [Answer.HYPERPLASTIC] * 2


def test_label_studio_boxes_land_on_the_right_frame_and_pixels(clinic, study, blind):
    tasks = json.loads((blind / "tasks.json").read_bytes())
    for task in tasks:
        images = task["data"]["images"]
        size = Image.open(blind / images[-1].partition("?d=")[2]).size
        sides = zip(("x", "y", "width", "height"), DRAWN, size * 2, strict=True)
        box = {name: 100 * side / whole for name, side, whole in sides}
        result = [
            {"from_name": "label", "type": "choices", "value": {"choices": ["adenoma"]}},
            {"to_name": "picture", "type": "rectanglelabels", "value": box},
        ]
        result[1]["item_index"] = len(images) - 1
        task["annotations"] = [{"completed_by": {"username": "Partner"}, "result": result}]
    assert tally(import_reads(clinic, study, json.dumps(tasks))) == (2, 0, 0)
    assert came_home(clinic, blind) == ["pair", "single"]


def test_cvat_boxes_come_home_though_the_case_was_split_since(clinic, study, blind):
    [pair] = clinic.all(select(Case).filter_by(name="pair"))
    clinic.do(
        editing.split, OPERATOR, pair, clinic.all(select(Frame.code).filter_by(case_id=pair.id))[:1]
    )
    assert tally(import_reads(clinic, study, cvat_file(blind), reader="Partner")) == (3, 0, 0)
    assert len(set(came_home(clinic, blind))) == 3


def test_reads_come_home_from_a_partner_who_has_polypdesk_too(clinic, study, blind):
    theirs = clinic.study("Theirs")
    clinic.files(theirs, {path.name: path.read_bytes() for path in blind.glob("images/*")})
    box = {"frame": 0} | dict(zip(("x", "y", "width", "height"), DRAWN, strict=True))
    clinic.read(clinic.user("Stranger", theirs), theirs, boxes=[box])
    sheet = (exported(clinic, theirs, identified=True)[0] / "reads.csv").read_text()
    assert not import_reads(clinic, study, sheet.replace("Stranger", "Partner")).refused
    assert came_home(clinic, blind) == ["pair", "pair", "single"]


@pytest.mark.parametrize("identified", [False, True])
def test_our_own_boxes_survive_the_round_trip_through_cvat(clinic, study, identified):
    box = {"frame": 0, "x": 172, "y": 168, "width": 60, "height": 50}
    clinic.read(clinic.user("Ann", study), study, boxes=[box])
    out, _ = exported(clinic, study, Format.CVAT, identified=identified)
    report = import_reads(clinic, study, (out / "annotations.xml").read_text(), reader="Copy")
    assert not report.refused
    first, second, *copies = clinic.all(select(Read).order_by(Read.id))
    assert {read.case_id: read.boxes for read in copies} == {
        read.case_id: read.boxes for read in (first, second)
    }
    assert {read.answer for read in copies} == {Answer.SERRATED}


def test_a_tables_boxes_keep_their_pixels_through_a_merge(clinic, study):
    box = {"x": 172, "y": 168, "width": 60, "height": 50}
    clinic.read(clinic.user("Ann", study), study, boxes=[box | {"frame": 0}])
    [ann] = clinic.all(select(User.code))
    sheet = (exported(clinic, study)[0] / "reads.csv").read_text().replace(ann, "Copy")
    clinic.do(editing.merge, OPERATOR, clinic.all(select(Case.code)))
    assert not import_reads(clinic, study, sheet).refused
    [first], _, copies = clinic.all(select(Read.boxes).order_by(Read.id))
    assert [each | {"frame": 0} for each in copies] == [first | {"frame": 0}] * 2
