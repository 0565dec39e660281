import zipfile

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.models import automatic
from polypdesk.db.tables import Model
from polypdesk.db.terms import Role
from tests.harness.browser import press, settled, visit
from tests.harness.server import Server, until
from tests.models.trained import labelled, trained_study

pytestmark = pytest.mark.sqlite_only


def test_an_admin_looks_at_a_model_exports_it_and_imports_it(clinic, tiny_model, server, browser):
    study, _ = trained_study(clinic, tiny_model)
    clinic.read(clinic.user("expert", study), study)
    clinic.user("boss", role=Role.ADMIN)
    page = visit(browser, server, "boss", "/models")
    expect(page.get_by_text("Version 1 makes the suggestions.")).to_be_visible()
    expect(page.get_by_text("Not a medical device")).to_be_visible()
    expect(page.get_by_role("row", name="serrated 10 100.0%")).to_be_visible()
    for section, text in {
        "ROC and calibration": "serrated 1.00",
        "Beside the readers": "33.3%",
        "Test on a study": "as a second study",
        "Learning curves": "validation",
        "All versions": "1, live",
        "Experiments": "Recipes to compare",
        "Import": "Drop the model's zip",
    }.items():
        page.get_by_role("radio", name=section, exact=True).click()
        expect(page.get_by_text(text).first).to_be_visible()
        settled(page)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export", exact=True).last.click()
    assert zipfile.ZipFile(download.value.path()).testzip() is None
    page.locator("input[type=file]").set_input_files(download.value.path())
    press(page, "Import the model")
    expect(page.get_by_text("It is version 2.")).to_be_visible(timeout=90_000)
    press(page, "Make it live")
    press(page, "Roll back to version 1")
    until(lambda: clinic.all(select(Model.version).filter_by(live=True)) == [1])
    assert server.client("expert").get(f"/api/studies/{study.code}/models/1").status_code == 403


def test_the_worker_retrains_by_itself_and_a_failure_names_its_cause(
    clinic, home, browser, tmp_path, monkeypatch
):
    study = clinic.study()
    labelled(clinic, study, range(15))
    clinic.do(automatic.set_interval, OPERATOR, study, 5)
    clinic.user("boss", role=Role.ADMIN)
    (tmp_path / "resnet50.a1_in1k.safetensors").write_bytes(b"cut short")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with Server(home.settings, retrain="true", weights=tmp_path) as server:
        page = visit(browser, server, "boss", "/models")
        until(lambda: clinic.do(automatic.new_labels, study) == 0, 90)
        page.reload()
        expect(page.get_by_text("does not hold the weights")).to_be_visible(timeout=90_000)
    assert not clinic.all(select(Model))


@pytest.mark.no_jobs
def test_a_comparison_is_cancelled_while_it_waits(clinic, server, browser):
    labelled(clinic, clinic.study(), range(15))
    clinic.user("boss", role=Role.ADMIN)
    page = visit(browser, server, "boss", "/models")
    page.get_by_role("radio", name="Experiments").click()
    press(page, "Compare them")
    press(page, "Cancel")
    expect(page.get_by_text("Compare recipes: cancelled.")).to_be_visible()
