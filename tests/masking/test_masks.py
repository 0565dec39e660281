from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.exports import stored
from polypdesk.core.exports.order import Filter, Format, Order
from polypdesk.core.jobs.run import run
from polypdesk.core.library import erasure
from polypdesk.core.masking import checking, scanning
from polypdesk.core.masking.columns import Columns
from polypdesk.core.masking.finding import find_text
from polypdesk.core.masking.spreading import Layout, Masks, covering, merged
from polypdesk.core.masking.trimming import trimmed
from polypdesk.core.pixels.picture import Box
from polypdesk.db.tables import Case, DrawnMask, Exposure, Frame, Job, Scan
from polypdesk.db.terms import Answer, Role
from tests.exports.making import FIELD, as_png, captured, exported, files_of
from tests.pixels.samples import encoded, textured_frame

SPOT = Box(400, 280, 40, 20)
ELSEWHERE = Box(32, 80, 320, 256)
boxes = st.lists(st.builds(Box, *[st.integers(0, 30)] * 2, *[st.integers(1, 20)] * 2), max_size=12)


def painted(boxes):
    canvas = np.zeros((50, 50), bool)
    for x, y, width, height in boxes:
        canvas[y : y + height, x : x + width] = True
    return canvas


@given(boxes, boxes)
def test_tidying_masks_never_uncovers_a_pixel(earlier, more):
    lines = merged(Counter(more))
    assert (painted(lines)[painted(more)].all(), sum(lines.values())) == (True, len(more))
    field = Box(5, 5, 30, 30)
    both = covering(earlier, more, field)
    assert (painted(both) == painted(earlier) | (painted(more) & painted([field]))).all()
    assert covering(both, more, field) == both


def test_mucosa_is_not_taken_for_text_and_small_or_upright_text_is_found():
    assert [find_text(textured_frame(seed), Box(0, 0, 320, 240)) for seed in range(3)] == [[]] * 3
    large = textured_frame(0, (1920, 1080))
    small = captured(0).crop((40, 60, 300, 150))
    large.paste(small, (1500, 900))
    large.paste(small.rotate(90, expand=True), (100, 100))
    lines = find_text(large, Box(0, 0, 1920, 1080))
    for line in lines:
        large.paste((0, 0, 0), line.box.corners)
    assert np.asarray(large).min(axis=2).max() < 200
    assert sum(line.box.width * line.box.height for line in lines) < 2 * small.width * small.height


def test_pale_text_on_glare_is_found_on_a_frame_by_itself():
    picture = textured_frame(0)
    draw = ImageDraw.Draw(picture)
    draw.ellipse((20, 40, 300, 200), "white")
    draw.text((70, 110), "QUOKKA 14/03/1953", (235, 235, 235), font_size=18)
    for line in find_text(picture, Box(0, 0, 320, 240)):
        picture.paste("white", line.box.corners)
    assert np.asarray(picture.crop((60, 100, 260, 140))).min() == 255


@pytest.mark.parametrize("ink", ["white", "silver", "black", "yellow", "lime", "cyan"])
@pytest.mark.parametrize(
    "mucosa", [(14, 8, 6), (70, 30, 25), (200, 110, 90), (250, 215, 205), (254,) * 3]
)
def test_a_spread_mask_is_trimmed_to_the_text_that_the_frame_has(ink, mucosa):
    picture, mask = Image.new("RGB", (320, 80), mucosa), Box(10, 24, 300, 28)
    assert trimmed(picture, mask, []) is None
    ImageDraw.Draw(picture).text((20, 28), "Quokka, Z.", ink, font_size=16)
    part = trimmed(picture, mask, [])
    assert (part.within(mask), trimmed(picture, mask, [part])) == (part, None)
    assert part.width < 120
    picture.paste(mucosa, part.corners)
    assert len(picture.getcolors()) == 1


def test_a_column_is_ruled_out_only_by_lines_that_run_into_its_own():
    def column(top, pitch, count=4, x=40):
        return [Box(x, top + pitch * row, 100, 20) for row in range(count)]

    columns = Columns()
    placed = column(100, 20), column(108, 21), column(101, 20, 2), column(108, 21, 1)
    assert [columns.place(lines) for lines in placed] == [0, 1, 0, None]
    assert columns.ruled_out(column(109, 21)) == {0}
    for lines in ([], column(109, 21, 1), column(109, 21, x=400), column(300, 20)):
        assert columns.ruled_out(lines) == set()


@pytest.fixture
def study(clinic):
    study = clinic.study()
    # All of its text lies on glare, where the detector cannot see it.
    glare = captured(1, glare=True)
    glare.paste("black", (0, 0, FIELD.x, glare.height))
    files = {"dark.png": as_png(0), "glare.png": encoded(glare, "PNG")}
    clinic.files(study, files | {"other.png": as_png(2, text=False, field=ELSEWHERE)})
    return study


def frame(clinic, name):
    return clinic.all(select(Frame.code).where(Frame.file.endswith(f"{name}.png")))[0]


def black(out, code):
    return int((np.asarray(Image.open(out / "images" / f"{code}.png")).max(axis=2) == 0).sum())


def tiles(clinic, study, admin=OPERATOR, *, with_text=False):
    sheet = clinic.do(checking.sheet, admin, study, clinic.home, 1, with_text=with_text)
    return {tile.frame: tile for tile in sheet.tiles}


