"""The Practice page: teaching cases with their answers, progress, and choosing the cases."""

import streamlit as st

from polypdesk.core.practice.attempts import offer
from polypdesk.pages.widgets.viewer import viewer
from polypdesk.pages.widgets.visit import Visit

PRACTISE, PROGRESS, CASES = "Practise", "Progress", "Teaching cases"

# The switch lies over the end of the viewer's top line, and in the same place on the other views.
STYLE = """<style>
[data-testid="stLayoutWrapper"]:has(> .st-key-views) { position: absolute; top: 3.75rem;
  right: 12px; width: auto; z-index: 10; }
.st-key-views button { min-height: 28px; height: 28px; }
</style>"""


def render(visit: Visit) -> None:
    views = [PRACTISE, PROGRESS] + [CASES] * visit.is_admin
    if "practice view" not in st.session_state:
        supply = visit.read(offer, visit.study)
        empty = CASES in views and not supply.cases + supply.held_back
        st.session_state["practice view"] = CASES if empty else PRACTISE
    st.html(STYLE)
    with st.container(key="views", width="content"):
        view = st.segmented_control(
            "View", views, key="practice view", required=True, label_visibility="collapsed"
        )
    if view == PRACTISE:
        viewer(visit, "practice", fields=visit.protocol.fields)
        return
    # Plotly is slow to import, and practising needs none.
    if view == PROGRESS:
        from polypdesk.pages.widgets.learning import learning

        learning(visit)
    else:
        from polypdesk.pages.widgets.teaching import teaching_cases

        teaching_cases(visit)
