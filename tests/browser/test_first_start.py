"""From an empty home to labels, in the browser alone."""

import re

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Case, Enrolment, User
from polypdesk.db.terms import Level, Role
from tests.harness.browser import (
    all_saved,
    join,
    look,
    new_page,
    press,
    press_and_look,
    settled,
    visit,
)
from tests.harness.clinic import jpeg
from tests.harness.server import until


def test_someone_alone_goes_from_the_first_link_to_labels(clinic, server, browser, tmp_path):
    files = [tmp_path / f"{n}.jpg" for n in range(3)]
    for number, file in enumerate(files):
        file.write_bytes(jpeg(number))
    page, asked = new_page(browser, server), []
    page.on("request", lambda request: asked.append(request.url))
    join(page, server.first_link(), "solo")
    settled(page)
    page.get_by_label("Study name").fill("Mine")
    page.get_by_text("Just me").click()
    page.get_by_role("button", name="Create study").click()
    page.locator("input[type=file]").first.set_input_files(files)
    press(page, "Import")
    press(page, "Start labelling")
    look(page)
    press_and_look(page, "4")
    all_saved(page)
    assert clinic.all(select(Case.label).where(Case.label.is_not(None))) == ["adenoma"]
    assert all(url.startswith((server.url, "blob:", "data:")) for url in asked)


@pytest.mark.sqlite_only
@pytest.mark.no_jobs
def test_an_admin_invites_a_reader_changes_the_protocol_and_deactivates(clinic, server, browser):
    name = "![x](/healthz?fetched) <b>:smile:"
    study = clinic.study(name)
    clinic.user("admin", role=Role.ADMIN)
    page, asked = visit(browser, server, "admin", "/study"), []
    page.on("request", lambda request: asked.append(request.url))
    page.get_by_role("textbox", name="Name", exact=True).fill(name)
    page.get_by_label("Level", exact=True).get_by_text("Novice").click()
    page.get_by_role("button", name="Make invitation link").click()
    invited = new_page(browser, server)
    join(invited, page.locator("code").inner_text())
    assert clinic.all(select(Enrolment.level)) == [Level.NOVICE]
    expect(invited.locator("h1")).to_have_text(re.compile("\u2060?".join(map(re.escape, name))))

    settled(page)
    page.get_by_role("tab", name="Protocol").click()
    page.get_by_role("button", name="JNET").click()
    expect(page.get_by_text("Once saved, 0 cases will gain a label")).to_be_visible()
    press(page, "Save protocol")
    until(lambda: clinic.now(study).protocol_version == study.protocol_version + 1)

    page.goto("/people")
    page.get_by_role("button", name="Deactivate").first.click()
    expect(invited.get_by_role("button", name="Sign in")).to_be_visible()
    assert clinic.all(select(User.name).filter_by(active=False)) == [name]
    assert not [url for url in asked if "fetched" in url]
