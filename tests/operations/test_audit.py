import csv
import io
from datetime import UTC, date, datetime

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.library import erasure
from polypdesk.core.operations import trail
from polypdesk.core.operations.trail import Filters
from polypdesk.db.statements import insert_many
from polypdesk.db.tables import AuditEvent
from polypdesk.db.terms import Role
from tests.harness.browser import visit

FORMULA = "=1+1, ![x](/x)"


def exported(home, admin, **filters):
    text = b"".join(trail.export(home, admin, Filters(**filters))).decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


def add_events(clinic, user, count, at):
    row = {"user_id": user.id, "action": "user.signed_in", "created_at": at}
    clinic.do(insert_many, AuditEvent, [row | {"subjects": {"n": n}} for n in range(count)])


@pytest.mark.parametrize(
    ("action", "kind"),
    [
        ("user.sign_in_failed", "Sign-ins"),
        ("user.single_sign_on_set", "People and roles"),
        ("frames.imported", "Imports"),
        ("case.decided", "Decisions"),
        ("suggestions.shown", "Exposures"),
        ("model.promoted", "Models and promotions"),
        ("study.exported_identified", "Exports"),
        ("patient.erased", "Erasures"),
    ],
)
def test_each_action_has_its_kind(action, kind):
    assert trail.kind_of(action) == kind


def test_events_name_people_and_codes_and_mask_what_is_ahead_of_a_reader(clinic, home):
    study = clinic.study(repeat_share=0)
    cases = clinic.cases(study, 3, "planted")
    reader, other = clinic.user(FORMULA, study, role=Role.ADMIN), clinic.user("other")
    clinic.do(users.set_role, reader, other, Role.ADMIN)
    other = clinic.now(other)
    for case in cases[:2]:
        clinic.histology(case, "tubular adenoma")
    erasure.erase(home, OPERATOR, study, case=cases[1].code)

    def histology(admin):
        events = clinic.do(trail.page, admin, Filters()).events
        on_page = [each.details for each in events if each.what == "Histology recorded"]
        in_file = [row["details"] for row in exported(home, admin) if "Histology" in row["what"]]
        assert on_page == in_file
        return on_page

    assert histology(other) == ["cases: 1 erased", f"cases: {cases[0].code}"]
    assert histology(reader) == ["cases: 1 erased", "cases: 1 masked"]
    clinic.read(reader, study)
    assert histology(reader) == histology(other)
    [change] = exported(home, other, kind="People and roles", person=reader.code)
    assert [*change.values()][1:] == [f"'{FORMULA}", "User made admin", "user: other"]
    assert "planted" not in str(exported(home, other))
    assert exported(home, other, kind="Exports")[0]["what"] == "Audit exported"
    with pytest.raises(Forbidden):
        trail.export(home, clinic.user("rex", role=Role.REVIEWER), Filters())


def test_pages_and_the_export_hold_each_event_of_the_chosen_days_once(clinic, home, monkeypatch):
    user = clinic.user("someone")
    add_events(clinic, user, 250, datetime(2020, 3, 1, 23, 59, 59, 999999, UTC))
    add_events(clinic, user, 5, datetime(2020, 3, 2, tzinfo=UTC))
    day = {"first": date(2020, 3, 1), "last": date(2020, 3, 1)}
    pages = [clinic.do(trail.page, OPERATOR, Filters(**day))]
    while pages[-1].older:
        pages.append(clinic.do(trail.page, OPERATOR, Filters(**day), pages[-1].older))
    monkeypatch.setattr(trail, "BATCH", 60)

    wanted = [f"n: {n}" for n in reversed(range(250))]
    assert [event.details for page in pages for event in page.events] == wanted
    assert [row["details"] for row in exported(home, OPERATOR, **day)] == wanted
    assert pages[-1].total == 250
    with pytest.raises(Refused, match="Give days as"):
        Filters.of({"first": "yesterday"})


@pytest.mark.sqlite_only
def test_an_admin_filters_turns_pages_and_exports(clinic, server, browser):
    clinic.user("admin", role=Role.ADMIN)
    add_events(clinic, clinic.user(FORMULA), 120, datetime(2020, 3, 1, tzinfo=UTC))
    page = visit(browser, server, "admin", "/audit")
    expect(page.get_by_text(f"1 to 100 of {len(clinic.all(select(AuditEvent)))}")).to_be_visible()
    page.get_by_role("button", name="Older").click()
    expect(page.get_by_text("101 to")).to_be_visible()
    page.get_by_role("combobox", name="Kind").click()
    page.get_by_role("option", name="Sign-ins").click()
    expect(page.get_by_text("1 to 100 of 121 events")).to_be_visible()
    link = page.get_by_role("link", name="Export as CSV")
    expect(link).to_have_attribute("href", "/api/audit.csv?kind=Sign-ins")
    with page.expect_download() as download:
        link.click()
    assert len(download.value.path().read_text().splitlines()) == 122
