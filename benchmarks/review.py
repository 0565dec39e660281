"""Enter to the next review case painted, timed inside the page, on 1920x1080 frames."""

import sys
import time

import psutil
from playwright.sync_api import Browser
from sqlalchemy import func, select

from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from benchmarks.labelling import DESKTOP, STOPWATCH, summary
from polypdesk.db.tables import Decision
from polypdesk.db.terms import Level, Role
from tests.harness.browser import chromium, look, press_and_look, visit
from tests.harness.server import Server

CASES = 100_000
DECISIONS = 40
# One of the experts reviews too, so that every query has to mind their blinding.
REVIEWERS = {"reviewer": "a reviewer", "expert 0": "a reviewer who also reads"}


def enter_to_paint(browser: Browser, server: Server, reviewer: str) -> tuple[list[float], float]:
    """The gaps, and the server's processor time for each case, in milliseconds."""
    page = visit(browser, server, reviewer, viewport=DESKTOP)
    page.evaluate(STOPWATCH)
    page.get_by_role("button", name="Start reviewing").click(timeout=120_000)
    look(page)
    page.get_by_text("to review ·").wait_for()
    process = psutil.Process(server.process.pid)
    before = sum(process.cpu_times()[:2])
    for number in range(DECISIONS):
        page.keyboard.press("1234"[number % 4])
        page.keyboard.press("ArrowUp")
        press_and_look(page, "Enter")
    spent = sum(process.cpu_times()[:2]) - before
    gaps: list[float] = page.evaluate("gaps")
    page.context.close()
    assert len(gaps) == DECISIONS
    return gaps, 1000 * spent / DECISIONS


def main(databases: list[str]) -> None:
    for database in databases or DATABASES:
        with empty_clinic(database) as clinic:
            study = clinic.study()
            clinic.user("reviewer", role=Role.REVIEWER)
            readers = [
                (clinic.user(f"{level} {n}", study, level, Role.REVIEWER), level)
                for level in Level
                for n in range(2)
            ]
            add_reads(clinic, study, add_cases(clinic, study, CASES), readers)
            with chromium() as browser, Server(clinic.home.settings) as server:
                for name, who in REVIEWERS.items():
                    gaps, spent = enter_to_paint(browser, server, name)
                    client, start = server.client(name), time.perf_counter()
                    client.get(f"/api/studies/{study.code}/review/tally").raise_for_status()
                    counting = 1000 * (time.perf_counter() - start)
                    print(
                        f"Next review case, {CASES:,} cases, {CASES * len(readers):,} reads, "
                        f"{database}, {who}: {summary(gaps)} (target 100); web process "
                        f"{spent:.0f} ms of processor a case; counting the queue {counting:.0f} ms",
                        flush=True,
                    )
            assert clinic.all(select(func.count(Decision.id))) == [DECISIONS * len(REVIEWERS)]


if __name__ == "__main__":
    main(sys.argv[1:])
