"""The pages for tables, the library, erasure and export, in Chromium."""

import csv
import io
import json
import zipfile

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Case, Job, Read, User
from polypdesk.db.terms import JobState, Role
from tests.harness.browser import choose, press, settled, visit
from tests.harness.server import until
from tests.intake.sheets import labels
from tests.library.ward import Ward
from tests.tables.test_label_studio import by, chose

pytestmark = pytest.mark.sqlite_only


@pytest.fixture
def ward(clinic):
    day = "2026-03-14"
    return Ward(clinic, f"quokka,P1,{day},A\nwombat,P1,{day},A\nnumbat,P2,{day},A")


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def upload(page, text):
    sent = {"name": "sheet", "mimeType": "text/plain", "buffer": text.encode()}
    page.locator("input[type=file]").first.set_input_files(sent)


def fill(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.wait_for()
    settled(page)
    field.fill(text)
    page.keyboard.press("Enter")


def test_an_admin_imports_matches_mends_exports_and_erases(ward, clinic, server, browser):
    clinic.user("Ada", role=Role.ADMIN)
    page = visit(browser, server, "Ada", "/reads")
    task = {"data": {"image": "numbat-2.jpg"}, "annotations": [by(2, chose("label", "neo"))]}
    upload(page, json.dumps([task]))
    choose(page, "“neo” means", "adenoma")
    see(page, "will be added.")
    fill(page, "Name here", "Ann")
    see(page, "counted as novices: Ann")
    page.get_by_text("Expert", exact=True).click()
    expect(page.get_by_text("counted as novices")).to_have_count(0)
    press(page, "Import")
    see(page, "Import more reads")
    [read] = until(lambda: clinic.all(select(Read).join(User).filter_by(name="Ann")), 90)
    assert (read.case_id, read.level, read.answer) == (ward["numbat"].id, "expert", "adenoma")

    page.goto("/pathology")
    upload(page, "Patient;Date;Jar;Histology\nP1;14/03/2026;A;TA\nP2;14/03/2026;A;serrated polyp")
    press(page, "Import")
    see(page, "Import another sheet")
    see(page, "Rows to match")
    expect(page.get_by_text("You can close this tab")).to_have_count(0)
    see(page, "Several cases share this jar")
    settled(page)
    page.get_by_text("wombat · patient P1").click()
    press(page, "Match")
    expect(page.get_by_text("Rows to match")).to_have_count(0)
    choose(page, "It means", "serrated")
    press(page, "Remember this")
    expect(page.get_by_text("Wording to explain")).to_have_count(0)
    assert labels(clinic, ward.study) == {"quokka": None, "wombat": "adenoma", "numbat": "serrated"}

    page.goto("/library")
    fill(page, "Patient id", "P1")
    expect(page.locator(".card")).to_have_count(2)
    page.get_by_text("Pick cases to merge").click()
    see(page, "Merge 0 cases")
    for name in ("quokka", "wombat"):
        page.locator(".card", has_text=name).click()
    press(page, "Merge 2 cases")
    expect(page.locator(".card")).to_have_count(1)
    page.locator(".card").click()
    see(page, "Adenoma: by histology")
    settled(page)
    page.get_by_label("Site").fill("rectum")
    press(page, "Save")
    until(lambda: ward["quokka"].site == "rectum")
    assert len(ward.frames("quokka")) == 2

    page.goto("/export")
    press(page, "Export the tables")
    until(lambda: clinic.all(select(Job).filter_by(kind="Export")))
    page.close()
    until(lambda: clinic.all(select(Job).filter_by(kind="Export", state=JobState.DONE)), 90)
    page = page.context.new_page()
    page.goto("/export")
    address = page.get_by_role("link", name="Download").get_attribute("href")
    with zipfile.ZipFile(io.BytesIO(page.request.get(address).body())) as packed:
        cases = csv.DictReader(packed.read("cases.csv").decode().splitlines())
        assert sorted(case["label"] for case in cases) == ["adenoma", "serrated"]

    page.goto("/erase")
    fill(page, "Patient id", "p1")
    page.get_by_text("I understand").click()
    press(page, "Erase for good")
    see(page, "The patient is erased.")
    assert clinic.all(select(Case.name)) == ["numbat"]
    assert page.request.get(address).status == 404


@pytest.mark.no_jobs
def test_a_reviewer_who_reads_is_sent_nothing_until_lifting_the_mask(ward, clinic, server, browser):
    clinic.user("Rex", ward.study, role=Role.REVIEWER)
    page, sent = visit(browser, server, "Rex"), []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda data: sent.append(data)))
    page.goto(f"/case?case={ward['quokka'].code}")
    see(page, "This case is masked")
    page.goto("/library")
    see(page, "3 cases that you have yet to read")
    thumbnail = f"/api/frames/{ward.frames('quokka')[0].code}/thumbnail"
    assert page.request.get(thumbnail).status == 404
    assert not any(b"quokka" in data for data in sent)
    settled(page)
    page.get_by_text("Lift the mask").click()
    press(page, "Lift it, and make 3 reads aided")
    expect(page.locator(".card")).to_have_count(3)
    assert any(b"quokka" in data for data in sent)
    assert page.request.get(thumbnail).ok
