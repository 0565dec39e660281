"""The Home page: the next thing for this person to do, and how far the study has come."""

import streamlit as st

from polypdesk.core.models.advice import advice
from polypdesk.core.next_steps import Step, next_steps
from polypdesk.core.progress import readers, study_progress
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.db.terms import Source
from polypdesk.pages.widgets.new_study import new_study
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

SOURCES = {
    Source.HISTOLOGY: "By histology",
    Source.DECISION: "By a reviewer",
    Source.CONSENSUS: "By the experts",
}


def render(visit: Visit) -> None:
    if visit.chosen is None:
        st.title("Welcome to Polypdesk", anchor=False)
        if "study" in visit.pages:
            st.write("A study holds your frames, its readers and their labels. Create the first.")
            new_study(visit)
        else:
            st.info("You are not a reader in any study yet. Ask an admin to enrol you.")
            visit.button_to("guide", "Read the guide to the schemes meanwhile")
        return
    visit.heading(plain(visit.study.name))
    todo, state = st.columns([1, 1], gap="large")
    progress = visit.read(study_progress, visit.study)
    with todo:
        st.subheader("Your next step", anchor=False)
        for place, step in enumerate(visit.read(next_steps, visit.study, progress)):
            _step(visit, step, first=place == 0)
    with state:
        st.subheader("The study", anchor=False)
        with visit.home.db.read() as session:
            st.caption(protocol_of(session, visit.study).describe())
        text = f"{progress.labelled:,} of {progress.cases:,} cases have a label"
        st.progress(progress.labelled / (progress.cases or 1), text)
        for level, (made, wanted) in progress.reads.items():
            st.progress(made / (wanted or 1), f"{made:,} of {wanted:,} {level} reads")
        for column, (source, name) in zip(st.columns(3), SOURCES.items(), strict=True):
            column.metric(name, f"{progress.by_source.get(source, 0):,}")
        if about_model := visit.read(advice, visit.study):
            with st.container(border=True, horizontal=True, vertical_alignment="center"):
                st.markdown(about_model, width="stretch")
                visit.button_to("models", "See the models")
        if "library" in visit.pages and (team := visit.read(readers, visit.study)):
            rows = [{"Reader": r.user.name, "Level": r.level, "Reads": r.answered} for r in team]
            st.dataframe(rows, hide_index=True)


def _step(visit: Visit, step: Step, *, first: bool) -> None:
    with st.container(border=True):
        st.write(plain(step.text))
        if step.page:
            visit.button_to(step.page, step.action, primary=first)
