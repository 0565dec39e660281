"""The Label, Review and Classify pages with a live model, in a browser on one real server."""

from contextlib import suppress

import pytest
from playwright.sync_api import Error as BrowserError
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.db.tables import Assignment, Inquiry, Read, Suggestion
from polypdesk.db.terms import Answer, Role
from tests.harness.browser import all_saved, glance, look, press_and_look, visit
from tests.harness.server import until
from tests.models.trained import tinted
from tests.pixels.samples import panning, write_video
from tests.review.panel import judge
from tests.suggestions.unit import Unit, truth

SCROLLS = "node => node.scrollHeight > node.clientHeight"
NOTICE = "Not a medical device"


@pytest.fixture
def unit(clinic, tiny_model):
    return Unit(clinic, tiny_model, experts=3)


@pytest.mark.sqlite_only
def test_the_model_on_every_page(clinic, unit, server, browser, tmp_path):
    # The worker predicts this one, as after any import.
    doubtful = unit.add("adenoma", 1000)
    judge(clinic, clinic.user("ada", role=Role.ADMIN), doubtful, answer=Answer.SERRATED)
    until(lambda: clinic.all(select(Suggestion).filter_by(case_id=doubtful.id)), 90)
    recap_after_the_read(clinic, unit, server, browser)
    blind_readers_get_no_prediction(clinic, unit, server, doubtful)
    suggestion_before_the_read(clinic, unit, server, browser)
    page = visit(browser, server, "ada", "/review")
    audit(clinic, page, doubtful)
    classify(unit, page, tmp_path)


def watch(page):
    """The paths whose replies have held a prediction."""
    told = []

    def note(request):
        asked = "/api/" in request.url and request.method == "POST"
        with suppress(BrowserError):  # a reply may arrive as the tab closes
            if asked and "probabilities" in request.response().text():
                told.append(request.url.rpartition("/")[2])

    page.on("requestfinished", note)
    return told


def reads(clinic, reader):
    return clinic.all(select(Read).filter_by(reader_id=reader.id).order_by(Read.id))


def recap_after_the_read(clinic, unit, server, browser):
    ann = clinic.user("ann", unit.study)
    done = unit.read(ann, 20, wrong=2)
    page = visit(browser, server, "ann")
    told = watch(page)
    page.get_by_role("link", name="Label").click()
    look(page)
    expect(page.locator(".count")).to_contain_text("20 read")
    press_and_look(page, "Digit1")
    assert (told, unit.exposed(ann)) == ([], set())
    press_and_look(page, "Digit1")
    expect(page.locator(".adviser")).to_contain_text("differs on 2 of 20 recent reads")
    assert unit.exposed(ann) == {turn.case_id for turn in done}

    page.keyboard.press("l")
    expect(page.locator(".differing")).to_have_count(2)
    expect(page.locator(".recap")).to_contain_text(NOTICE)
    glance(page)
    press_and_look(page, "Digit2")
    page.keyboard.press("Enter")
    expect(page.locator(".differing.revisited")).to_have_count(1)
    page.keyboard.press("Escape")
    expect(page.locator(".recap")).to_be_hidden()
    all_saved(page)
    *first, change = reads(clinic, ann)
    assert [read.aided for read in first] == [False] * 22
    assert (change.case_id, change.aided) == (done[0].case_id, True)
    assert change.answer == truth(unit.cases[change.case_id])
    page.context.close()


def blind_readers_get_no_prediction(clinic, unit, server, doubtful):
    path = f"/api/studies/{unit.study.code}"
    for name, role in ("nia", Role.ANNOTATOR), ("abe", Role.ADMIN):
        reader, client = clinic.user(name, unit.study, role=role), server.client(name)
        ticket = client.post(f"{path}/lease").json()["cards"][0]["ticket"]
        refused = [
            client.post(f"/api/tickets/{ticket}/suggestion"),
            client.post(f"{path}/inquiries/{doubtful.code}/answer", json={"answer": "normal"}),
            client.post(f"{path}/classify", content=tinted("adenoma", 1000)),
            client.post(f"{path}/classify/keep", content=tinted("adenoma", 1001)),
        ]
        assert [each.status_code for each in refused] == [403] * 4
        assert client.post(f"{path}/recap", json={}).json()["compared"] == 0
        assert not client.post(f"{path}/inquiries/next", json={}).json().get("question")
        assert not unit.exposed(reader)
        clinic.do(studies.enrol, OPERATOR, unit.study, reader, None)


