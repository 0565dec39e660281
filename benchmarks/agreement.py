"""The Agreement page in Chromium on a large study, and the same figures from other libraries.

Run as `python -m benchmarks.agreement [CASES]`. Each case has four reads. The peers need
`pip install statsmodels krippendorff`.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Locator, Page

from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement.analysis import analyse
from polypdesk.core.agreement.report import SECTIONS
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.statistics.agreement import agreement
from polypdesk.core.statistics.reads import Reads
from polypdesk.db.terms import Level, Role
from tests.harness.browser import chromium, visit
from tests.harness.clinic import Clinic
from tests.harness.server import Server, polypdesk

RUNS = 3
RESAMPLES, TIMED_RESAMPLES = 1000, 20
FIGURES, CHART = ".figures td", ".scatterlayer .point"
# Clicks in the page, so that the clock holds none of the driver's own waiting.
TIMER = """async (target, selectors) => {
  const start = performance.now(), seconds = [];
  target.click();
  for (const selector of selectors) {
    do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
    seconds.push((performance.now() - start) / 1000);
  }
  return seconds;
}"""


def click(target: Locator, *awaited: str) -> list[float]:
    seconds: list[float] = target.evaluate(TIMER, list(awaited))
    return seconds


def open_page(page: Page) -> list[float]:
    """From the Guide: seconds to the figures with their intervals, and to the chart."""
    page.get_by_role("link", name="Guide").first.click()
    page.locator(FIGURES).first.wait_for(state="detached")
    page.wait_for_timeout(1500)
    return click(page.get_by_role("link", name="Agreement").first, FIGURES, CHART)


def worded(runs: list[list[float]], target: float) -> str:
    figures, chart = (median(each) for each in zip(*runs, strict=True))
    return f"figures in {figures:.2f} s, chart in {chart:.2f} s (target {target:g} s)"


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(clinic: Clinic, browser: Browser, cases: int) -> Iterator[str]:
    study = clinic.study(fields=("confidence", "nice", "sano"), experts=None)
    case_ids = add_cases(clinic, study, cases, pictures=4)
    team = [(clinic.user(f"{level} {n}", study, level), level) for level in Level for n in (1, 2)]
    late = clinic.user("late", study, role=Role.REVIEWER)
    add_reads(clinic, study, case_ids, team)
    clinic.user("reviewer", role=Role.REVIEWER)
    clinic.answer(late, clinic.lease(late, study).assignments[0], findings={"confidence": "high"})

    def after_a_read(page: Page) -> list[float]:
        turn = clinic.lease(late, study).assignments[0]
        clinic.answer(late, turn, findings={"confidence": "high"})
        return open_page(page)

    with Server(clinic.home.settings) as server:
        page = visit(browser, server, "reviewer", "/guide")
        yield f"first visit, to a new server from a new browser: {worded([open_page(page)], 2)}"
        yield f"after a new read: {worded([after_a_read(page) for _ in range(RUNS)], 2)}"
        yield f"nothing changed: {worded([open_page(page) for _ in range(RUNS)], 0.5)}"
        for name in list(SECTIONS)[1:-1]:
            click(page.get_by_role("radio", name="Methods"), "a[href*='grras.csv']")
            page.locator(".js-plotly-plot").first.wait_for(state="detached")
            [seconds] = click(page.get_by_role("radio", name=name), ".bars .point")
            yield f"the section {name}, first opened: {seconds:.2f} s (target 2 s)"
        page.context.close()
        page = visit(browser, server, "late", "/guide")
        open_page(page)
        runs = [after_a_read(page) for _ in range(RUNS)]
        yield f"after a new read, for a reviewer with most cases masked: {worded(runs, 2)}"
        page.context.close()
        client, address = server.client("reviewer"), f"/api/studies/{study.code}/agreement"
        seconds = timed(lambda: client.get(f"{address}/tables.zip").raise_for_status())
        yield f"the report and every table: {seconds:.2f} s"
    command = clinic.home.settings, "agreement", "--study", study.name, "--json"
    yield f"the command: {timed(lambda: json.loads(polypdesk(*command).stdout)):.2f} s"
    if clinic.home.db.sqlite:
        yield against_peers(clinic.do(analyse, OPERATOR, study, Selection()).answers())


def against_peers(reads: Reads) -> str:
    """From reads in memory to kappa and alpha with intervals that resample groups."""
    if not (find_spec("statsmodels") and find_spec("krippendorff")):
        return "the peers are not installed"
    import krippendorff
    from statsmodels.stats.inter_rater import fleiss_kappa

    # statsmodels needs the same number of reads on every case.
    reads = reads.where(np.bincount(reads.reader)[reads.reader] == len(reads.group))
    votes, random, groups = reads.votes(), np.random.default_rng(0), reads.group.max() + 1

    def theirs(table: np.ndarray) -> tuple[float, float]:
        alpha = krippendorff.alpha(value_counts=table, level_of_measurement="nominal")
        return fleiss_kappa(table), alpha

    def resample() -> None:
        times = np.bincount(random.integers(groups, size=groups), minlength=groups)
        theirs(np.repeat(votes, times[reads.group], axis=0))

    def ours() -> tuple[float | None, float | None]:
        given = reads.case, reads.reader, reads.category
        found = agreement(Reads.of(*given, categories=reads.categories, group=reads.group))
        return found.fleiss_kappa.value, found.krippendorff_alpha.value

    np.testing.assert_allclose(np.array(ours(), float), theirs(votes))
    one = median(timed(resample) for _ in range(TIMED_RESAMPLES))
    own = median(timed(ours) for _ in range(RUNS))
    return (
        f"kappa and alpha with intervals, in memory: {own:.3f} s; statsmodels and krippendorff, "
        f"{RESAMPLES:,} resamples at the median of {TIMED_RESAMPLES}: {one * RESAMPLES:.0f} s, or "
        f"{one * RESAMPLES / own:.0f} times as long (target 2)"
    )


def main(cases: int = 100_000) -> None:
    with chromium() as browser:
        for database in DATABASES:
            with empty_clinic(database) as clinic:
                for line in measure(clinic, browser, cases):
                    print(f"{database}, {cases:,} cases, {line}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
