"""The Review page."""

import streamlit as st

from polypdesk.core.models.registry import NOT_A_DEVICE
from polypdesk.core.review.verdicts import MAX_REASON
from polypdesk.pages.widgets.viewer import viewer
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    case, queue = st.query_params.get("case"), st.query_params.get("queue")
    viewer(visit, "queues", case=case, queue=queue, maxReason=MAX_REASON, notice=NOT_A_DEVICE)
