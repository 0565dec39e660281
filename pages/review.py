"""The Review page."""

import streamlit as st

from polypdesk.core.review.verdicts import MAX_REASON
from polypdesk.pages.widgets.viewer import viewer
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    viewer(visit, "review", case=st.query_params.get("case"), maxReason=MAX_REASON)