def suggestion_before_the_read(clinic, unit, server, browser):
    terms = {"suggestion": "before the read", "fields": ("confidence",)}
    protocol = clinic.do(protocol_of, unit.study).model_copy(update=terms)
    clinic.do(studies.change_protocol, OPERATOR, unit.study, protocol)
    ben = clinic.user("ben", unit.study)
    page = visit(browser, server, "ben", "/label")
    look(page)
    for key in "Enter", "Shift+Enter":
        expect(page.get_by_role("button", name="Accept, high")).to_be_visible()
        assert not page.locator('.answer[aria-pressed="true"]').count()
        glance(page)
        press_and_look(page, key)
    expect(page.locator(".adviser")).to_contain_text("Model 1")
    expect(page.locator(".adviser")).to_contain_text(NOTICE)
    page.keyboard.press("u")
    expect(page.locator(".heat canvas")).to_be_visible()
    assert not page.get_by_test_id("stMain").evaluate(SCROLLS)
    all_saved(page)
    made = reads(clinic, ben)
    assert [(r.aided, r.findings["confidence"]) for r in made] == [(True, "high"), (True, "low")]
    assert all(read.answer == truth(unit.cases[read.case_id]) for read in made)
    assert (
        len(unit.exposed(ben))
        == 3
        < len(clinic.all(select(Assignment).filter_by(reader_id=ben.id)))
    )
    page.context.close()


def audit(clinic, page, doubtful):
    expect(page.locator(".count")).to_contain_text("to review")
    with page.expect_response("**/inquiries/next") as posed:
        page.keyboard.press("q")
    assert not any(word in posed.value.text() for word in ("adenoma", "serrated", "probabilities"))
    expect(page.locator(".count")).to_have_text("1 to audit")
    expect(page.locator(".picture canvas")).to_be_visible()
    glance(page)
    page.keyboard.press("4")
    expect(page.locator(".similar figure")).to_have_count(4)
    expect(page.locator(".heat canvas")).to_be_visible()
    expect(page.locator(".model")).to_contain_text(NOTICE)
    expect(page.locator(".evidence")).to_contain_text("serrated by a reviewer's decision")
    assert not page.get_by_test_id("stMain").evaluate(SCROLLS)
    page.keyboard.press("w")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing is waiting for the audit")).to_be_visible()
    assert clinic.now(doubtful).label == Answer.ADENOMA
    assert clinic.all(select(Inquiry.finding)) == ["label wrong"]


def classify(unit, page, tmp_path):
    page.get_by_role("link", name="Classify").click()
    status, cases = page.locator(".classify .remark"), len(unit.cases)

    def submit(name, data):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": data}
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Submit").click()

    submit("cut short.jpg", tinted("serrated", 1000)[:400])
    expect(status).to_contain_text("truncated or damaged")
    write_video(tmp_path / "clip.mp4", panning(1, 30))
    submit("clip.mp4", (tmp_path / "clip.mp4").read_bytes())
    expect(page.locator(".column")).to_have_count(3)
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_text("No verdict yet")).to_be_visible()
    submit("<b>é.jpg", tinted("serrated", 1000))
    expect(page.locator(".class.chosen")).to_contain_text("serrated")
    expect(page.locator(".class").first).to_have_text("normalnot trained on")
    expect(page.locator(".heat canvas")).to_be_visible()
    expect(page.locator(".result")).to_contain_text(NOTICE)
    assert len(unit.cases) == cases
    assert not list(unit.home.scratch("").glob("classify*"))
    page.get_by_role("button", name="Keep in the study").click()
    expect(status).to_have_text("Kept as 1 new case.")
    assert list(unit.cases.values())[-1].name == "<b>é"
