"""A server's start, and each page of it in Chromium, with the web process's peak memory."""

from collections.abc import Iterator
from statistics import median

from playwright.sync_api import Browser, Page
from sqlalchemy import select

from benchmarks import meter, readers
from benchmarks.figures import Figure
from benchmarks.labelling import DESKTOP, STOPWATCH, gap_figures, key_to_paint
from polypdesk.app.navigation import PAGES
from polypdesk.db.tables import Case, Study
from polypdesk.db.terms import Role
from tests.harness.browser import chromium, look, press_and_look, settled, visit
from tests.harness.clinic import Clinic
from tests.harness.server import Server

READS, DECISIONS, RUNS = 40, 20, 3
CHART = ".scatterlayer .point"
# A page is open once its script has ended, what it fetches has come, and it has stopped changing.
OPEN = """async ([address, awaited]) => {
  const app = document.querySelector("[data-testid=stApp]"), start = performance.now();
  let last = start, fetching = 0;
  const touch = () => (last = performance.now());
  const changes = new MutationObserver(touch), attributeFilter = ["data-test-script-state"];
  changes.observe(app, { childList: true, subtree: true, attributeFilter });
  const loads = new PerformanceObserver(touch), { fetch } = window;
  loads.observe({ type: "resource" });
  window.fetch = (...given) => (fetching++, fetch(...given).finally(() => fetching--));
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
  const busy = () => fetching || app.dataset.testScriptState !== "notRunning" || last === start ||
    app.querySelector("[data-testid=stSkeleton]") || !app.querySelector(awaited);
  while (busy() || performance.now() - last < 400) await new Promise((go) => setTimeout(go, 50));
  changes.disconnect(), loads.disconnect(), (window.fetch = fetch);
  return (last - start) / 1000;
}"""


def figures(clinic: Clinic, study: Study, seats: int) -> Iterator[Figure]:
    clinic.user("admin", role=Role.ADMIN), clinic.user("reader", study)
    server = Server(clinic.home.settings)
    yield Figure("Start, until it serves", meter.seconds(server.start), "s", 3)
    try:
        with chromium() as browser:
            yield from _openings(browser, server, clinic, study)
            gaps = key_to_paint(browser, server, "reader", reads=READS)
            yield from gap_figures("Key to next frame", gaps, 20, 50)
            # An expert who reviews too, so that every query has to mind their blinding.
            gaps = _enter_to_paint(browser, server, "expert 0")
            yield Figure("Next review case, median", median(gaps), "ms", 100)
        yield readers.figure(readers.reads_a_second(clinic, server, study, seats))
    finally:
        server.__exit__()


def _openings(browser: Browser, server: Server, clinic: Clinic, study: Study) -> Iterator[Figure]:
    """Each page for the first time since the start, in a browser with an empty cache."""
    [case] = clinic.all(select(Case.code).limit(1))
    page = visit(browser, server, "admin")
    settled(page)
    page.wait_for_timeout(3000)

    def opening(job: str, path: str, target: float) -> Figure:
        with meter.watching(server.process.pid) as cost:
            seconds = _open(page, f"/{path}?study={study.code}&case={case}")
        return Figure(job, seconds, "s", target, cost.megabytes)

    for entry in *PAGES[1:], PAGES[0]:
        yield opening(f"Open {entry.title}", entry.path, 2 if entry.path == "agreement" else 1)
    late, changed, same = clinic.user("late", study), [], []
    for _ in range(RUNS):
        clinic.answer(late, clinic.lease(late, study).assignments[0])
        for runs, job, target in (changed, "after a new read", 2), (same, "unchanged", 0.5):
            runs.append(opening(f"Open Agreement again, {job}", "agreement", target))
            _open(page, "/guide")
    for runs in changed, same:
        yield sorted(runs, key=lambda figure: figure.ours)[RUNS // 2]
    page.context.close()


def _open(page: Page, address: str) -> float:
    seconds: float = page.evaluate(OPEN, [address, CHART if "/agreement" in address else "*"])
    assert not page.get_by_test_id("stAlertContentError").count(), address
    return seconds


def _enter_to_paint(browser: Browser, server: Server, reviewer: str) -> list[float]:
    page = visit(browser, server, reviewer, viewport=DESKTOP)
    page.evaluate(STOPWATCH)
    page.get_by_role("button", name="Start reviewing").click()
    look(page)
    page.get_by_text("to review ·").wait_for()
    for number in range(DECISIONS):
        page.keyboard.press("1234"[number % 4])
        page.keyboard.press("ArrowUp")
        press_and_look(page, "Enter")
    gaps: list[float] = page.evaluate("gaps")
    page.context.close()
    assert len(gaps) == DECISIONS
    return gaps
