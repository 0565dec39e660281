import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Case, Frame, Read
from tests.harness.browser import all_saved, glance, hold, look, on_screen, press_and_look, visit
from tests.harness.clinic import jpeg
from tests.pixels.samples import encoded

pytestmark = [pytest.mark.sqlite_only, pytest.mark.no_jobs]

EVERY_FIELD = ("confidence", "nice", "sano", "wasp", "jnet", "kudo", "paris")
# Controls that lie outside the window, or under something else.
OUT_OF_REACH = """viewer => [...viewer.querySelectorAll("button, input")].filter((node) => {
  const { x, y, width, height } = node.getBoundingClientRect();
  const hit = viewer.getRootNode().elementFromPoint(x + width / 2, y + height - 2);
  return width && !node.disabled && !node.contains(hit);
}).map((node) => node.ariaLabel ?? node.textContent)"""


def test_a_one_pixel_grid_reaches_the_screen_pixel_for_pixel(
    clinic, study, reader, server, browser
):
    grid = np.full((1080, 1920, 3), (200, 90, 80), np.uint8)
    grid[::2], grid[:, ::2] = (120, 40, 50), (240, 170, 150)
    clinic.files(study, {"grid.png": encoded(Image.fromarray(grid), "PNG")})
    page = visit(browser, server, "reader", "/label")
    look(page)
    assert np.array_equal(on_screen(page), grid)
    page.get_by_title("Show pixel for pixel").click()
    shot = Image.open(io.BytesIO(page.locator(".screen").screenshot()))
    shown = {colour for _, colour in shot.convert("RGB").crop((99, 99, 299, 299)).getcolors()}
    assert shown == {(200, 90, 80), (120, 40, 50), (240, 170, 150)}


def test_everything_that_a_reader_records_on_a_case(clinic, server, browser):
    study = clinic.study(fields=EVERY_FIELD)
    clinic.user("reader", study)
    clinic.files(study, {f"one/{n}.jpg": jpeg(n) for n in range(3)}, case_per="folder")
    page = visit(browser, server, "reader", "/label")
    look(page)
    for key in "asdgh":
        page.keyboard.press(key)
    page.get_by_role("group", name="Paris").get_by_role("button").first.click()
    expect(
        page.get_by_text("NICE 1 with two serrated features: points to serrated")
    ).to_be_visible()
    assert page.locator(".viewer").evaluate(OUT_OF_REACH) == []

    page.keyboard.press("b")
    frame = page.locator(".picture canvas:not(.next)").bounding_box()
    for part, then in (0.25, page.mouse.down), (0.75, page.mouse.up):
        page.mouse.move(frame["x"] + part * frame["width"], frame["y"] + part * frame["height"])
        then()
    # Moved with the keys and given up, the box goes back.
    for key in "b", "ArrowRight", "Escape", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator(".thumb").nth(1)).to_have_attribute("aria-pressed", "true")
    glance(page)
    for key in "b", "Enter", "v", "ArrowRight":
        page.keyboard.press(key)
    expect(page.locator(".thumb").nth(2)).to_have_attribute("aria-pressed", "true")
    glance(page)
    page.get_by_role("button", name="Box").press("Enter")
    expect(page.locator(".sketch-keys")).to_contain_text("move")
    for key in "ArrowUp", "ArrowLeft":
        hold(page, key, 30)
    page.keyboard.press("Shift+ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator(".sketch-keys")).to_be_hidden()
    page.keyboard.press("m")
    page.get_by_role("button", name="adenoma with low confidence").click()
    expect(page.get_by_text("but your findings point elsewhere")).to_be_visible()
    expect(page.get_by_text("You have read all your cases")).to_be_visible()
    all_saved(page)

    [read], frames = clinic.all(select(Read)), clinic.all(select(Frame.id).order_by(Frame.id))
    assert (read.answer, read.flagged, read.frames_seen) == ("adenoma", True, frames)
    assert read.frames_without_lesion == frames[1:2]
    box = {"frame": frames[0], "x": 80, "y": 60, "width": 160, "height": 120}
    dragged, keyed = read.boxes
    assert dragged == pytest.approx(box, abs=1)
    assert (keyed["frame"], keyed["x"], keyed["y"]) == (frames[2], 0, 0)
    assert keyed["width"] > keyed["height"] > 20
    found = {"confidence": "low", "nice_vessels": "1", "wasp_cloud": "yes", "sano": "not answered"}
    assert found.items() <= read.findings.items()
    assert read.seconds > 0.5


def test_each_read_lands_on_the_case_that_was_on_screen(clinic, study, reader, server, browser):
    colours = {f"shade {n}": (140 + 10 * n, 70, 60) for n in range(10)}
    flat = {f"{name}.png": Image.new("RGB", (320, 240), rgb) for name, rgb in colours.items()}
    clinic.files(study, {name: encoded(image, "PNG") for name, image in flat.items()})
    page = visit(browser, server, "reader", "/label")
    look(page)
    answers, meant = ["normal", "hyperplastic", "serrated", "adenoma"], {}

    def answer(number):
        meant[on_screen(page).getpixel((9, 9))] = answers[number]
        # What a French keyboard sends for this key: keys go by their place.
        event = {"code": f"Digit{number + 1}", "key": "&é\"'"[number]}
        painted = page.evaluate("window.painted")
        page.evaluate("e => document.body.dispatchEvent(new KeyboardEvent('keydown', e))", event)
        if len(meant) < len(colours):
            look(page, painted)

    for number in range(3):
        answer(number)
    press_and_look(page, "x")
    for key in "ArrowUp", "ArrowUp", "ArrowUp":
        press_and_look(page, key)
    answer(3)
    all_saved(page)
    page.reload()
    look(page)
    for number in range(5):
        answer(number % 4)
    meant[on_screen(page).getpixel((9, 9))] = "normal"
    page.keyboard.press("1")
    painted = page.evaluate("window.painted")
    page.get_by_role("button", name="Look again at 1 skipped case").click()
    look(page, painted)
    answer(2)
    expect(page.get_by_text("10 read, 0 to go")).to_be_visible()
    all_saved(page)
    assert {colours[case.name]: case.label for case in clinic.all(select(Case))} == meant
