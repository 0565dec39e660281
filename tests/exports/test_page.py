"""An admin looks for text, draws a mask, and downloads a dataset that has it."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Case, DrawnMask
from polypdesk.db.terms import Role
from tests.exports.making import as_png
from tests.harness.browser import choose, press, settled, visit

pytestmark = pytest.mark.sqlite_only


def test_masks_are_checked_and_drawn_and_a_dataset_is_downloaded(clinic, server, browser):
    study = clinic.study()
    clinic.files(study, {"dark.png": as_png(0), "glare.png": as_png(1, glare=True)})
    for case in clinic.all(select(Case)):
        clinic.histology(case, "tubular adenoma")
    clinic.user("Ada", role=Role.ADMIN)
    page = visit(browser, server, "Ada", "/export")
    expect(page.get_by_role("heading", name="2 cases")).to_be_visible()
    choose(page, "Format", "Hugging Face imagefolder")
    expect(page.get_by_text("2 images not yet searched")).to_be_visible()

    page.get_by_text("Check the masks", exact=True).click()
    expect(page.locator(".proof .badge")).to_have_count(2)
    press(page, "Look for text now")
    expect(page.get_by_text("Every image has been searched")).to_be_visible(timeout=90_000)
    settled(page)
    expect(page.locator(".proof .badge")).to_have_count(0)
    expect(page.locator(".proof .mask.spread").first).to_be_visible()
    page.locator(".proof").first.press("Enter")
    drawn = page.locator(".large .mask.drawn")
    for key in "b", "ArrowDown", "Shift+ArrowUp", "Enter":
        page.keyboard.press(key)
    expect(drawn).to_have_count(1)
    [[_, _, width, height]] = clinic.all(select(DrawnMask.box))
    assert width > height
    for _ in range(page.locator(".large .mask").count()):
        page.keyboard.press("n")
        if page.locator(".drawn.picked").count():
            page.keyboard.press("x")
            break
    expect(drawn).to_have_count(0)

    area = page.locator(".masked.large").bounding_box()
    for share, act in ((0.75, page.mouse.down), (0.5, page.mouse.up)):
        page.mouse.move(area["x"] + share * area["width"], area["y"] + share * area["height"])
        act()
    drawn.click()
    expect(page.get_by_role("button", name="Remove this mask")).to_be_visible()
    assert clinic.all(select(DrawnMask.image_id)) == [None]

    page.get_by_text("Dataset", exact=True).click()
    press(page, "Export the dataset")
    link = page.get_by_role("link", name="Download")
    expect(link).to_be_visible(timeout=90_000)
    expect(page.get_by_text("the same cases, labels and reads")).to_be_visible()
    with zipfile.ZipFile(io.BytesIO(page.request.get(link.get_attribute("href")).body())) as packed:
        assert {each.date_time[0] for each in packed.infolist()} == {1980}
        names = [name for name in packed.namelist() if name.endswith(".png")]
        pictures = [np.asarray(Image.open(packed.open(name))).max(axis=2) for name in names]
    assert len(pictures) == 2
    for picture in pictures:
        down, across = picture.shape
        rows, columns = np.nonzero(picture[down // 2 - 10 : -10, 10:-10] == 0)
        assert np.allclose(
            [columns.min() + 10, columns.max() + 10], [across / 2, across * 0.75], atol=3
        )
        assert np.allclose([rows.min() - 10, rows.max() - 10], [0, down / 4], atol=3)
