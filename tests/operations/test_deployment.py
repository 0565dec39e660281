"""The compose file's own commands, settings and Caddyfile, run as plain processes."""

import os
import re
import shutil
import ssl
import subprocess
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
import yaml
from sqlalchemy import select, update

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.home import open_home
from polypdesk.core.jobs import ledger
from polypdesk.core.settings import PREFIX, Settings
from polypdesk.db.tables import Case, Job, Read, Worker, now
from polypdesk.db.terms import JobState, Role
from tests.harness.browser import COUNTER, all_saved, look, press_and_look, sign_in
from tests.harness.clinic import Clinic, jpeg
from tests.harness.ports import free_port
from tests.harness.server import POLYPDESK, environment, polypdesk, until
from tests.jobs.test_worker import caught_decoding, ended, gone, order, stalled_import

DOCKER = Path(__file__).parents[2] / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(command, **options):
            process = stack.enter_context(subprocess.Popen(command, **options))
            stack.callback(process.kill)
            return process

        yield start


def test_the_files_hold_no_secret_publish_only_the_proxy_and_drop_root():
    for name, service in SERVICES.items():
        assert ("ports" in service) == (name == "proxy")
        for key, value in service["environment"].items():
            if "PASSWORD" in key or "SECRET" in key:
                assert re.fullmatch(r"\$\{\w+:(\?.+|-)\}", value), key
            if key.startswith(PREFIX):
                assert key.removeprefix(PREFIX).lower() in Settings.model_fields
    dockerfile = (DOCKER / "Dockerfile").read_text()
    assert int(re.findall(r"^USER (\d+)", dockerfile.rpartition("\nFROM ")[2], re.M)[-1]) > 0
    sent = (DOCKER / "Dockerfile.dockerignore").read_text().split()
    for copied in re.findall(r"^COPY (?!--)(.+) \S+$", dockerfile, re.M):
        for name in copied.split():
            assert (DOCKER.parent / name).exists()
            assert f"!{name}" in sent


@pytest.mark.skipif(not shutil.which("caddy"), reason="Debian: apt-get install caddy")
def test_the_services_work_together_and_outlive_a_web_process(
    new_settings, start, browser, tmp_path
):
    settings, ports = new_settings("postgresql", "home"), {name: free_port() for name in SERVICES}
    url = f"https://127.0.0.1:{ports['proxy']}"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -out cert.pem"
    command += " -keyout key.pem -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    processes = {}
    for name, service in SERVICES.items():
        if service["image"].startswith("polypdesk"):
            fixed = {key: text for key, text in service["environment"].items() if "$" not in text}
            words = [word.replace("0.0.0.0", "127.0.0.1") for word in service["command"]]
            ours = environment(settings, public_url=url, port=ports[name])
            processes[name] = start([POLYPDESK, *words], env=fixed | ours)
    upstreams = SERVICES["proxy"]["environment"]["UPSTREAMS"]
    proxy = {
        "UPSTREAMS": re.sub(r"(\S+):8501", lambda at: f"127.0.0.1:{ports[at[1]]}", upstreams),
        "PROXY_ADDRESS": "127.0.0.1",
        "PROXY_PORT": str(ports["proxy"]),
        "TLS_CERT": "cert.pem",
        "TLS_KEY": "key.pem",
        "HOME": str(tmp_path),
        "PATH": os.environ["PATH"],
    }
    with (tmp_path / "proxy.log").open("w") as log:
        start(
            ["caddy", "run", "--config", DOCKER / "Caddyfile"], env=proxy, cwd=tmp_path, stderr=log
        )

    def answers(address):
        trusted = ssl.create_default_context(cafile=tmp_path / "cert.pem")
        with suppress(httpx.TransportError):
            return httpx.get(address, verify=trusted, trust_env=False, timeout=30).status_code

    for address in (*(f"http://{each}" for each in proxy["UPSTREAMS"].split()), url):
        until(lambda address=address: answers(f"{address}/healthz") == 200)
    clinic = Clinic(open_home(settings))
    study = clinic.study(repeat_share=0)
    clinic.user("reader", study, role=Role.ADMIN)
    job = order(clinic, study, {f"{number}.jpg": jpeg(number) for number in range(4)})
    assert ended(clinic, job).state == JobState.DONE
    until(lambda: len(clinic.all(select(Worker))) == 2)
    assert sorted("training" in each for each in clinic.all(select(Worker.queues))) == [False, True]

    context = browser.new_context(ignore_https_errors=True)
    context.add_init_script(COUNTER)
    page = context.new_page()
    page.goto(f"{url}/label")
    sign_in(page, "reader")
    look(page)
    press_and_look(page, "1")
    all_saved(page)
    processes["app"].kill()
    processes["app"].wait()
    page.reload()
    look(page)
    press_and_look(page, "2")
    all_saved(page)
    assert len(clinic.all(select(Read))) == 2
    page.close()
    assert polypdesk(settings, "check").returncode == 0
    assert "reader" not in (tmp_path / "proxy.log").read_text()
    clinic.home.db.engine.dispose()


def test_two_workers_share_a_queue_and_one_finishes_the_job_of_the_other(clinic, start):
    study, env = clinic.study(), environment(clinic.home.settings)
    command = [POLYPDESK, "worker", "--queue", "imports"]
    first = start(command, env=env)
    with stalled_import(clinic, study) as slow:
        held_up = caught_decoding(clinic, first)
        [dead] = clinic.all(select(Worker.name))
        start(command, env=env)
        quick = order(clinic, study, {"quick.jpg": jpeg(9)})
        assert ended(clinic, quick).state == JobState.DONE
        assert clinic.now(slow).state == JobState.RUNNING
        first.kill()
        first.wait()
        until(lambda: gone(held_up))
    # In place of waiting until it has been silent for long enough.
    long_ago = now() - ledger.SILENT_WORKER - timedelta(seconds=1)
    with clinic.home.db.write() as session:
        session.execute(update(Worker).filter_by(name=dead).values(seen_at=long_ago))

    slow = ended(clinic, slow)
    assert (slow.state, len(clinic.all(select(Case)))) == (JobState.DONE, 7)
    assert sum("Started over" in line for line in slow.log) == 1
    [playback] = clinic.all(select(Job).filter_by(kind=ledger.Kind.PLAYBACK))
    assert playback.state == JobState.QUEUED
    assert not clinic.do(ledger.worker_is_alive, OPERATOR, playback)
    assert clinic.do(ledger.worker_is_alive, OPERATOR, slow)


def test_a_misspelt_queue_is_refused(tmp_path):
    run = polypdesk(Settings(home=tmp_path), "serve", "--skip-queue", "trainnig")
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "training" in run.stderr
