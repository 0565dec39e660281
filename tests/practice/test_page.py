import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.db.tables import Attempt, Case
from polypdesk.db.terms import Answer, Role
from tests.harness.browser import look, press, press_and_look, settled, visit
from tests.harness.server import until
from tests.review.panel import Panel


@pytest.mark.sqlite_only
@pytest.mark.no_jobs
def test_an_admin_sets_cases_aside_and_a_novice_learns_from_them(clinic, server, browser):
    panel = Panel(clinic, novices=1, fields=("sano",))
    said = {"findings": {"sano": "II"}, "note": "a private note"}
    cases = [panel.case(Answer.ADENOMA, Answer.ADENOMA, histology="TA", **said) for _ in range(2)]
    by_consensus = panel.case(Answer.ADENOMA, Answer.ADENOMA, **said)
    clinic.user("ada", role=Role.ADMIN)

    admin = visit(browser, server, "ada", "/practice")
    press(admin, "Set aside 2 cases, and give up 2 reads by novices")
    expect(admin.get_by_role("button", name="Set aside 0 cases")).to_be_visible()
    settled(admin)
    admin.get_by_role("tab", name="One by one").click()
    admin.get_by_role("button", name=by_consensus.name).click()
    press(admin, "Set aside 1 case, and give up 1 read by novices")
    until(lambda: clinic.all(select(Case.teaching)) == [True] * 3)
    expect(admin.locator(".card[aria-pressed=true]")).to_have_count(0)

    sent = server.client("nia").post(f"/api/studies/{panel.study.code}/practice").text
    secrets = ["adenoma", "sano", "lesion-", *(case.code for case in [*cases, by_consensus])]
    assert "ticket" in sent
    assert not [word for word in secrets if word in sent]

    page = visit(browser, server, "nia", "/practice")
    look(page)
    lesson = page.locator(".evidence")
    expect(page.get_by_text("Teaching cases")).to_have_count(0)
    page.keyboard.press("f")
    expect(page.locator(".findings .hint")).to_contain_text("Sano I")
    page.keyboard.press("2")
    expect(lesson).to_contain_text("Not this time")
    expect(lesson).to_contain_text("Sano II: points to adenoma")
    assert not [word for word in ("ann", "ben", "private") if word in lesson.inner_text()]
    page.keyboard.press("4")
    press_and_look(page, "Enter")
    expect(lesson).to_be_empty()
    page.keyboard.press("4")
    expect(lesson).to_contain_text("Right")
    answered = select(Attempt.answer).where(Attempt.answer.is_not(None)).order_by(Attempt.id)
    assert clinic.all(answered) == [Answer.HYPERPLASTIC, Answer.ADENOMA]

    page.get_by_text("Progress", exact=True).click()
    expect(page.get_by_text("1 of 2 answers named the label")).to_be_visible()
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
