"""The whole loop with no network but loopback, counting attempts to reach anything else.

Every process of the product runs under strace. The pages' requests are taken from the browser,
with those that the content security policy stopped. It needs Linux, strace and iproute2.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser
from sqlalchemy import select

from polypdesk.app.navigation import PATHS
from polypdesk.core.home import open_home
from polypdesk.core.jobs import ledger
from polypdesk.core.network.recipe import WEIGHTS
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Job, Read, Suggestion
from polypdesk.db.terms import Level
from tests.harness import browser as browsers
from tests.harness import server as servers
from tests.harness.clinic import Clinic
from tests.models.trained import TEXTS, tinted

CASES = 12
STUDY = ("--study", "Offline")
LOOPBACK = re.compile(r'"(127\.0\.0\.1|::1)"')


def made_up_weights(folder: Path) -> Path:
    import timm
    from safetensors.torch import save_file

    state = timm.create_model("resnet50", num_classes=0, zero_init_last=False).state_dict()
    save_file(state, folder / f"{WEIGHTS['crp-vit']}.safetensors")
    return folder


def traced(folder: Path) -> Path:
    """A stand-in for the command, which notes each address that it or its children name."""
    strace = ["strace", "-DD", "-ff", "--seccomp-bpf", "-qq", "-s0", "-o", str(folder / "trace")]
    strace += ["-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", str(servers.POLYPDESK)]
    (script := folder / "polypdesk").write_text(f'#!/bin/sh\nexec {shlex.join(strace)} "$@"\n')
    script.chmod(0o700)
    return script


def browse(browser: Browser, server: servers.Server, picture: Path) -> list[str]:
    """Label, classify and open every page. Returns each address that a page asked for."""
    page, asked = browsers.new_page(browser, server), []
    page.context.on("request", lambda request: asked.append(request.url))
    page.on("websocket", lambda socket: asked.append(socket.url))
    page.expose_function("stopped", lambda address: asked.append(address))
    page.add_init_script("addEventListener('securitypolicyviolation', e => stopped(e.blockedURI))")
    page.goto("/label")
    browsers.sign_in(page, "reader")
    browsers.look(page)
    browsers.press_and_look(page, "1")
    browsers.all_saved(page)
    page.get_by_role("button", name="Sign out").click()
    browsers.sign_in(page, "admin")
    for path in sorted(PATHS):
        page.goto(f"/{path}")
        browsers.settled(page)
        if path == "classify":
            page.locator("input[type=file]").first.set_input_files(picture)
            with page.expect_response(re.compile("/api/.*/classify"), timeout=90_000) as answer:
                page.get_by_role("button", name="Submit").click()
            assert answer.value.ok
        assert not page.get_by_text("Something went wrong").count(), (path, server.log.read_text())
    return asked


def loop(folder: Path, weights: Path | None) -> str:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    os.environ["HF_HOME"] = str(folder / "no cache")
    servers.POLYPDESK = traced(folder)
    settings, more = Settings(home=folder / "home"), {"weights": weights or made_up_weights(folder)}

    def run(*arguments: str | Path) -> None:
        done = servers.polypdesk(settings, *arguments, stdin=servers.PASSWORD, **more)
        assert done.returncode == 0, (arguments, done.stderr)

    (frames := folder / "frames").mkdir()
    labels = [("hyperplastic", "adenoma")[number % 2] for number in range(CASES)]
    for number, label in enumerate(labels):
        (frames / f"c{number}.jpg").write_bytes(tinted(label, number))
    rows = [f"c{number},{TEXTS[label]}" for number, label in enumerate(labels)]
    (folder / "histology.csv").write_text("\n".join(["case,histology", *rows]))
    rows = [f"c{n},{name},expert,{label}" for n, label in enumerate(labels) for name in "ab"]
    (folder / "reads.csv").write_text("\n".join(["case,reader,level,label", *rows]))
    clinic = Clinic(open_home(settings))
    clinic.user("reader", clinic.study(STUDY[1]), Level.NOVICE)
    run("user", "add", "admin", "--role", "admin", "--password-stdin")
    with servers.Server(settings, **more) as server, browsers.chromium() as browser:
        run("import", "frames", frames, *STUDY)
        run("import", "histology", folder / "histology.csv", *STUDY)
        run("import", "reads", folder / "reads.csv", *STUDY)
        run("train", *STUDY, "--epochs", "1")
        servers.polypdesk(settings, "model", "promote", "1", *STUDY)  # unless it is live already
        run("predict", frames / "c0.jpg", *STUDY)
        run("export", folder / "dataset", *STUDY, "--format", "imagefolder")
        run("backup", folder / "backup.zip")
        run("check")
        servers.until(lambda: not clinic.all(select(Job).where(Job.state.in_(ledger.OPEN))), 300)
        assert clinic.all(select(Suggestion))
        asked = browse(browser, server, frames / "c0.jpg")
        assert len(clinic.all(select(Read))) > 2 * CASES
    traces = [path.read_text() for path in folder.glob("trace.*")]
    calls = [line for trace in traces for line in trace.splitlines() if "AF_INET" in line]
    assert any(f"htons({server.port})" in line for line in calls), "strace saw no server"
    outside = [line for line in calls if not LOOPBACK.search(line) or "htons(53)" in line]
    ours = re.compile(rf"(blob:)?(http|ws)://127\.0\.0\.1:{server.port}/")
    foreign = [address for address in asked if "://" in address and not ours.match(address)]
    said = (
        f"The loop with only loopback: {len(outside)} outside attempts by {len(traces):,} "
        f"processes and threads, {len(foreign)} among the pages' {len(asked):,} requests (target 0)"
    )
    return "\n".join([said, *sorted({*outside, *foreign})])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, help="By default, made-up ones.")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.inside:
        with TemporaryDirectory() as folder:
            print(loop(Path(folder), given.weights and given.weights.resolve()))
        return
    again = [sys.executable, "-m", "benchmarks.offline", "--inside", *sys.argv[1:]]
    subprocess.run(["unshare", "--map-root-user", "--net", *again], check=True)


if __name__ == "__main__":
    main()
