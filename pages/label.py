"""The Label page."""

import streamlit as st

from polypdesk.core.models.registry import NOT_A_DEVICE
from polypdesk.core.studies import enrolment_of
from polypdesk.core.suggestions.showing import RECAP, SPARED
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.viewer import viewer
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    if visit.read(enrolment_of, visit.study):
        viewer(visit, "label", recap={"every": RECAP, "spared": SPARED}, notice=NOT_A_DEVICE)
        return
    visit.heading("Label")
    st.info(f"You are not a reader in {plain(visit.study.name)}. An admin can enrol you.")
    if "study" in visit.pages:
        visit.button_to("study", "Enrol readers", primary=True)
