"""The Pathology page: importing a sheet, and settling what could not be matched or understood."""

import streamlit as st

from polypdesk.core.curation import histology
from polypdesk.core.intake import orders, pathology, tables
from polypdesk.core.intake.specimens import Lesion
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.names import counted
from polypdesk.core.tables.choices import TableChoices
from polypdesk.core.tables.histology import FIELDS, HistologyRow
from polypdesk.core.tables.sheet import Parsed
from polypdesk.db.tables import PathologyLine
from polypdesk.db.terms import Answer, JobState
from polypdesk.pages.widgets.grid import mask_notice
from polypdesk.pages.widgets.importing import Draft, confirm_columns
from polypdesk.pages.widgets.steps import steps
from polypdesk.pages.widgets.table_import import preview_and_start
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

AT_A_TIME = 8
MEANINGS: dict[str, Answer | None] = {
    **{str(answer): answer for answer in Answer if answer != Answer.CANNOT_ASSESS},
    "no usable histology": None,
}


def render(visit: Visit) -> None:
    visit.heading("Pathology")
    draft = Draft(visit, Kind.HISTOLOGY)
    job = draft.started("Import another sheet")
    wordings = visit.read(histology.unknown_wordings, visit.study)
    waiting = visit.read(pathology.count_waiting, visit.study)
    if not job:
        with refusals():
            _sheet(visit, draft, small=bool(wordings or waiting))
    if wordings:
        st.header(f"Wording to explain ({len(wordings):,})", anchor=False)
        st.caption("These cases have no histology until you say, once, what the words mean.")
        for text, cases in wordings[:AT_A_TIME]:
            _wording(visit, text, cases)
    if waiting:
        st.header(f"Rows to match ({waiting:,})", anchor=False)
        st.caption("A row with a jar or a case name also matches by itself once its case is there.")
        mask_notice(visit)
        lines = visit.read(pathology.waiting_lines, visit.study)
        pages = -(-len(lines) // AT_A_TIME)
        page = st.pagination(pages) if pages > 1 else 1
        for line in lines[(page - 1) * AT_A_TIME : page * AT_A_TIME]:
            with st.container(border=True), refusals():
                _line(visit, line)
    if job and job.state == JobState.DONE and not wordings and not waiting:
        steps(visit, here="pathology")
    _explained(visit)


def _sheet(visit: Visit, draft: Draft, *, small: bool) -> None:
    upload = draft.uploader(
        "Drop the pathology sheet here, as CSV or Excel. You can drop it again as it grows.\n"
        "Each row names a case, or a patient with date and jar.",
        small=small,
    )
    if not upload:
        return
    name, path = orders.table(visit.home, visit.user, upload)
    st.header(plain(name), anchor=False)

    def parse(choices: TableChoices) -> Parsed[HistologyRow]:
        options = tables.TableOptions(choices)
        parsed: Parsed[HistologyRow] = draft.remembered(tables.parse, Kind.HISTOLOGY, path, options)
        return parsed

    choices, parsed = confirm_columns(upload, FIELDS, parse)
    if parsed:
        preview_and_start(draft, upload, name, parsed, tables.TableOptions(choices))


def _wording(visit: Visit, text: str, cases: int, *, means: int | None = None) -> None:
    """`means` is the place in MEANINGS of what it was said to mean."""
    with st.form(f"wording {means} {text}"), refusals():
        words, choice, save = st.columns([2.4, 2.6, 1], vertical_alignment="bottom")
        words.text(f"“{text}” ({counted(cases, 'case')})")
        meaning = choice.selectbox("It means", MEANINGS, index=means, placeholder="Choose")
        label = "Remember this" if means is None else "Change it"
        if save.form_submit_button(label, width="stretch"):
            if not meaning:
                st.warning("Choose what it means first.")
                return
            changed = visit.write(histology.explain, text, MEANINGS[meaning])
            done(f"That wording now means {meaning}: {counted(changed, 'case')} changed.")


def _explained(visit: Visit) -> None:
    explained = visit.read(histology.explained_wordings, visit.study)
    if not explained:
        return
    with st.expander("Wording that you have explained"):
        st.caption(
            "A change gives each case with that wording a new histology record, in every study. "
            "Earlier models and exports keep the old labels."
        )
        pages = -(-len(explained) // AT_A_TIME)
        page = st.pagination(pages, key="explained page") if pages > 1 else 1
        for text, answer, cases in explained[(page - 1) * AT_A_TIME : page * AT_A_TIME]:
            _wording(visit, text, cases, means=list(MEANINGS.values()).index(answer))


def _describe(*parts: tuple[str, object]) -> str:
    return " · ".join(f"{name} {value}".strip() for name, value in parts if value)


def _line(visit: Visit, line: PathologyLine) -> None:
    row, pick = st.columns([2, 3])
    known = ("case", line.case_name), ("patient", line.patient), ("", line.date)
    row.text(f"{line.text}\n{_describe(*known, ('jar', line.specimen), ('', line.site))}")
    row.caption(f"{line.question}.")
    choices = pick.container()
    with pick.container(horizontal=True, vertical_alignment="bottom"):
        search = st.text_input(
            "Find a case",
            placeholder="Find a case: type its name or patient id, and press Enter",
            label_visibility="collapsed",
            key=f"find {line.id}",
        )
        lesions = visit.write(pathology.candidates, line, search)
        chosen = [
            each.id
            for each in lesions
            if choices.checkbox(plain(_lesion(each)), key=f"pick {line.id} {each.id}")
        ]
        if search and not lesions:
            choices.caption("No case fits.")
        if st.button("Match", type="primary", disabled=not chosen, key=f"match {line.id}"):
            visit.write(pathology.settle, line, chosen)
            done(f"Matched to {counted(len(chosen), 'case')}.")
        if st.button("Set aside", help="The row has no case here.", key=f"none {line.id}"):
            visit.write(pathology.settle, line, [])
            done("The row is set aside.")


def _lesion(case: Lesion) -> str:
    where = ("", case.date), ("jar", case.specimen), ("", case.site)
    return _describe(("", case.name), ("patient", case.patient), *where)
