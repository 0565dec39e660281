"""The Label page."""

import streamlit as st

from polypdesk.core.models.registry import NOT_A_DEVICE
from polypdesk.core.studies import enrol, enrolment_of
from polypdesk.core.suggestions.showing import RECAP, SPARED
from polypdesk.db.terms import Level
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.viewer import viewer
from polypdesk.pages.widgets.visit import Visit

LEVELS = {Level.EXPERT: "Read as an expert", Level.NOVICE: "Read as a novice"}


def render(visit: Visit) -> None:
    if visit.read(enrolment_of, visit.study):
        viewer(visit, "label", recap={"every": RECAP, "spared": SPARED}, notice=NOT_A_DEVICE)
        return
    visit.heading("Label")
    outside = f"You are not a reader in {plain(visit.study.name)}."
    if not visit.is_admin:
        st.info(f"{outside} An admin can enrol you.")
        return
    st.info(f"{outside} Once you are, every page masks the cases that you have yet to read.")
    with st.container(horizontal=True):
        for level, label in LEVELS.items():
            if st.button(label, type="primary" if level is Level.EXPERT else "secondary"):
                visit.write(enrol, visit.study, visit.user, level)
                st.rerun()
