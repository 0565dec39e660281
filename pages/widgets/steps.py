"""What to do next, on the Home page and wherever a piece of work ends."""

import streamlit as st

from polypdesk.core.next_steps import next_steps
from polypdesk.core.progress import StudyProgress, study_progress
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

WIDTH = 760


def steps(visit: Visit, progress: StudyProgress | None = None, *, here: str | None = None) -> None:
    """Leaves out the steps that are done on the page `here`."""
    found = visit.read(next_steps, visit.study, progress or visit.read(study_progress, visit.study))
    st.header("What to do next", anchor=False)
    with st.container(gap="xsmall", width=WIDTH):
        for place, step in enumerate(step for step in found if step.page != here):
            with st.container(
                border=True, horizontal=True, wrap=False, vertical_alignment="center"
            ):
                st.container().write(plain(step.text))
                if step.page:
                    visit.button_to(step.page, step.action, primary=place == 0, **step.query)
