"""Chromium, able to reach loopback and nothing else."""

import base64
import io
import os
import shutil
from contextlib import contextmanager

from PIL import Image
from playwright.sync_api import expect, sync_playwright

from tests.harness.server import PASSWORD

MISSING = "Chromium is not installed (Debian: chromium-headless-shell), nor named in CHROMIUM"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
LAPTOP = {"width": 1366, "height": 768}
# Counts the cases painted, for waiting on the next one.
COUNTER = """window.painted = 0; addEventListener("polypdesk-painted", () => window.painted++);
performance.setResourceTimingBufferSize(10000);"""
# Longer than the viewer's guards against a bounce and a double press.
LOOK_MS = 270
# Two frames on, whatever was in the page has been painted.
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
PATIENCE_MS = 60_000

expect.set_options(timeout=PATIENCE_MS)


def executable():
    """The headless shell is Chromium without its own windows, which cost a second a visit."""
    usual = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    names = os.environ.get("CHROMIUM", ""), *usual
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable(), args=QUIET)
        yield browser
        browser.close()


def new_page(browser, server, viewport=LAPTOP):
    context = browser.new_context(base_url=server.url, viewport=viewport)
    context.add_init_script(COUNTER)
    context.set_default_timeout(PATIENCE_MS)
    return context.new_page()


def sign_in(page, name, password=PASSWORD):
    """On the sign-in form."""
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def join(page, link, name=None):
    """Follow a one-time link. Only the first admin's asks for a name."""
    page.goto(link)
    if name:
        page.get_by_label("Name").fill(name)
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def visit(browser, server, name, path="/", *, password=PASSWORD, viewport=LAPTOP):
    page = new_page(browser, server, viewport)
    page.goto(path)
    sign_in(page, name, password)
    return page


def look(page, after=0):
    """Wait until more than `after` cases have been painted, then for a glance at the last."""
    page.wait_for_function("after => window.painted > after", arg=after)
    page.wait_for_timeout(LOOK_MS)


def glance(page):
    """The same for a frame or a panel that is already in the page."""
    page.evaluate(PAINTED)
    page.wait_for_timeout(LOOK_MS)


def hold(page, key, repeats):
    for _ in range(repeats):
        page.keyboard.down(key)
    page.keyboard.up(key)


def press_and_look(page, key):
    """Press a key that brings up another case."""
    painted = page.evaluate("window.painted")
    page.keyboard.press(key)
    look(page, painted)


def all_saved(page):
    expect(page.locator(".saved")).to_have_attribute("data-state", "saved")


def on_screen(page):
    """The pixels of the frame that the viewer shows."""
    address = page.locator(".picture canvas:not(.next)").evaluate("canvas => canvas.toDataURL()")
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGB")


def settled(page):
    """Wait until the page's script has run to its end."""
    expect(page.get_by_role("button", name="Sign out")).to_be_attached()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def press(page, name):
    """Until the script has ended, a button may yet be moved or replaced under the click."""
    _click(page, page.get_by_role("button", name=name, exact=True))


def choose(page, label, option):
    _click(page, page.get_by_role("combobox", name=label))
    page.get_by_role("option", name=option, exact=True).click()


def _click(page, control):
    control.wait_for()
    settled(page)
    control.click()
