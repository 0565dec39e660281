"""The Import reads page."""

from dataclasses import replace

import streamlit as st

from polypdesk.core.intake import orders, tables
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.tables.choices import TableChoices
from polypdesk.core.tables.read_row import SKIPPED
from polypdesk.core.tables.reads import ReadRow, WhoseFile
from polypdesk.core.tables.sheet import Parsed
from polypdesk.db.terms import Answer, JobState, Level
from polypdesk.pages.widgets.importing import Draft, confirm_columns
from polypdesk.pages.widgets.steps import steps
from polypdesk.pages.widgets.table_import import preview_and_start
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

FIELDS = ("case", "file", "reader", "level", "label", "confidence", "note")
MOST_ASKED = 60


def render(visit: Visit) -> None:
    visit.heading("Import reads")
    draft = Draft(visit, Kind.READS)
    if job := draft.started("Import more reads"):
        if job.state == JobState.DONE:
            steps(visit)
        return
    upload = draft.uploader(
        "Drop a table here, with a row for each read or a column for each reader,\n"
        "or an export from Label Studio (JSON, CSV) or CVAT (XML, zip)."
    )
    if not upload:
        return
    name, path = orders.table(visit.home, visit.user, upload)
    st.header(plain(name), anchor=False)
    whose = f"whose {upload}"
    options = tables.TableOptions(reader=st.session_state.get(whose, "").strip() or None)

    def parse(options: tables.TableOptions) -> Parsed[ReadRow]:
        parsed: Parsed[ReadRow] = draft.remembered(tables.parse, Kind.READS, path, options)
        return parsed

    def with_columns(choices: TableChoices) -> Parsed[ReadRow]:
        try:
            return parse(replace(options, choices=choices))
        except WhoseFile:
            draft.state[whose] = True
            raise

    choices, parsed = confirm_columns(upload, FIELDS, with_columns)
    if draft.state.get(whose):
        st.text_input("Whose reads are these?", key=whose, width=320)
    if parsed:
        options = replace(options, choices=choices, meanings=_meanings(upload, parsed))
        parsed = parse(options)
        preview_and_start(draft, upload, name, parsed, _readers(upload, parsed.rows, options))


def _meanings(upload: str, parsed: Parsed[ReadRow]) -> dict[str, str]:
    if not parsed.unknown_labels:
        return {}
    st.write("These labels name none of our answers. Say what they mean, if they are diagnoses.")
    grid = st.grid(min_column_width=200)
    chosen = {
        word: grid.selectbox(
            f"“{plain(word[:80])}” means",
            [*map(str, Answer), SKIPPED],
            index=None,
            key=f"means {upload} {word}",
        )
        for word in parsed.unknown_labels[:MOST_ASKED]
    }
    return {word: meaning for word, meaning in chosen.items() if meaning}


def _readers(upload: str, rows: list[ReadRow], options: tables.TableOptions) -> tables.TableOptions:
    unlevelled = sorted({row.reader for row in rows if row.level is None})[:MOST_ASKED]
    if not unlevelled:
        return options
    st.write("Who are these readers? Only experts' reads decide a label.")
    grid, names, levels = st.grid(min_column_width=260), {}, {}
    for reader in unlevelled:
        with grid.container(border=True):
            st.text(reader)
            name = st.text_input(
                "Name here",
                placeholder="Their name here, if it is another",
                label_visibility="collapsed",
                key=f"name {upload} {reader}",
            )
            level = st.segmented_control(
                "Level",
                list(Level),
                format_func=str.title,
                label_visibility="collapsed",
                key=f"level {upload} {reader}",
            )
        if name.strip():
            names[reader] = name.strip()
        if level:
            levels[reader] = level
    return replace(options, names=names, levels=levels)
