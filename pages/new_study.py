"""The New study page."""

import streamlit as st

from polypdesk.core.reading.protocol import Preset
from polypdesk.core.studies import create_study
from polypdesk.pages.widgets.visit import Visit, choose_study, refusals

PRESETS = {
    Preset.JUST_ME: ("Just me", "You label every case yourself, and your answer is the label."),
    Preset.TEAM: ("Team", "Two experts and two novices read each case, blind to each other."),
    Preset.READER_STUDY: (
        "Reader study",
        "Everyone reads everything, without hints, and one case in ten comes back unannounced.",
    ),
}


def render(visit: Visit, title: str = "New study") -> None:
    visit.heading(title)
    st.write("A study holds frames, their readers and their labels. Its terms can change later.")
    with st.form("new study", width=640):
        name = st.text_input("Study name", placeholder="Polyps of this year")
        preset = st.radio(
            "Who reads?",
            list(PRESETS),
            index=list(PRESETS).index(Preset.TEAM),
            format_func=lambda preset: PRESETS[preset][0],
            captions=[caption for _, caption in PRESETS.values()],
        )
        if st.form_submit_button("Create study", type="primary"):
            with refusals():
                choose_study(visit.write(create_study, name, preset).code)
                visit.go("import")
