"""The Export page."""

import streamlit as st

from polypdesk.core.errors import NotFound
from polypdesk.core.exports import stored
from polypdesk.core.jobs import ledger
from polypdesk.core.names import counted
from polypdesk.core.progress import study_progress
from polypdesk.db.tables import Job
from polypdesk.db.terms import JobState
from polypdesk.pages.widgets.outcome import show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done

CONTENTS = """
| File | One row for each |
|---|---|
| cases.csv | case, with its curated label and where that label comes from |
| reads.csv | answer that stands, with its findings, boxes and time |
| history.csv | answer, change, skip and undo ever stored |
| frames.csv | frame, with its light and size |
"""


def render(visit: Visit) -> None:
    visit.heading("Export")
    job = visit.read(stored.latest, visit.study)
    left, right = st.columns([3, 2], gap="large")
    with left:
        _order(visit, busy=bool(job and job.state in ledger.OPEN))
    with right:
        if job and job.state == JobState.DONE:
            _ready(visit, job)
        elif job:
            show_job(visit, job)


def _order(visit: Visit, *, busy: bool) -> None:
    progress = visit.read(study_progress, visit.study)
    st.write(f"{counted(progress.cases, 'case')}, {progress.labelled:,} with a label.")
    st.markdown(CONTENTS)
    identified = st.toggle("Identified, for use inside the hospital")
    if identified:
        st.warning(
            "This export names patients, files and readers, and holds dates, notes and pathology "
            "text. It is recorded in the audit trail."
        )
    else:
        st.caption(
            "Cases, patients and readers get pseudonyms that stay the same from one export to the "
            "next. Dates, notes and pathology text are left out."
        )
    if st.button("Export the tables", type="primary", disabled=busy):
        visit.write(stored.ask, visit.study, identified=identified)
        st.rerun()


def _ready(visit: Visit, job: Job) -> None:
    try:
        visit.read(stored.download, visit.home, job.code)
    except NotFound:
        return
    report = ledger.report_of(job)
    with st.container(border=True):
        form = "Identified" if stored.is_identified(job) else "Under pseudonyms"
        st.subheader("The latest export", anchor=False)
        st.write(f"{form}, as the study stood on {job.started_at:%Y-%m-%d at %H:%M} UTC.")
        st.caption(plain(" · ".join(report.notes if report else [])))
        with st.container(horizontal=True):
            st.link_button("Download", f"/api/exports/{job.code}", type="primary")
            if st.button("Delete it from the server"):
                visit.write(stored.discard, visit.study, visit.home)
                done("The export is deleted.")
