import socket
import subprocess

import psutil
import pytest
from sqlalchemy import update

from polypdesk.app.preflight import check_address
from polypdesk.core.accounts import sign_ins
from polypdesk.core.errors import Refused
from polypdesk.core.settings import Settings, load_settings
from polypdesk.db.tables import Guesses, now
from tests.harness.ports import free_port
from tests.harness.server import PASSWORD, Server, polypdesk, until
from tests.jobs.test_worker import gone

PUBLIC = "https://polypdesk.example.org"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"host": "0.0.0.0"}, "needs TLS"),
        ({"public_url": "http://polypdesk.example.org"}, "needs TLS"),
        ({"host": "0.0.0.0", "behind_tls_proxy": True}, "Set POLYPDESK_PUBLIC_URL"),
        ({"behind_tls_proxy": True, "public_url": f"{PUBLIC}/path"}, "with no path"),
        ({"tls_cert": __file__}, "Set both"),
    ],
)
def test_an_unsafe_address_is_refused(given, cause):
    with pytest.raises(Refused, match=cause):
        check_address(Settings(**given))


def test_a_taken_port_is_one_line_and_creates_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = polypdesk(Settings(home=tmp_path / "h"), "serve", "--port", taken.getsockname()[1])
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "Try another --port" in run.stderr
    assert not (tmp_path / "h").exists()


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("POLYPDESK_IDLE_MINUTES", "soon")
    with pytest.raises(Refused, match="POLYPDESK_IDLE_MINUTES: Input should be a valid number"):
        load_settings()


def test_a_first_start_with_a_certificate_serves_https_and_stops_with_its_worker(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("tests.harness.server.launch", subprocess.Popen)  # the installed command
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -out cert.pem"
    command += " -keyout key.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    with Server(Settings(home=tmp_path / "home"), tls_cert=cert, tls_key=key) as server:
        form = {"name": "admin", "password": PASSWORD, "again": PASSWORD}
        response = server.client().post(server.first_link(), data=form)
        assert response.headers["set-cookie"].startswith("__Host-")
        assert "Secure" in response.headers["set-cookie"]
        assert "max-age" in response.headers["strict-transport-security"]
        assert server.client("admin").get("/people").is_success
        assert server.client().post(server.first_link(), data=form).status_code == 404
        children = until(psutil.Process(server.process.pid).children)
    until(lambda: all(map(gone, children)))
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "home").rglob("*")} == {0}


def test_a_file_that_is_no_certificate_is_refused():
    with pytest.raises(Refused, match="are not a certificate and its key"):
        check_address(Settings(tls_cert=__file__, tls_key=__file__, port=free_port()))


@pytest.mark.sqlite_only
def test_behind_a_proxy_guesses_are_counted_for_the_client_and_not_the_proxy(clinic):
    clinic.user("reader")
    with pytest.raises(Refused, match="password is wrong"):
        sign_ins.sign_in(clinic.home, "nobody", PASSWORD, address="192.0.2.1")
    # So many that the next guess brings the longest wait, and so long ago that it is allowed.
    many = update(Guesses).values(count=99, last_at=now() - sign_ins.GUESS_MEMORY / 2)
    clinic.do(lambda session: session.execute(many))
    proxied = {"behind_tls_proxy": True, "public_url": PUBLIC}
    with Server(clinic.home.settings, "--no-worker", **proxied) as server:
        proxy = server.client()

        def sign_in(name, client):
            headers = {"Host": "polypdesk.example.org", "Origin": PUBLIC, "X-Forwarded-For": client}
            return proxy.post("/signin", data={"name": name, "password": PASSWORD}, headers=headers)

        assert [sign_in(name, "192.0.2.1").status_code for name in "ab"] == [401, 429]
        assert "Secure" in sign_in("reader", "192.0.2.2").headers["set-cookie"]
