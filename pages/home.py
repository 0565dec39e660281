"""The Home page: the next thing for this person to do, and how far the study has come."""

import streamlit as st

from polypdesk.core.models.advice import advice
from polypdesk.core.progress import StudyProgress, readers, study_progress
from polypdesk.db.terms import Source
from polypdesk.pages import new_study
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.steps import steps
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

WELCOME = "Welcome to Polypdesk"
SOURCES = {
    Source.HISTOLOGY: "by histology",
    Source.DECISION: "by a reviewer",
    Source.CONSENSUS: "by the experts",
}


def render(visit: Visit) -> None:
    if visit.chosen:
        visit.heading(visit.study.name)
        progress = visit.read(study_progress, visit.study)
        todo, state = st.columns(2, gap="large")
        with todo:
            steps(visit, progress)
        with state:
            _state(visit, progress)
    elif visit.is_admin:
        new_study.render(visit, WELCOME)
    else:
        visit.heading(WELCOME)
        st.info("You are not a reader in any study yet. Ask an admin to enrol you.")
        visit.button_to("guide", "Read the guide meanwhile")


def _state(visit: Visit, progress: StudyProgress) -> None:
    st.header("How far the study is", anchor=False)
    st.caption(visit.protocol.describe())
    if not progress.cases:
        return
    counts = {words: progress.by_source.get(source) for source, words in SOURCES.items()}
    sources = ", ".join(f"{count:,} {words}" for words, count in counts.items() if count)
    text = f"**{progress.labelled:,} of {progress.cases:,}** cases have a label"
    st.progress(progress.labelled / progress.cases, text + f": {sources}" * bool(sources))
    for level, (made, wanted) in progress.reads.items():
        st.progress(made / (wanted or 1), f"**{made:,} of {wanted:,}** {level} reads are made")
    if about_model := visit.read(advice, visit.study):
        st.header("The model", anchor=False)
        st.write(plain(about_model))
    if visit.is_reviewer and (team := visit.read(readers, visit.study)):
        st.header("The readers", anchor=False)
        listing([{"Reader": r.user.name, "Level": r.level, "Reads": r.answered} for r in team])
