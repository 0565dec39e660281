"""Importing reads, exporting tables and opening the Library, on simulated studies."""

import argparse
import csv
import datetime as dt
import json
import random
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from polypdesk.db.terms import Level, Role
from tests.harness import browser
from tests.harness.clinic import Clinic
from tests.harness.server import POLYPDESK, Server, environment

CLASSES = ("normal", "hyperplastic", "serrated", "adenoma")
READERS = {2: "expert", 3: "expert", 4: "novice"}
OPENINGS = 5
# A small parent, since a child's peak memory starts at its parent's.
METER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
cpu, peak = used.ru_utime + used.ru_stime, used.ru_maxrss / 1024
print(f"{time.perf_counter() - start:.1f} s, {cpu:.1f} s of CPU, {peak:.0f} MB at most")
"""
# From the start of the page's navigation, or from the last click, until a thumbnail has loaded.
FIRST_THUMBNAIL = """
let since = 0;
addEventListener("click", () => { since = performance.now(); window.first = null; }, true);
const look = () => {
  const shown = [...document.querySelectorAll(".st-key-library *")].flatMap(
    (node) => [...(node.shadowRoot?.querySelectorAll(".card img") ?? [])]);
  if (shown.some((image) => image.naturalWidth)) window.first ??= performance.now() - since;
  requestAnimationFrame(look);
};
look();
"""


def _simulated_reads(cases: int) -> Iterator[tuple[int, list[tuple[int, str, str, float]]]]:
    dice, start = random.Random(1), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    for case in range(cases):
        truth = dice.choice(CLASSES)
        reads = []
        for reader in READERS:
            answer = truth if dice.random() < 0.7 else dice.choice(CLASSES)
            when = start + dt.timedelta(seconds=case * 30 + dice.random() * 30)
            reads.append((reader, answer, when.isoformat(), round(dice.uniform(2, 12), 2)))
        yield case, reads


def write_csv(path: Path, cases: int) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "reader", "level", "label"])
        for case, reads in _simulated_reads(cases):
            for reader, answer, _, _ in reads:
                writer.writerow([f"case {case}", f"reader {reader}", READERS[reader], answer])


def write_label_studio(path: Path, cases: int) -> None:
    """With every key that Label Studio 1.23 writes, since they are most of the file."""

    def choice(control: str, value: str) -> dict[str, object]:
        about = {"from_name": control, "to_name": "frame", "type": "choices"}
        return about | {"value": {"choices": [value]}}

    unused = dict.fromkeys(("draft_created_at", "import_id", "last_action", "last_created_by"))
    unused |= dict.fromkeys(("parent_prediction", "parent_annotation"))
    tasks = [
        {
            "id": case,
            "annotations": [
                {
                    "id": 3 * case + reader,
                    "completed_by": reader,
                    "result": [choice("diagnosis", answer), choice("confidence", "high")],
                    **{"was_cancelled": False, "ground_truth": False, "bulk_created": False},
                    **{"created_at": when, "updated_at": when, "lead_time": seconds},
                    **{"prediction": {}, "result_count": 2, "unique_id": f"{case:036}"},
                    **{"task": case, "project": 1, "updated_by": reader, **unused},
                }
                for reader, answer, when, seconds in reads
            ],
            **{"drafts": [], "predictions": [], "meta": {}, "project": 1, "inner_id": case},
            "data": {"image": f"/data/local-files/?d=frames/{case + 1}.jpg"},
        }
        for case, reads in _simulated_reads(cases)
    ]
    path.write_text(json.dumps(tasks))


def run(clinic: Clinic, what: str, target: str, *arguments: object) -> dict[str, int]:
    command = [sys.executable, "-c", METER, POLYPDESK, *map(str, arguments), "--json"]
    printed = subprocess.check_output(command, env=environment(clinic.home.settings), text=True)
    outcome, figures = printed.splitlines()
    print(f"{what}: {figures} ({target})", flush=True)
    return dict(json.loads(outcome))


def imports(database: str, cases: int) -> None:
    count = cases * len(READERS)
    for name, write in (("CSV", write_csv), ("Label Studio JSON", write_label_studio)):
        for framed in (False, True):
            with empty_clinic(database) as clinic:
                study, path = clinic.study(), clinic.home.path.with_name("reads")
                if framed:
                    add_cases(clinic, study, cases)
                write(path, cases)
                where = "onto cases with frames" if framed else "into an empty study"
                command = ("import", "reads", path, "--study", study.name)
                what = f"{database}, {count:,} reads from {name}"
                assert run(clinic, f"{what} {where}", "target 8 s", *command)["added"] == count
                if framed:
                    again = run(clinic, f"{what} a second time", "no target", *command)
                    assert again["duplicates"] == count


def export(database: str, cases: int) -> None:
    with empty_clinic(database) as clinic:
        study = clinic.study()
        readers = [(clinic.user(f"reader {n}", study), Level(at)) for n, at in READERS.items()]
        add_reads(clinic, study, add_cases(clinic, study, cases), readers)
        what = f"{database}, tables of {cases:,} cases with {len(readers)} reads each"
        out = clinic.home.path.with_name("out")
        counts = run(clinic, what, "no target", "export", out, "--study", study.name)
        assert counts["rows"]["reads.csv"] == cases * len(readers)


def library(database: str, cases: int) -> None:
    with empty_clinic(database) as clinic:
        study = clinic.study()
        case_ids = add_cases(clinic, study, cases, pictures=48)
        reads_too = clinic.user("reading reviewer", study, role=Role.REVIEWER)
        readers = [(reads_too, Level.EXPERT), (clinic.user("novice", study), Level.NOVICE)]
        add_reads(clinic, study, case_ids[::2], readers)
        clinic.user("reviewer", role=Role.REVIEWER)
        with Server(clinic.home.settings) as server, browser.chromium() as chromium:
            for who in ("reviewer", reads_too.name):
                page = browser.new_page(chromium, server)
                page.add_init_script(FIRST_THUMBNAIL)
                page.goto("/guide")
                browser.sign_in(page, who)
                times = []
                for _ in range(OPENINGS):
                    page.get_by_role("link", name="Guide").first.click()
                    page.get_by_role("heading", name="Guide").wait_for()
                    page.wait_for_timeout(1500)
                    page.get_by_role("link", name="Library").first.click()
                    times.append(page.wait_for_function("() => window.first").json_value() / 1000)
                print(
                    f"{database}, Library of {cases:,} cases, click to first thumbnail, {who}: "
                    f"{statistics.median(times):.2f} s median, {times[0]:.2f} s the first time "
                    "(target 1 s)",
                    flush=True,
                )
                page.close()


if __name__ == "__main__":
    parts = {"import": (imports, 50_000), "export": (export, 50_000), "library": (library, 100_000)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--database", choices=DATABASES, default=DATABASES[0])
    options = parser.parse_args()
    for part, (measure, size) in parts.items():
        if options.only in (None, part):
            measure(options.database, size)
