"""One reader has read a case. Another then asks for every page and every route."""

import re

import pytest
from PIL import Image as Pillow
from playwright.sync_api import expect
from sqlalchemy import select
from starlette.routing import Route

from polypdesk.app.navigation import PAGES
from polypdesk.app.server import routes
from polypdesk.db.tables import Base, Case, Clip, Frame, Image
from polypdesk.db.terms import Answer, Role
from tests.browser.touring import Tour
from tests.harness.browser import look
from tests.pixels.samples import encoded, panning, textured_frame, write_video

pytestmark = [pytest.mark.sqlite_only, pytest.mark.no_jobs]

SECRET = "planted"
# What asking for one's own cases, or signing in, may write.
OWN_BUSINESS = {"sign_ins", "guesses", "assignments", "enrolments", "audit_events", "workers"}


@pytest.fixture
def study(clinic, tmp_path):
    study = clinic.study()
    exif = Pillow.Exif()
    exif[0x010E] = f"{SECRET} description"
    still = encoded(textured_frame(0), exif=exif, comment=SECRET)
    write_video(tmp_path / "clip.mp4", panning(1, 25))
    clip = (tmp_path / "clip.mp4").read_bytes()
    assert (
        clinic.files(study, {f"{SECRET}-still.jpg": still, f"{SECRET}-clip.mp4": clip}).added == 2
    )
    for case in clinic.all(select(Case)):
        clinic.do(lambda _, fresh: setattr(fresh, "patient", f"{SECRET}-patient"), case)
        clinic.histology(case, "tubular adenoma")
    return study


@pytest.fixture
def others_ticket(clinic, study):
    first = clinic.user("first", study)
    return clinic.read(first, study, Answer.CANCER, note=f"{SECRET} note", flagged=True)[0].ticket


def secrets(clinic):
    hashes = clinic.all(select(Image.sha256))
    return re.compile("|".join([SECRET, "tubular adenoma", *hashes]).encode(), re.IGNORECASE)


def rows(clinic):
    tables = [table for table in Base.metadata.sorted_tables if table.name not in OWN_BUSINESS]
    with clinic.home.db.read() as session:
        return [session.execute(select(table)).all() for table in tables]


def every_call(clinic, study, ticket):
    case = clinic.all(select(Case).where(Case.clip_id.is_not(None)))[0]
    ids = {
        "study": study.code,
        "ticket": ticket,
        "case": case.code,
        "frame": clinic.all(select(Frame.code))[0],
        "clip": clinic.all(select(Clip.code))[0],
    }
    for route in routes(clinic.home):
        if isinstance(route, Route) and route.path.startswith("/api/"):
            path = re.sub(r"{(\w+)[^}]*}", lambda name: ids.get(name[1], "0"), route.path)
            yield from ((method, route.path, path) for method in route.methods - {"HEAD"})


def test_routes_give_an_annotator_nothing_but_their_own_work(clinic, study, others_ticket, server):
    clinic.user("second", study)
    before, client, answered = rows(clinic), server.client("second"), set()
    for method, route, path in every_call(clinic, study, others_ticket):
        assert server.client().request(method, path).status_code == 401
        response = client.request(method, path, json={})
        assert not secrets(clinic).search(response.content), route
        assert not response.is_server_error, route
        if response.is_success:
            answered.add(route.removeprefix("/api").removeprefix("/studies/{study}"))
    assert answered == {"/me", "/lease", "/progress", "/recent", "/retry-skipped", "/practice"}
    assert rows(clinic) == before

    for card in client.post(f"/api/studies/{study.code}/lease").json()["cards"]:
        assert card["own"] is None
        for part in ["frames/0", *["video"] * card["playable"]]:
            response = client.get(f"/api/tickets/{card['ticket']}/{part}").raise_for_status()
            assert not secrets(clinic).search(response.content + str(response.headers).encode())


@pytest.mark.parametrize("role", [Role.ANNOTATOR, Role.ADMIN])
def test_no_page_tells_a_reader_of_the_cases_ahead_of_them(
    clinic, study, others_ticket, server, browser, role
):
    clinic.user("second", study, role=role)
    tour, code = Tour(browser, server, "second"), clinic.all(select(Case.code))[0]
    page, secret = tour.page, secrets(clinic)
    for entry in PAGES:
        tour.open(entry.path, f"case={code}")
        allowed = role is Role.ADMIN or entry.role is Role.ANNOTATOR
        expect(page).to_have_title(f"{entry.title if allowed else 'Home'} · Polypdesk")
        if entry.path == "label":
            look(page)
        assert not secret.findall(b"".join(tour.received)), entry.path
    assert b'"ticket"' in b"".join(tour.received)
    for method, route, path in every_call(clinic, study, others_ticket):
        if method == "GET" and not route.endswith(".zip"):
            assert not secret.search(page.request.get(path).body()), route
