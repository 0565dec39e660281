import io
import zipfile

import pytest
from playwright.sync_api import expect

from polypdesk.db.terms import Role
from tests.agreement.desk import Desk
from tests.harness.browser import choose, press, settled, visit

MARKUP = "<a href=/x>![](/y)</a>"


@pytest.mark.sqlite_only
@pytest.mark.no_jobs
def test_a_reviewer_goes_from_the_figures_to_their_cases_and_the_report(clinic, server, browser):
    desk = Desk(clinic, frames=5, experts=None)
    desk.panel(**{MARKUP: "AAHHS", "e2": "AHHAS"})
    desk.histology("AAHHS")
    reviewer = clinic.user("r", desk.study, role=Role.REVIEWER)
    desk.enter("r", "AAHH.", findings={"sano": "II"})
    clinic.user("a", desk.study)

    page = visit(browser, server, reviewer.name)
    asked, errors = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.get_by_role("link", name="Agreement").first.click()
    expect(page.locator(".cards .card").first).to_contain_text("66.7%")
    expect(page.get_by_text("1 case that you have yet to read")).to_be_visible()
    expect(page.locator(".scatterlayer .point")).to_have_count(8)

    page.get_by_role("radio", name="Readers").click()
    pairs, dialog = page.locator(".heatmap").first, page.get_by_role("dialog")
    expect(pairs.locator("[scope=col]").first).to_have_text(f"{MARKUP} (expert)")
    cells = pairs.get_by_role("button")
    cells.first.press("ArrowDown")
    expect(cells.nth(1)).to_be_focused()
    page.keyboard.press("ArrowUp")
    for _ in range(2):
        settled(page)
        page.keyboard.press("Enter")
        expect(dialog.locator("button.card b")).to_have_text(["lesion-1", "lesion-3"])
        expect(dialog).to_contain_text(MARKUP)
        settled(page)
        page.keyboard.press("Escape")
        expect(dialog).to_have_count(0)
        expect(cells.first).to_be_focused()

    page.get_by_role("radio", name="Against histology").click()
    expect(page.get_by_role("heading", name="Confusion matrix")).to_be_visible()
    settled(page)
    expect(page.get_by_role("row", name="e2 (expert)")).to_contain_text("50.0%")
    press(page, "Download")
    with page.expect_download() as download:
        page.get_by_role("link", name="The report", exact=True).click()
    saved = download.value.path().read_text("utf-8")
    assert "66.7%" in saved
    assert "Reader 1 (expert)" in saved
    page.keyboard.press("Escape")

    choose(page, "Agreement on", "Sano")
    expect(page.locator(".cards .card").first).to_contain_text("too little data")
    settled(page)
    cells.first.click()
    dialog.locator("button.card").first.click()
    page.wait_for_url("**/case?*")
    expect(dialog).to_have_count(0)
    page.get_by_role("link", name="Agreement").first.click()
    expect(dialog.locator("button.card b")).to_have_text(["lesion-2", "lesion-3"])
    expect(page.locator(".cards .card").first).to_contain_text("too little data")
    assert not [error for error in errors if "Content Security Policy" in error]
    assert all(url.startswith(server.url) or url.startswith("blob:") for url in asked)
    assert not {f"{server.url}/x", f"{server.url}/y"} & set(asked)

    folder, client = f"/api/studies/{desk.study.code}/agreement", server.client("r")
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"{folder}/tables.zip").content))
    assert archive.read("accuracy.csv") == client.get(f"{folder}/accuracy.csv").content
    assert b"serrated" not in archive.read("confusion-all.csv")
    assert client.get(f"{folder}/accuracy.csv?level=wizard").status_code == 400
    assert client.get(f"{folder}/nothing.csv").status_code == 404
    assert server.client("a").get(f"{folder}/report.html").status_code == 403
