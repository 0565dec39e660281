"""Key to next frame painted, timed inside the page, on 1920x1080 frames."""

import statistics
from dataclasses import dataclass

from playwright.sync_api import Browser
from sqlalchemy import func, select

from benchmarks.filling import DATABASES, add_cases, empty_clinic
from polypdesk.db.tables import Read
from tests.harness.browser import all_saved, chromium, look, press_and_look, visit
from tests.harness.server import Server

READS = 100
DESKTOP = {"width": 1920, "height": 1080}
# From the key's own time stamp to the first task after the frame's paint.
STOPWATCH = """() => {
  window.gaps = [];
  let pressed;
  addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
  addEventListener("polypdesk-painted", () => pressed && gaps.push(performance.now() - pressed));
}"""


@dataclass(frozen=True)
class Setting:
    name: str
    database: str = "sqlite"
    cases: int = 1000
    round_trip_ms: int = 0
    bordered: bool = False


SETTINGS = [
    Setting("1,000 cases"),
    Setting("50 ms link", round_trip_ms=50),
    Setting("frames cut to their field", bordered=True),
    *(Setting(f"100,000 cases, {each}", each, cases=100_000) for each in DATABASES),
]


def key_to_paint(
    browser: Browser, server: Server, reader: str, round_trip_ms: int = 0
) -> list[float]:
    """A reader answers three or four cases a second."""
    page = visit(browser, server, reader, viewport=DESKTOP)
    # Before the viewer's own listener, which lets no key past it.
    page.evaluate(STOPWATCH)
    if round_trip_ms:
        link = {"latency": round_trip_ms, "downloadThroughput": -1, "uploadThroughput": -1}
        tools = page.context.new_cdp_session(page)
        tools.send("Network.enable")
        tools.send("Network.emulateNetworkConditions", {"offline": False, **link})
    page.get_by_role("button", name="Start labelling").click()
    look(page)
    for number in range(READS):
        press_and_look(page, "1234"[number % 4])
    all_saved(page)
    gaps: list[float] = page.evaluate("gaps")
    page.context.close()
    assert len(gaps) == READS
    return gaps


def summary(gaps: list[float]) -> str:
    p95 = statistics.quantiles(gaps, n=20)[-1]
    return f"median {statistics.median(gaps):.1f} ms, p95 {p95:.1f} ms"


def main() -> None:
    with chromium() as browser:
        for setting in SETTINGS:
            with empty_clinic(setting.database) as clinic:
                study = clinic.study(fields=("confidence", "nice", "sano", "wasp"))
                add_cases(clinic, study, setting.cases, bordered=setting.bordered)
                clinic.user("reader", study)
                with Server(clinic.home.settings) as server:
                    gaps = key_to_paint(browser, server, "reader", setting.round_trip_ms)
                assert clinic.all(select(func.count(Read.id))) == [READS]
            print(f"Key to next frame, {setting.name}: {summary(gaps)} (target 20, 50)", flush=True)


if __name__ == "__main__":
    main()
