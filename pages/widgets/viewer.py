"""The viewer: frames, findings and answer keys, for every page that asks for an answer."""

from typing import Any

import streamlit as st

from polypdesk.core.reading.reads import MAX_NOTE
from polypdesk.core.reading.schemes import NOT_ASSESSABLE, SCHEMES
from polypdesk.db.terms import Answer
from polypdesk.pages.widgets import schematics
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.theme import COLOURS
from polypdesk.pages.widgets.visit import Visit

# The viewer fills the window. It says for itself whether reads are saved, and Streamlit's
# connection dialog would cover a frame that can still be read.
FULL_WINDOW = """<style>
div[data-testid="stMainBlockContainer"] { padding: 3.75rem 0 0; max-width: none; }
[data-testid="stVerticalBlock"] { gap: 0; }
[data-testid="stDialog"] { display: none; }
</style>"""


def viewer(visit: Visit, module: str, **data: Any) -> None:
    st.html(FULL_WINDOW)
    schemes = {key: scheme.model_dump(exclude={"type"}) for key, scheme in SCHEMES.items()}
    for scheme in schemes.values():
        for feature in scheme["feature"]:
            for option in feature["option"]:
                option["drawing"] = schematics.address(feature["key"], option["value"])
    shared = {
        "user": visit.user.code,
        "study": visit.study.code,
        "schemes": schemes,
        "answers": [{"value": answer, "colour": COLOURS[answer]} for answer in Answer],
        "notAssessable": NOT_ASSESSABLE,
        "maxNote": MAX_NOTE,
    }
    mount(module, shared | data, key=f"{module} {visit.study.code}", focus=True)
