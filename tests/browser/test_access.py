"""The pages can be read, and worked with the keyboard alone."""

from contextlib import suppress

import pytest
from playwright.sync_api import TimeoutError as BrowserTimeout
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Read
from polypdesk.db.terms import Answer, Role
from tests.browser.touring import Tour
from tests.harness.browser import all_saved, look, press_and_look

pytestmark = [pytest.mark.sqlite_only, pytest.mark.no_jobs]

# Visible text under the 4.5:1 of WCAG 2, and controls without a name. Disabled ones are exempt.
FAULTS = """() => {
  const above = (node) => node.parentElement ?? node.getRootNode().host;
  const within = (root) => [...root.querySelectorAll("*")]
    .flatMap((node) => [node, ...(node.shadowRoot ? within(node.shadowRoot) : [])]);
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colour, alpha = 1) => {
    Object.assign(paint, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const shown = within(document.body).filter((node) => !node.closest(":disabled, [inert]")
    && node.checkVisibility({ visibilityProperty: true, opacityProperty: true }));
  const faint = shown.filter((node) => {
    if (![...node.childNodes].some((child) => child.data?.trim())) return false;
    const layers = [];
    for (let layer = node; layer; layer = above(layer)) layers.unshift(getComputedStyle(layer));
    const grounds = ["#161616", ...layers.map((style) => style.backgroundColor)];
    const ground = grounds.map((colour) => luminance(colour)).at(-1);
    const ink = luminance(layers.at(-1).color, layers.reduce((all, s) => all * s.opacity, 1));
    return Math.max(ink / ground, ground / ink) < 4.5;
  });
  const nameless = shown.filter((node) => node.matches("button, a, select, input")
    && !(node.textContent.trim() || node.ariaLabel || node.labels?.length));
  return [...faint, ...nameless].map((node) => node.outerHTML.slice(0, 200));
}"""
FOCUSED = """() => {
  let node = document.activeElement;
  while (node.shadowRoot?.activeElement) node = node.shadowRoot.activeElement;
  const ringed = getComputedStyle(node).outlineStyle !== "none";
  return [node.ariaLabel ?? node.textContent, ringed || !node.matches("a, button, select")];
}"""


def assert_readable(page):
    """Text that is still fading in is given time."""
    with suppress(BrowserTimeout):
        page.wait_for_function(f"() => !({FAULTS})().length", polling=100, timeout=10_000)
        return
    assert page.evaluate(FAULTS) == []


def tab_to(page, name, key="Tab"):
    """Every stop on the way shows that it has the focus."""
    for _ in range(80):
        page.keyboard.press(key)
        reached, ringed = page.evaluate(FOCUSED)
        assert ringed, reached
        if reached == name:
            return
    pytest.fail(f"{key} does not reach {name}")


def test_the_keyboard_is_enough_and_all_text_stands_out(clinic, server, browser):
    other, study = clinic.study("Other"), clinic.study()
    clinic.cases(study, 2)
    clinic.read(clinic.user("ann", study), study, Answer.CANCER)
    clinic.user("ada", study, role=Role.ADMIN)
    tour = Tour(browser, server, "ada")
    page = tour.page
    expect(page.get_by_role("button", name="Start labelling")).to_be_visible()
    assert_readable(page)
    tab_to(page, "Start labelling")
    press_and_look(page, "Enter")
    assert_readable(page)

    # Enter presses the button that has the focus, the answer keys still work, and Tab leads out.
    tab_to(page, "4adenoma")
    press_and_look(page, "Enter")
    tab_to(page, "Note")
    page.keyboard.type("2")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    expect(page.get_by_role("button", name="See what to do next")).to_be_visible()
    all_saved(page)
    made = clinic.all(select(Read).order_by(Read.id))[-2:]
    assert [(read.answer, read.note) for read in made] == [("adenoma", None), ("normal", "2")]
    assert_readable(page)
    tab_to(page, "Review", "Shift+Tab")
    painted = page.evaluate("window.painted")
    page.keyboard.press("Enter")
    look(page, painted)
    page.keyboard.press("4")
    assert_readable(page)

    for path in "study", "library":
        tour.open(path)
        assert_readable(page)
    page.get_by_label("Study", exact=True).press("ArrowDown")
    expect(page.get_by_text("The study has no cases yet.")).to_be_visible()
    page.goto("/")
    expect(page.get_by_role("heading", level=1)).to_have_text(other.name)
