"""The real command line and the real server, as child processes."""

import os
import re
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.harness.ports import free_port

PASSWORD = "a made-up password"
POLYPDESK = Path(sys.executable).with_name("polypdesk")
# Benchmarks time the whole start. Tests put forks.Fork here.
launch = subprocess.Popen


def environment(settings, **more):
    clean = {key: value for key, value in os.environ.items() if not key.startswith("POLYPDESK_")}
    url = settings.database_url.get_secret_value() if settings.database_url else ""
    values = {"home": settings.home, "database_url": url, "retrain": "false", **more}
    return clean | {f"POLYPDESK_{key.upper()}": str(value) for key, value in values.items()}


def polypdesk(settings, *arguments, stdin="", **more):
    command = [POLYPDESK, *map(str, arguments)]
    with TemporaryDirectory() as folder, ExitStack() as stack:
        given, out, err = (Path(folder, name) for name in ("in", "out", "err"))
        given.write_text(stdin)
        status = launch(
            command,
            env=environment(settings, **more),
            cwd=Path.cwd(),
            stdin=stack.enter_context(given.open()),
            stdout=stack.enter_context(out.open("w")),
            stderr=stack.enter_context(err.open("w")),
        ).wait()
        return subprocess.CompletedProcess(command, status, out.read_text(), err.read_text())


def until(condition, seconds=120):
    """Wait for the condition's first true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


class Server:
    def __init__(self, settings, *arguments, **more):
        self.settings, self.arguments, self.more, self.port = settings, arguments, more, free_port()
        self.url = f"{'https' if 'tls_cert' in more else 'http'}://127.0.0.1:{self.port}"
        self.log = Path(settings.home).with_name(f"server-{self.port}.log")
        self._clients = []

    def start(self):
        with self.log.open("a") as log, Path(os.devnull).open() as nothing:
            self.process = launch(
                [POLYPDESK, "serve", "--port", str(self.port), *self.arguments],
                env=environment(self.settings, **self.more),
                cwd=self.log.parent,
                stdin=nothing,
                stdout=log,
                stderr=log,
            )
        client = self.client()

        def answers():
            assert self.process.poll() is None, self.log.read_text()
            with suppress(httpx.TransportError):
                return client.get("/healthz").is_success

        until(answers)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        for client in self._clients:
            client.close()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(3)
        self.kill()

    def first_link(self):
        return re.findall(r"http\S+/join/\S+", self.log.read_text())[-1]

    def client(self, name=None, password=PASSWORD):
        """An HTTP client, signed in if a name is given."""
        cert = self.more.get("tls_cert")
        verify = cert and ssl.create_default_context(cafile=cert)
        # The server drops a connection after 5 idle seconds, perhaps just as a request is sent.
        limits = httpx.Limits(keepalive_expiry=1)
        client = httpx.Client(
            base_url=self.url, trust_env=False, timeout=60, verify=verify or False, limits=limits
        )
        self._clients.append(client)
        if name:
            response = client.post("/signin", data={"name": name, "password": password})
            assert response.status_code == 303, response.text
        return client
