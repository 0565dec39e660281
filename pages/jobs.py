"""The Jobs page."""

import streamlit as st

from polypdesk.core.jobs import ledger
from polypdesk.pages.widgets.outcome import show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    st.title("Jobs", anchor=False)
    jobs = visit.read(ledger.recent)
    if not jobs:
        st.info("Imports appear here while they run, and afterwards with their outcome.")
    names: dict[int | None, str] = {study.id: study.name for study in visit.studies}
    for place, job in enumerate(jobs):
        title = f"**{job.kind}** · {plain(names.get(job.study_id, ''))} · {job.state}"
        with st.expander(title, expanded=place == 0 or job.state in ledger.OPEN):
            show_job(visit, job)
            st.code("\n".join(job.log) or "Queued", language=None)
