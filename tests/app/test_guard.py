"""Streamlit's unsafe defaults, each closed on the running server."""

from contextlib import suppress

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from polypdesk.app.navigation import PATHS
from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.db.terms import Role
from tests.harness.server import PASSWORD

STREAMLIT_S_OWN = ["/media/a.png", "/_stcore/metrics", "/app/static/a", "/_stcore/upload_file/a/b"]
ELSEWHERE = "https://elsewhere.example"


def socket(server, client=None, **options):
    cookies = (
        "; ".join(f"{name}={value}" for name, value in client.cookies.items()) if client else ""
    )
    address = server.url.replace("http", "ws") + "/_stcore/stream"
    return connect(
        address, additional_headers={"Cookie": cookies}, proxy=None, open_timeout=60, **options
    )


def test_every_page_sends_a_stranger_to_sign_in(running):
    stranger = running.client()
    for path in PATHS:
        response = stranger.get(f"/{path}")
        assert (response.status_code, response.headers["location"][:7]) == (303, "/signin")
    assert stranger.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize("path", [*STREAMLIT_S_OWN, "/admin", "/assets/%2e%2e/theme.py"])
def test_what_is_not_listed_is_refused_even_to_an_admin(running, path):
    assert running.client().get(path).status_code == 401
    assert running.client("admin").get(path).status_code == 404


@pytest.mark.parametrize("folder", ["/static", "/assets", "/join"])
def test_public_folders_lead_to_nothing_private(running, folder):
    for path in ("/_stcore/metrics", "/api/me"):
        body = running.client().get(folder + path).text
        assert "cache_memory_bytes" not in body
        assert "reader_" not in body


def test_the_cookie_is_hidden_from_scripts_and_other_sites(running):
    form = {"name": "annotator", "password": PASSWORD}
    cookie = running.client().post("/signin", data=form).headers["set-cookie"].lower()
    assert "httponly" in cookie
    assert "samesite=lax" in cookie


@pytest.mark.parametrize("wanted", ["//elsewhere.example", ELSEWHERE, "/\\elsewhere.example"])
def test_signing_in_never_leads_to_another_site(running, wanted):
    form = {"name": "annotator", "password": PASSWORD}
    response = running.client().post("/signin", params={"next": wanted}, data=form)
    assert response.headers["location"] == "/"


def test_a_name_stays_text_on_the_sign_in_form(running):
    response = running.client().post("/signin", data={"name": '"><img src=x>', "password": "x"})
    assert response.status_code == 401
    assert "<img src=x>" not in response.text


def test_other_hosts_and_other_sites_are_refused(running):
    admin = running.client("admin")
    assert admin.get("/", headers={"Host": "elsewhere.example"}).status_code == 400
    for foreign in {"Origin": ELSEWHERE}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}:
        for method, path in ("POST", "/signout"), ("POST", "/signin"), ("GET", "/api/me"):
            assert admin.request(method, path, headers=foreign).status_code == 403
    assert admin.get("/label", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_pages_carry_a_policy_and_are_never_cached(running):
    headers = running.client("annotator").get("/label").headers
    assert "default-src 'self'" in headers["content-security-policy"]
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert headers["cache-control"] == "no-store"


def test_signing_out_ends_the_sign_in_on_the_server(running):
    client, copy = running.client("annotator"), running.client()
    copy.cookies = client.cookies
    assert copy.get("/api/me").is_success
    client.post("/signout")
    assert copy.get("/api/me").status_code == 401


def test_a_large_body_is_refused(running):
    response = running.client("annotator").post("/api/reads", content=b" " * 4_000_001)
    assert "at most 4,000,000 bytes" in response.json()["error"]


def test_the_websocket_needs_a_sign_in_and_our_origin(running):
    admin = running.client("admin")
    for client, origin in (None, running.url), (admin, ELSEWHERE):
        with pytest.raises(InvalidStatus, match="403"):
            socket(running, client, origin=origin)
    with socket(running, admin, origin=running.url) as open_socket:
        assert open_socket.ping().wait(60)


@pytest.mark.parametrize("change", ["deactivated", "demoted"])
def test_an_open_websocket_ends_with_its_sign_in(running, staffed, change):
    user = staffed.user(change, role=Role.REVIEWER)
    with socket(running, running.client(change), origin=running.url) as open_socket:
        if change == "demoted":
            staffed.do(users.set_role, OPERATOR, user, Role.ANNOTATOR)
        else:
            staffed.do(users.set_active, OPERATOR, user, active=False)
        open_socket.send(b"")
        with pytest.raises(ConnectionClosed, match="1008"):
            open_socket.recv(30)


def test_it_listens_on_loopback_alone_and_connects_nowhere_else(running):
    server = psutil.Process(running.process.pid)
    sockets = server.net_connections()
    for child in server.children(True):
        with suppress(psutil.Error):  # a library that the worker loads may run a short command
            sockets += child.net_connections()
    assert [each.laddr for each in sockets if each.status == "LISTEN"] == [
        ("127.0.0.1", running.port)
    ]
    assert {each.raddr.ip for each in sockets if each.raddr} <= {"127.0.0.1"}


def test_data_files_are_their_owner_s_alone(running, staffed):
    assert staffed.home.path.stat().st_mode & 0o077 == 0
