"""Against an OpenID Connect provider, on loopback and on another site than the server."""

import html
import re

import httpx
import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from polypdesk.app.preflight import check_provider
from polypdesk.core.accounts import identities, links, users
from polypdesk.core.accounts.identities import Identity
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.settings import Settings
from polypdesk.db.tables import User
from polypdesk.db.terms import Role
from tests.harness.browser import new_page
from tests.harness.server import PASSWORD, Server
from tests.operations.provider import CLIENT, SECRET, new_key, running_provider


@pytest.fixture
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture
def server(home, provider):
    client = {"oidc_client_id": CLIENT, "oidc_client_secret": SECRET}
    with Server(home.settings, "--no-worker", oidc_issuer=provider.issuer, **client) as server:
        yield server


def sent_back(client, subject):
    """Begin a flow and sign on. Returns the address to which the provider sends the browser."""
    address = html.unescape(re.search(r'<a href="(.+?)"', client.post("/signin/provider").text)[1])
    assert "code_challenge_method=S256" in address
    assert "prompt=login" in address
    return httpx.post(address, data={"sub": subject}, trust_env=False).headers["location"]


@pytest.mark.sqlite_only
def test_an_invited_person_signs_on_and_nobody_else_does(clinic, provider, server, browser):
    clinic.user("admin", role=Role.ADMIN)
    reader = clinic.user("reader")
    page = new_page(browser, server)

    def sign_on(path, subject):
        page.goto(path)
        page.get_by_role("button", name="Use single sign-on").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()

    sign_on("/", "admin")
    expect(page.get_by_role("alert")).to_contain_text("has no account here")
    link = clinic.do(links.password_link, OPERATOR, reader)
    sign_on(link, "r-17")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    sign_on("/guide", "r-17")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    assert "/guide" in page.url
    assert page.request.get("/api/me").json() == {"user": reader.code}
    assert server.client().get(link).status_code == 404
    old = {"name": "reader", "password": PASSWORD}
    assert server.client().post("/signin", data=old).status_code == 401

    ours, theirs = server.client(), server.client()
    back = sent_back(ours, "r-17")
    sent_back(theirs, "someone")
    assert "another browser" in theirs.get(back).text
    assert ours.get(back).status_code == 303
    assert ours.get(back).status_code == 401
    for wrong in {"nonce": "x"}, {"iss": f"{provider.issuer}/x"}, {"aud": "x"}, {"exp": 1}:
        provider.wrong_claims = wrong
        assert "could not be verified" in ours.get(sent_back(ours, "r-17")).text, wrong
    provider.wrong_claims, key, provider.key = {}, provider.key, new_key()
    assert "could not be verified" in ours.get(sent_back(ours, "r-17")).text
    provider.key = key
    foreign = {"Origin": "http://localhost", "Sec-Fetch-Site": "cross-site"}
    assert theirs.post("/signin/provider", headers=foreign).status_code == 403

    clinic.do(users.set_active, OPERATOR, reader, active=False)
    assert page.request.get("/api/me").status == 401
    assert "deactivated" in ours.get(sent_back(ours, "r-17")).text
    assert len(clinic.all(select(User))) == 2


def test_an_identity_is_one_issuers_subject_and_belongs_to_one_account(clinic, home):
    def token(user):
        return clinic.do(links.password_link, OPERATOR, user).removeprefix("/join/")

    admin, other = clinic.user("admin", role=Role.ADMIN), clinic.user("other")
    identity = Identity("https://one.example.org", "17")
    identities.join(home, identity, token(admin))

    with pytest.raises(Refused, match="no account"):
        identities.sign_in(home, identity._replace(issuer="https://two.example.org"))
    with pytest.raises(Refused, match="another account"):
        identities.join(home, identity, token(other))
    with pytest.raises(Refused, match="already a user"):
        clinic.do(users.add_or_adopt, OPERATOR, "admin", Role.ANNOTATOR)
    assert clinic.do(links.first_admin_link) is None
    assert identities.sign_in(home, identity)
    clinic.do(users.set_password, OPERATOR, admin, PASSWORD)
    with pytest.raises(Refused, match="no account"):
        identities.sign_in(home, identity)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"oidc_issuer": "https://sso.example.org"}, "Set both"),
        ({"oidc_issuer": "http://localhost.example.org", "oidc_client_id": "a"}, "https://"),
    ],
)
def test_an_unsafe_provider_is_refused(given, cause):
    with pytest.raises(Refused, match=cause):
        check_provider(Settings(**given))
