"""The Classify page."""

import streamlit as st

from polypdesk.core.errors import Refused
from polypdesk.core.models.registry import NOT_A_DEVICE
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.suggestions import classifying
from polypdesk.db.terms import Answer
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.theme import COLOURS, plain
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    visit.heading("Classify")
    try:
        visit.read(classifying.classifying_model, visit.study)
    except Refused as closed:
        st.info(plain(closed))
        return
    data = {
        "study": visit.study.code,
        "classes": [{"value": each, "colour": COLOURS[Answer(each)]} for each in CLASSES],
        "mayKeep": visit.is_admin,
        "maxBytes": classifying.MAX_BYTES,
        "notice": NOT_A_DEVICE,
    }
    mount("classify", data, key=f"classify {visit.study.code}")
