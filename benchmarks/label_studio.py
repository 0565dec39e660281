"""The peer: Label Studio on loopback, on SQLite as it installs, with its telemetry off."""

import atexit
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx
from playwright.sync_api import Browser, Page

from benchmarks.filling import CLASSES, hd_jpeg
from tests.harness.ports import free_port
from tests.harness.server import PASSWORD, until

NAME = "Label Studio"
PICTURES = 24
# Its Image tag redraws each frame on a canvas. A bare <img> has no zoom, and is twice as fast.
VIEWERS = {
    "image": '<Image name="frame" value="$image"/>',
    "html": '<HyperText name="frame" value="$html" inline="true"/>',
}
QUESTIONS = {"diagnosis": [each.value for each in CLASSES], "confidence": ["high", "low"]}


class LabelStudio:
    """It serves the files under `root`, and keeps its own data there too."""

    def __init__(self, program: Path, root: Path) -> None:
        self.program, self.root, self.port = program.absolute(), root, free_port()
        self.url, self._stack = f"http://127.0.0.1:{self.port}", ExitStack()
        self._clients: dict[str, httpx.Client] = {}

    def __enter__(self) -> "LabelStudio":
        (data := self.root / "label-studio").mkdir()
        environment = {
            **dict.fromkeys(("HOME", "LABEL_STUDIO_BASE_DATA_DIR"), str(data)),
            **dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false"),
            **dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), ""),
            **dict.fromkeys(("FEATURE_FLAGS_OFFLINE", "LOCAL_FILES_SERVING_ENABLED"), "true"),
            "LOCAL_FILES_DOCUMENT_ROOT": str(self.root),
            "PATH": os.environ["PATH"],
        }
        address = ["--internal-host", "127.0.0.1", "--port", str(self.port)]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        with ExitStack() as stack:
            command = [self.program, "start", "--no-browser", *address]
            self.process = subprocess.Popen(command, env=environment, cwd=data, **quiet)
            stack.enter_context(self.process)
            stack.callback(self.process.terminate)
            until(self._answers, 300)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _answers(self) -> bool:
        assert self.process.poll() is None, "Label Studio stopped"
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/user/signup/", trust_env=False).is_success
        return False

    def client(self, name: str = "admin") -> httpx.Client:
        """Signed in, to an account that is made at first use."""
        if name in self._clients:
            return self._clients[name]
        client = self._clients[name] = httpx.Client(
            base_url=self.url, trust_env=False, timeout=None
        )
        self._stack.enter_context(client).get("/user/signup/")
        form = {"email": f"{name}@example.org", "password": PASSWORD, "allow_newsletters": "false"}
        form["csrfmiddlewaretoken"] = client.cookies["csrftoken"]
        assert client.post("/user/signup/", data=form).is_redirect
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client

    def post(self, path: str, sent: object = None, **more: Any) -> Any:
        return self.client().post(path, json=sent, **more).raise_for_status().json()

    def project(self, viewer: str = "image", *, seats: int = 3) -> int:
        """An empty project that may show `pictures`."""
        asked = "".join(
            f'<Choices name="{name}" toName="frame" choice="single-radio">'
            + "".join(f'<Choice value="{value}"/>' for value in values)
            + "</Choices>"
            for name, values in QUESTIONS.items()
        )
        setup = {"title": "Benchmark", "label_config": f"<View>{VIEWERS[viewer]}{asked}</View>"}
        project: int = self.post("/api/projects/", setup | {"maximum_annotations": seats})["id"]
        self.post("/api/storages/localfiles/", {"project": project, "path": str(self.pictures())})
        return project

    def pictures(self) -> Path:
        if not (folder := self.root / "frames").exists():
            folder.mkdir()
            for number in range(PICTURES):
                (folder / f"{number}.jpg").write_bytes(hd_jpeg(number))
        return folder

    def unread_project(self, count: int, viewer: str = "image", *, seats: int = 3) -> int:
        project = self.project(viewer, seats=seats)
        self.post(f"/api/projects/{project}/import", [task(n, viewer) for n in range(count)])
        return project

    @contextmanager
    def page(self, browser: Browser, viewport: Any, name: str = "admin") -> Iterator[Page]:
        with browser.new_context(base_url=self.url, viewport=viewport) as context:
            # Asked for its tips, the server would fetch them from outside.
            context.route(re.compile("heidi-tips"), lambda route: route.abort())
            cookies = self.client(name).cookies.items()
            context.add_cookies([{"name": k, "value": v, "url": self.url} for k, v in cookies])
            yield context.new_page()


@cache
def shared(program: Path) -> LabelStudio:
    """One for the whole run, since its first start takes about a minute."""
    stack = ExitStack()
    atexit.register(stack.close)
    root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    return stack.enter_context(LabelStudio(program, root))


def task(number: int, viewer: str = "image") -> dict[str, Any]:
    """The number keeps the browser from finding the picture in its cache."""
    address = f"/data/local-files/?d=frames/{number % PICTURES}.jpg&case={number}"
    return {"data": {viewer: address if viewer == "image" else f'<img src="{address}" width=1300>'}}


def result(answer: str) -> list[dict[str, Any]]:
    return [
        {"from_name": name, "to_name": "frame", "type": "choices", "value": {"choices": [value]}}
        for name, value in (("diagnosis", answer), ("confidence", "high"))
    ]
