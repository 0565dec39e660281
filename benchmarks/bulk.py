"""Importing 50,000 cases with three reads each, exporting them, and browsing them."""

import statistics
from collections.abc import Iterator
from typing import Any

from playwright.sync_api import Browser, Page

from benchmarks import label_studio, meter, sheets
from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, empty_clinic
from polypdesk.db.terms import Role
from tests.harness.browser import LAPTOP, chromium, visit
from tests.harness.clinic import Clinic
from tests.harness.server import Server

CASES, BATCH, OPENINGS = 50_000, 10_000, 5
WRITERS = {"CSV": sheets.write_csv, "Label Studio JSON": sheets.write_label_studio}
# Seconds from the start of the page's load until a picture of the study is in it.
FIRST_THUMBNAIL = """() => {
  const within = (root) => [...root.querySelectorAll("*")].some((node) =>
    (node.naturalWidth && /thumbnail|local-files/.test(node.src)) ||
    (node.shadowRoot && within(node.shadowRoot)));
  return within(document) && performance.now() / 1000;
}"""


def measure(options: Options) -> Iterator[Figure]:
    cases = options.scaled(CASES)
    reads = cases * len(sheets.READERS)
    with chromium() as browser:
        theirs = options.label_studio and _peer(browser, options, cases)

        def peer(job: str) -> dict[str, Any]:
            return {"peer": label_studio.NAME, "theirs": theirs[job]} if theirs else {}

        for format, write in WRITERS.items():
            job = f"Import {reads:,} reads from {format}"
            with empty_clinic("sqlite") as clinic:
                write(path := clinic.home.path.with_name("reads"), cases)
                importing = "import", "reads", path, "--study", "Pilot", "--json"
                cost = meter.command(clinic.home.settings, *importing)
                assert cost.json()["added"] == reads
                yield cost.figure(f"{job}, with their cases", 8, **peer("import"))
                with empty_clinic("sqlite") as framed:
                    add_cases(framed, framed.study(), cases)
                    cost = meter.command(framed.home.settings, *importing)
                    assert cost.json()["added"] == reads
                    yield cost.figure(f"{job}, onto cases with frames", 8, **peer("import"))
                    if format == "CSV":
                        continue
                    cost = _export(framed)
                    assert cost.json()["cases"] == cases
                    yield cost.figure("Export them as Label Studio JSON", 8, **peer("export"))
                    yield Figure("That export's memory", cost.megabytes, "MB", 300, **peer("peak"))
                    job = "Load the Library, to its first thumbnail"
                    yield Figure(job, _browse(browser, framed), "s", **peer("browse"))


def _export(clinic: Clinic) -> meter.Cost:
    """A first export, which also makes the snapshot and gives every group its fold."""
    order = "--study", "Pilot", "--format", "label-studio", "--labels-only", "--json"
    return meter.command(clinic.home.settings, "export", clinic.home.path.with_name("out"), *order)


def _browse(browser: Browser, clinic: Clinic) -> float:
    clinic.user("reviewer", role=Role.REVIEWER)
    with Server(clinic.home.settings) as server:
        page = visit(browser, server, "reviewer")
        seconds = _first_thumbnail(page, "/library")
        page.context.close()
    return seconds


def _first_thumbnail(page: Page, address: str) -> float:
    seconds = []
    for _ in range(OPENINGS):
        page.goto(address, wait_until="commit")
        seconds.append(page.wait_for_function(FIRST_THUMBNAIL, polling=20).json_value())
        page.wait_for_timeout(1500)
    return float(statistics.median(seconds))


def _peer(browser: Browser, options: Options, cases: int) -> dict[str, float]:
    """Its server is running already, where our commands are timed with their start."""
    peer = label_studio.shared(options.label_studio)
    ids = {
        reader: peer.client(f"reader{reader}").get("/api/current-user/whoami").json()["id"]
        for reader in sheets.READERS
    }
    tasks = [
        label_studio.task(case)
        | {
            "annotations": [
                {"completed_by": ids[reader], "result": label_studio.result(answer)}
                for reader, answer, _, _ in reads
            ]
        }
        for case, reads in sheets.simulated_reads(cases)
    ]
    project = peer.project()
    with meter.watching(peer.process.pid) as importing:
        for start in range(0, cases, BATCH):
            peer.post(f"/api/projects/{project}/import", tasks[start : start + BATCH])
    with peer.page(browser, LAPTOP) as page:
        browsing = _first_thumbnail(page, f"/projects/{project}/data")
    with meter.watching(peer.process.pid) as exporting:
        exported = peer.client().get(f"/api/projects/{project}/export?exportType=JSON")
    assert exported.raise_for_status().content.count(b'"annotations"') == cases
    times = {"import": importing.seconds, "export": exporting.seconds, "browse": browsing}
    return times | {"peak": exporting.megabytes}
