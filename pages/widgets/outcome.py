"""Showing a job while it runs, and what an import did."""

from collections.abc import Callable

import streamlit as st

from polypdesk.core.intake.pathology import without_questions
from polypdesk.core.jobs import ledger
from polypdesk.core.names import counted, duration
from polypdesk.core.report import Report
from polypdesk.db.tables import Job
from polypdesk.db.terms import JobState
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, refusals

REFRESH_SECONDS = 0.5
MOST_REFUSALS_SHOWN = 5000
VERBS = {
    ledger.Kind.SCAN: "searched",
    ledger.Kind.TRAINING: "trained",
    ledger.Kind.PLAYBACK: "prepared",
}


def show_report(report: Report, noun: str, *, verb: str = "added") -> None:
    parts = [f"**{counted(report.added, noun)} {verb}**"]
    parts += [counted(report.new_cases, "new case")] * bool(report.new_cases)
    parts += [f"{report.duplicates:,} already there"] * bool(report.duplicates)
    parts += [f"**{len(report.refused):,} not taken**"] * bool(report.refused)
    (st.warning if report.refused else st.success)(", ".join(parts) + ".")
    for note in report.notes:
        st.caption(plain(note))
    if report.refused:
        shown = report.refused[:MOST_REFUSALS_SHOWN]
        st.dataframe([{"File": each.file, "Why": each.reason} for each in shown], hide_index=True)
        if more := len(report.refused) - len(shown):
            st.caption(f"And {more:,} more.")


def outcome_of(job: Job) -> Report | None:
    report = ledger.report_of(job)
    return report and without_questions(report)


def show_job(visit: Visit, job: Job, *, log: bool = False) -> None:
    """An open job follows itself, and draws the page anew when it starts or ends."""
    if job.state in ledger.OPEN:
        st.fragment(_follow, run_every=REFRESH_SECONDS)(visit, job.code, job.state, log)
        return
    if report := outcome_of(job):
        kind = ledger.Kind(job.kind)
        if kind == ledger.Kind.EXPORT:
            st.success("The export is ready. Download it on the Export page.")
        else:
            show_report(report, kind.noun, verb=VERBS.get(kind, "added"))
    else:
        if job.outcome:
            st.error(plain(job.outcome["cause"]))
        else:
            st.info("Cancelled. It changed nothing.")
        _act(visit, job, "Try again", ledger.retry)
    _log(job, log)


def _follow(visit: Visit, code: str, state: JobState, log: bool) -> None:
    job = visit.read(ledger.get_job, code)
    if job.state != state:
        st.rerun()
    text = "Waiting for its turn" if job.state == JobState.QUEUED else f"{job.progress:.0%} done"
    if (left := ledger.seconds_left(job) or 0) >= 1:
        text += f", about {duration(left)} left"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.progress(job.progress, f"{text}. You can close this tab.")
        _act(visit, job, "Cancel", ledger.cancel)
    if not visit.read(ledger.worker_is_alive, job):
        st.warning(
            "No worker for this job is running yet. If this lasts, look at the server's log."
        )
    _log(job, log)


def _log(job: Job, wanted: bool) -> None:
    if wanted and job.log:
        st.code("\n".join(job.log), language=None)


def _act(visit: Visit, job: Job, label: str, rule: Callable[..., None]) -> None:
    if st.button(label, key=f"{label} {job.code}"):
        with refusals():
            visit.write(rule, job)
            st.rerun()
