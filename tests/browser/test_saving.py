"""No read is lost, doubled, or given to a case that the reader did not see."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect
from sqlalchemy import delete, select

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.reading.protocol import PRESETS, Preset
from polypdesk.db.tables import Read, SignIn
from tests.harness.browser import all_saved, glance, look, new_page, press_and_look, sign_in, visit
from tests.harness.server import until

pytestmark = pytest.mark.no_jobs

WATCH_FOR_DIALOG = """() => new MutationObserver(() => (window.dialogCame = true))
  .observe(document.body, { attributeFilter: ["inert"], subtree: true })"""

# Timed in the page: a busy test driver could leave a whole look between the two.
DOUBLE_PRESS = """async () => {
  const presses = [1, 2].map(() => new KeyboardEvent("keydown", { code: "Digit1" }));
  for (const press of presses) {
    document.body.dispatchEvent(press);
    await new Promise((resolve) => setTimeout(resolve, 80));
  }
}"""


def stored(clinic, column=Read.answer):
    return clinic.all(select(column).order_by(Read.id))


def come_back(page):
    """Coming back to the tab checks the sign-in, unless the timer has just led away from it."""
    with suppress(BrowserError):
        page.evaluate("dispatchEvent(new Event('focus'))")


def hold_a_hand(page):
    look(page)
    fetched = "performance.getEntriesByType('resource').filter(e => e.name.includes('/frames/'))"
    page.wait_for_function(f"() => {fetched}.length >= 8")


def test_reads_made_with_the_server_down_survive_a_closed_tab(
    clinic, study, reader, server, browser
):
    clinic.cases(study, 8)
    page = visit(browser, server, "reader", "/label")
    hold_a_hand(page)
    page.evaluate(WATCH_FOR_DIALOG)
    server.kill()
    for key in "1234":
        press_and_look(page, key)
    # Streamlit's own dialog about the connection must not get in the way of the mouse either.
    page.wait_for_function("() => window.dialogCame")
    page.get_by_role("button", name="suspected cancer").click()
    expect(page.locator(".saved")).to_contain_text("5 reads not saved yet")
    context = page.context
    page.close()
    server.start()
    for _ in range(2):
        context.new_page().goto("/")
    until(lambda: len(stored(clinic)) >= 5)
    until(lambda: "polypdesk:" not in context.pages[0].evaluate("Object.keys(localStorage).join()"))
    assert stored(clinic) == ["normal", "hyperplastic", "serrated", "adenoma", "cancer"]
    assert len(set(stored(clinic, Read.case_id))) == 5


@pytest.mark.sqlite_only
def test_reads_outlast_their_sign_in_and_stay_their_maker_s(clinic, study, reader, server, browser):
    clinic.cases(study, 8)
    clinic.user("other", study)
    page = new_page(browser, server)
    page.route("**/api/me", lambda route: route.abort())
    page.goto("/label")
    sign_in(page, "reader")
    hold_a_hand(page)
    clinic.do(lambda session: session.execute(delete(SignIn)))
    press_and_look(page, "4")
    expect(page.locator(".saved")).to_contain_text("1 read not saved yet")
    page.unroute("**/api/me")
    come_back(page)
    sign_in(page, "other")
    page.get_by_role("button", name="Sign out").click()
    assert stored(clinic) == []
    sign_in(page, "reader")
    assert until(lambda: stored(clinic, Read.reader_id)) == [reader.id]


@pytest.mark.sqlite_only
def test_a_double_press_a_held_key_and_a_typed_note(clinic, study, reader, server, browser):
    clinic.cases(study, 8)
    page = visit(browser, server, "reader", "/label")
    hold_a_hand(page)
    page.evaluate(DOUBLE_PRESS)
    look(page, 1)
    for _ in range(8):
        page.keyboard.down("2")
        page.wait_for_timeout(120)
    page.keyboard.up("2")
    look(page, 2)
    page.keyboard.press("n")
    page.keyboard.type("1 z x")
    page.keyboard.press("Enter")
    all_saved(page)
    assert stored(clinic) == ["normal", "hyperplastic"]
    press_and_look(page, "3")
    all_saved(page)
    assert stored(clinic, Read.note) == [None, None, "1 z x"]


@pytest.mark.sqlite_only
def test_a_frame_that_has_not_arrived_cannot_be_answered(clinic, study, reader, server, browser):
    clinic.cases(study, 1)
    page = visit(browser, server, "reader")
    page.route("**/frames/0", lambda route: route.abort())
    page.get_by_role("button", name="Start labelling").click()
    expect(page.get_by_text("This frame did not load")).to_be_visible()
    page.keyboard.press("1")
    page.unroute("**/frames/0")
    look(page)
    page.keyboard.press("2")
    expect(page.get_by_text("You have read all your cases")).to_be_visible()
    all_saved(page)
    assert stored(clinic) == ["hyperplastic"]


def test_an_undo_a_new_protocol_and_a_deactivation_lose_nothing(
    clinic, study, reader, server, browser
):
    clinic.cases(study, 12)
    page = visit(browser, server, "reader", "/label")
    hold_a_hand(page)
    for key in "1z2":
        press_and_look(page, key)
    asking = PRESETS[Preset.JUST_ME].model_copy(update={"fields": ("confidence",)})
    clinic.do(studies.change_protocol, OPERATOR, study, asking)
    answered = 0
    while not page.get_by_text("Low confidence", exact=True).is_visible():
        press_and_look(page, "3")
        answered += 1
    press_and_look(page, "r")
    all_saved(page)
    clinic.do(users.set_active, OPERATOR, reader, active=False)
    come_back(page)
    expect(page.get_by_role("button", name="Sign in")).to_be_visible()
    assert stored(clinic) == ["normal", None, "hyperplastic", *["serrated"] * answered, "adenoma"]
    assert stored(clinic, Read.findings)[-2:] == [{}, {"confidence": "low"}]


@pytest.mark.sqlite_only
def test_half_an_emoji_or_closing_after_an_undo_loses_no_read(
    clinic, study, reader, server, browser
):
    clinic.cases(study, 1)
    page = visit(browser, server, "reader", "/label")
    look(page)
    page.keyboard.press("n")
    page.evaluate("document.execCommand('insertText', false, 'cut ' + '😀'[0])")
    page.keyboard.press("Enter")
    page.keyboard.press("1")
    expect(page.get_by_text("You have read all your cases")).to_be_visible()
    assert stored(clinic, Read.note) == ["cut \N{REPLACEMENT CHARACTER}"]
    press_and_look(page, "z")
    clinic.do(studies.set_closed, OPERATOR, study, closed=True)
    with page.expect_response("**/lease") as renewal:
        page.evaluate("Date.now = ((now) => () => now() + 61000)(Date.now)")
        page.locator(".viewer").dispatch_event("pointerdown")
    assert renewal.value.json()["outlook"] == "closed"
    glance(page)
    page.keyboard.press("2")
    expect(page.get_by_text("Reading is closed")).to_be_visible()
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    all_saved(page)
    assert stored(clinic) == ["normal", None, "hyperplastic"]