def test_a_job_searches_each_image_once_and_text_spreads_over_its_layout_alone(clinic, study, home):
    assert clinic.do(scanning.count_unscanned, OPERATOR, study) == 3
    assert clinic.all(select(Job).filter_by(kind=scanning.Kind.SCAN)) == []
    for expected in (3, 0):
        clinic.do(scanning.ask, OPERATOR, study)
        clinic.do(scanning.ask, OPERATOR, study)
        [job] = clinic.all(select(Job).filter_by(kind=scanning.Kind.SCAN, ended_at=None))
        run(home, job.id, 1)
        assert clinic.now(job).outcome["added"] == expected
    shown = tiles(clinic, study)
    dark, glare, other = (shown[frame(clinic, name)] for name in ("dark", "glare", "other"))
    assert {mask.origin for mask in glare.masks} == {"spread"}
    assert (other.masks, other.scanned) == ([], True)
    assert list(tiles(clinic, study, with_text=True)) == [dark.frame]

    for mask in dark.masks:
        if mask.origin == "found":
            clinic.do(checking.dismiss, OPERATOR, study, dark.frame, mask.box)
    assert [tile.masks for tile in tiles(clinic, study).values()] == [[]] * 3


@pytest.mark.sqlite_only
def test_text_spreads_from_frames_that_the_filter_leaves_out(clinic, study):
    clinic.histology(clinic.all(select(Case).filter_by(name="glare"))[0], "tubular adenoma")
    out, made = exported(clinic, study, Format.CVAT, filter=Filter(labels=(Answer.ADENOMA,)))
    assert made.images == 1
    assert black(out, frame(clinic, "glare")) > 3000


def test_a_mask_drawn_later_holds_in_an_earlier_snapshot_and_a_stored_export(clinic, study, home):
    glare, dark, other = (frame(clinic, name) for name in ("glare", "dark", "other"))
    first, made = exported(clinic, study, Format.BLIND)
    assert files_of(exported(clinic, study, Format.BLIND, snapshot=made.snapshot)[0]) == files_of(
        first
    )
    job = clinic.do(stored.ask, OPERATOR, study, Order(Format.BLIND))
    run(home, job.id, 1)
    assert clinic.do(stored.download, OPERATOR, home, job.code)[0].exists()

    mask = clinic.do(checking.draw, OPERATOR, study, glare, SPOT, spread=True)
    second, again = exported(clinic, study, Format.BLIND, snapshot=made.snapshot)
    more = [black(second, code) - black(first, code) for code in (glare, dark, other)]
    assert more == [800, 800, 0]
    assert (again.snapshot != made.snapshot, made.snapshot in again.notes[0]) == (True, True)
    with pytest.raises(NotFound, match="A mask was drawn after"):
        clinic.do(stored.download, OPERATOR, home, job.code)

    clinic.do(checking.remove_drawn, OPERATOR, study, mask.code)
    third, _ = exported(clinic, study, Format.BLIND, snapshot=again.snapshot)
    assert files_of(third) == files_of(second)
    assert files_of(exported(clinic, study, Format.BLIND)[0]) == files_of(first)

    clinic.do(stored.download, OPERATOR, home, job.code)
    clinic.files(twin := clinic.study("Twin"), {"twin.png": as_png(0)})
    clinic.do(checking.draw, OPERATOR, twin, frame(clinic, "twin"), SPOT, spread=False)
    with pytest.raises(NotFound, match="A mask was drawn after"):
        clinic.do(stored.download, OPERATOR, home, job.code)


def test_erasure_takes_a_patients_masks_but_leaves_others_covered(clinic, study, home):
    exported(clinic, study, Format.BLIND)
    dark = frame(clinic, "dark")
    for spread in (False, True):
        clinic.do(checking.draw, OPERATOR, study, dark, SPOT, spread=spread)
    [code] = clinic.all(select(Case.code).filter_by(name="dark"))
    erasure.erase(home, OPERATOR, study, case=code)
    assert clinic.all(select(Scan.lines)) == [[], []]
    assert clinic.all(select(DrawnMask.image_id)) == [None]
    assert SPOT in [mask.box for mask in tiles(clinic, study)[frame(clinic, "glare")].masks]


@pytest.mark.sqlite_only
def test_a_damaged_picture_stops_the_export_and_leaves_no_file(clinic, study, home, tmp_path):
    path = next((home.path / "images").rglob("*.png"))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(Refused, match="missing or damaged"):
        exported(clinic, study, Format.BLIND)
    assert list(tmp_path.glob("out-*/*")) == []


@pytest.mark.sqlite_only
def test_the_sheet_is_for_admins_and_leaves_out_cases_they_have_yet_to_read(clinic, study):
    with pytest.raises(Forbidden):
        tiles(clinic, study, clinic.user("Rex", role=Role.REVIEWER))
    admin, glare = clinic.user("Ada", study, role=Role.ADMIN), frame(clinic, "glare")
    assert tiles(clinic, study, admin) == {}
    with pytest.raises(NotFound, match="masked"):
        clinic.do(checking.draw, admin, study, glare, SPOT, spread=False)
    clinic.read(admin, study)
    assert (len(tiles(clinic, study, admin)), clinic.all(select(Exposure))) == (3, [])
    with pytest.raises(Refused, match="covers nothing"):
        clinic.do(checking.draw, admin, study, glare, Box(0, 0, FIELD.x - 10, 50), spread=False)


@pytest.mark.sqlite_only
def test_a_find_that_cannot_be_read_spreads_only_once_it_recurs(clinic):
    study = clinic.study()
    clinic.cases(study, 3)
    layout, spread = Layout(320, 240, Box(0, 0, 320, 240)), []
    for number, image_id in enumerate(clinic.all(select(Frame.image_id))):
        lines = [Box(10 + number, 10, 40, 12)._asdict() | {"legible": 0}] * (number < 2)
        clinic.do(Session.add, Scan(image_id=image_id, lines=lines))
        spread.append(len(clinic.do(Masks, study).on(0, layout, None).spread))
    assert spread == [0, 1, 1]
