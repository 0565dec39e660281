"""The Export page."""

import streamlit as st

from polypdesk.core.names import counted
from polypdesk.core.progress import study_progress
from polypdesk.pages.widgets.visit import Visit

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
    address = f"/api/studies/{visit.study.code}/tables.zip{'?identified=true' * identified}"
    st.link_button("Download tables", address, type="primary")
