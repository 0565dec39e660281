import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.core.review import evidence
from polypdesk.db.tables import Decision, Exposure
from polypdesk.db.terms import Answer, CaseStatus, Role, Source
from tests.harness.browser import look, press_and_look, visit
from tests.review.panel import judge

NOTE = "<b>pale</b> ![](x)"
SCROLLS = "node => node.scrollHeight > node.clientHeight"


@pytest.mark.sqlite_only
@pytest.mark.no_jobs
def test_a_reviewer_works_through_the_queue_by_keyboard(clinic, panel, server, browser):
    box = {"frame": 0, "x": 20, "y": 30, "width": 80, "height": 60}
    split = panel.case(Answer.ADENOMA, Answer.SERRATED, note=NOTE, boxes=[box])
    missed = panel.case(Answer.NORMAL, Answer.NORMAL, histology="TA")
    flagged = panel.case(Answer.ADENOMA, Answer.ADENOMA, flagged=True)
    refuses_the_wrong_people(clinic, panel, server, split)

    page = visit(browser, server, "rae", "/review")
    look(page)
    side, reason = page.locator(".evidence"), page.get_by_label("Reason")
    expect(side).to_contain_text("Experts disagree")
    expect(side).to_contain_text(NOTE)
    expect(page.locator(".box")).to_contain_text("Expert")
    expect(side).not_to_contain_text("ben")
    assert not side.evaluate(SCROLLS)
    assert not page.get_by_test_id("stMain").evaluate(SCROLLS)
    assert clinic.all(select(Exposure.case_id)) == [split.id]
    page.keyboard.press("i")
    expect(page.locator(".box")).to_have_text("ben")

    page.keyboard.press("3")
    page.keyboard.press("Enter")
    expect(page.locator(".outcome")).to_contain_text("Give a reason")
    page.keyboard.type("cloudy, 4 mm")
    judge(clinic, clinic.user("other", role=Role.REVIEWER), split, answer="adenoma", reason="brown")
    page.keyboard.press("Enter")
    expect(page.locator(".outcome")).to_contain_text("Not saved. A reviewer has judged it")
    expect(side).to_contain_text("brown")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    expect(reason).to_have_value("cloudy, 4 mm")
    look(page)
    page.keyboard.press("3")
    press_and_look(page, "Enter")
    assert clinic.all(select(Decision.reason).order_by(Decision.id)) == ["brown", "cloudy, 4 mm"]

    page.keyboard.press("1")
    expect(page.locator(".outcome")).to_contain_text("the label will be adenoma")
    for key in ("Escape", "h", "n", "ArrowUp"):
        page.keyboard.press(key)
    press_and_look(page, "Enter")
    assert (clinic.now(missed).label, clinic.now(missed).source) == ("normal", Source.DECISION)

    page.keyboard.press("x")
    page.get_by_role("button", name="Look again at 1 skipped case").click()
    expect(side).to_contain_text("Flagged by a reader")
    look(page, 3)
    for key in ("e", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("Nothing is waiting for review")).to_be_visible()
    expect(page.locator(".count")).to_have_text("0 to review · 2 decided")
    assert clinic.now(flagged).status is CaseStatus.EXCLUDED

    press_and_look(page, "z")
    for key in ("ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(side).to_contain_text("Opened again")
    page.keyboard.press("l")
    page.get_by_role("button", name=split.name).click()
    expect(side).to_contain_text("by a reviewer's decision")


def refuses_the_wrong_people(clinic, panel, server, case):
    path = f"/api/studies/{panel.study.code}/review"
    verdict = {"answer": "normal", "reason": "x", "stamp": clinic.do(evidence.stamp_of, case)}
    annotator = server.client("ann")
    for tail in ("next", "settled", f"cases/{case.code}", f"cases/{case.code}/verdict"):
        assert annotator.post(f"{path}/{tail}", json=verdict).status_code == 403
    for tail in ("tally", "masked"):
        assert annotator.get(f"{path}/{tail}").status_code == 403
    clinic.user("blind", panel.study, "novice", Role.REVIEWER)
    blind = server.client("blind")
    assert blind.post(f"{path}/next", json={}).json() == {"card": None, "ahead": []}
    for tail in (f"cases/{case.code}", f"cases/{case.code}/verdict"):
        assert blind.post(f"{path}/{tail}", json=verdict).status_code == 403
