"""Key to next frame painted, timed inside the page, on 1920x1080 frames."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

from playwright.sync_api import Browser, Page
from sqlalchemy import func, select

from benchmarks import label_studio
from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, empty_clinic
from polypdesk.db.tables import Read
from tests.harness.browser import LOOK_MS, all_saved, chromium, look, press_and_look, visit
from tests.harness.server import Server

CASES, READS, PEER_READS = 1000, 100, 20
DESKTOP = {"width": 1920, "height": 1080}
# From the key's own time stamp to the first task after the frame's paint.
STOPWATCH = """(() => {
  window.gaps = [];
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  addEventListener("polypdesk-painted", () => pressed && gaps.push(performance.now() - pressed));
})();"""
# Sends that event in the peer's page, when a new frame has been decoded and painted.
PEER_PAINTED = """
const shown = new Set();
document.addEventListener("load", async ({ target }) => {
  if (target.width !== 1300 || shown.has(target.src)) return;
  shown.add(target.src);
  await target.decode().catch(() => {});
  await new Promise(requestAnimationFrame);
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    window.painted = shown.size;
    dispatchEvent(new Event("polypdesk-painted"));
  };
  port2.postMessage(null);
}, true);"""


def measure(options: Options) -> Iterator[Figure]:
    settings = {"": (0, False), ", over a 50 ms link": (50, False), ", cut to its field": (0, True)}
    with chromium() as browser:
        for name, (round_trip_ms, bordered) in settings.items():
            with empty_clinic("sqlite") as clinic:
                study = clinic.study(fields=("confidence", "nice", "sano", "wasp"))
                add_cases(clinic, study, CASES, bordered=bordered)
                clinic.user("reader", study)
                with Server(clinic.home.settings) as server:
                    gaps = key_to_paint(browser, server, "reader", round_trip_ms)
                assert clinic.all(select(func.count(Read.id))) == [READS]
            theirs = []
            if options.label_studio and not bordered:
                theirs = _peer(browser, label_studio.shared(options.label_studio), round_trip_ms)
            yield from gap_figures(f"Key to next frame{name}", gaps, 20, 50, theirs)


def gap_figures(
    job: str,
    gaps: Sequence[float],
    median_target: float | None,
    p95_target: float | None,
    theirs: Sequence[float] = (),
    **more: Any,
) -> Iterator[Figure]:
    def p95(values: Sequence[float]) -> float:
        return statistics.quantiles(values, n=20, method="inclusive")[-1]

    for summary, target in (statistics.median, median_target), (p95, p95_target):
        peer = {"peer": label_studio.NAME, "theirs": summary(theirs)} if theirs else {}
        yield Figure(f"{job}, {summary.__name__}", summary(gaps), "ms", target, **peer, **more)


def key_to_paint(
    browser: Browser, server: Server, reader: str, round_trip_ms: int = 0, reads: int = READS
) -> list[float]:
    """A reader answers three or four cases a second."""
    page = visit(browser, server, reader, viewport=DESKTOP)
    page.evaluate(STOPWATCH)  # before the viewer's own listener, which lets no key past it
    _delay(page, round_trip_ms)
    page.get_by_role("button", name="Start labelling").click()
    look(page)
    for number in range(reads):
        press_and_look(page, "1234"[number % 4])
    all_saved(page)
    gaps: list[float] = page.evaluate("gaps")
    page.context.close()
    assert len(gaps) == reads
    return gaps


def _peer(browser: Browser, peer: label_studio.LabelStudio, round_trip_ms: int) -> list[float]:
    """It takes two keys, of which only the second is timed. The first two reads warm it up."""
    project = peer.unread_project(CASES, "html")
    with peer.page(browser, DESKTOP) as page:
        page.add_init_script(STOPWATCH + PEER_PAINTED)
        page.goto(f"/projects/{project}/data?labeling=1")
        look(page)
        _delay(page, round_trip_ms)
        for number in range(PEER_READS + 2):
            page.keyboard.press("1234"[number % 4])
            page.wait_for_timeout(LOOK_MS)
            press_and_look(page, "Control+Enter")
        gaps: list[float] = page.evaluate("gaps")
    assert len(gaps) == PEER_READS + 2
    return gaps[2:]


def _delay(page: Page, round_trip_ms: int) -> None:
    if round_trip_ms:
        link = {"latency": round_trip_ms, "downloadThroughput": -1, "uploadThroughput": -1}
        tools = page.context.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", {"offline": False, **link})
