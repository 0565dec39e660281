"""The Import reads page."""

from dataclasses import replace

import streamlit as st

from polypdesk.core.intake import orders, tables
from polypdesk.core.jobs.ledger import Kind
from polypdesk.core.tables.reads import ReadRow
from polypdesk.db.terms import Level
from polypdesk.pages.widgets.importing import Draft, confirm_columns
from polypdesk.pages.widgets.table_import import preview_and_start
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

FIELDS = ("case", "file", "reader", "level", "label", "confidence", "note")
MOST_READERS_ASKED = 60


def render(visit: Visit) -> None:
    visit.heading("Import reads")
    draft = Draft(visit, Kind.READS)
    if draft.started():
        draft.start_over("Import more reads")
        return
    upload = draft.uploader(
        "Drop a table here, with a row for each read or a column for each reader, "
        "or an export from Label Studio (JSON, CSV) or CVAT (XML, zip)."
    )
    if not upload:
        return
    name, path = orders.table(visit.home, visit.user, upload)
    st.subheader(plain(name), anchor=False)
    reader = st.text_input("Whose reads, if the file does not say", width=320).strip() or None
    options = tables.TableOptions(reader=reader)
    choices, parsed = confirm_columns(
        upload,
        FIELDS,
        lambda choices: draft.remembered(
            tables.parse, Kind.READS, path, replace(options, choices=choices)
        ),
    )
    if parsed:
        options = replace(options, choices=choices, levels=_levels(parsed.rows))
        preview_and_start(draft, upload, name, path, options)


def _levels(rows: list[ReadRow]) -> dict[str, Level]:
    names = sorted({row.reader for row in rows if row.level is None})[:MOST_READERS_ASKED]
    if names:
        st.write("The file gives no level for these readers. Only experts' reads decide a label.")
    grid = st.grid(min_column_width=200)
    chosen = {
        name: grid.segmented_control(plain(name), list(Level), format_func=str.title)
        for name in names
    }
    return {name: level for name, level in chosen.items() if level}
