"""The Jobs page."""

import streamlit as st

from polypdesk.core.jobs import ledger
from polypdesk.db.terms import JobState
from polypdesk.pages.widgets.outcome import outcome_of, show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

STATES = {
    JobState.QUEUED: ":gray-badge[Waiting]",
    JobState.RUNNING: ":blue-badge[Running]",
    JobState.DONE: ":green-badge[Done]",
    JobState.FAILED: ":red-badge[Failed]",
    JobState.CANCELLED: ":gray-badge[Cancelled]",
}


def render(visit: Visit) -> None:
    visit.heading("Jobs")
    jobs = visit.read(ledger.recent)
    if not jobs:
        st.info("Imports, exports and trainings appear here, with their progress and outcome.")
    names: dict[int | None, str] = {study.id: plain(study.name) for study in visit.studies}
    for place, job in enumerate(jobs):
        state = STATES[job.state]
        if (report := outcome_of(job)) and report.refused:
            state = f":orange-badge[Done, {len(report.refused):,} not taken]"
        when = f"{job.created_at:%Y-%m-%d %H:%M} UTC"
        title = " · ".join(filter(None, [f"**{job.kind}**", names.get(job.study_id), when]))
        with st.expander(f"{state} {title}", expanded=place == 0 or job.state in ledger.OPEN):
            show_job(visit, job, log=True)
