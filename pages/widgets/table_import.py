"""The last step of importing a table: what it will change, and the button that does it."""

from pathlib import Path

import streamlit as st

from polypdesk.core.intake import tables
from polypdesk.core.intake.orders import Order
from polypdesk.core.names import counted
from polypdesk.pages.widgets.importing import Draft
from polypdesk.pages.widgets.outcome import show_report


def preview_and_start(
    draft: Draft, upload: str, name: str, path: Path, options: tables.TableOptions
) -> None:
    visit = draft.visit

    def rehearse(path: Path, options: tables.TableOptions) -> tables.Preview:
        return tables.rehearse(visit.home, visit.user, visit.study, draft.kind, path, name, options)

    st.subheader("What will change", anchor=False)
    preview = draft.remembered(rehearse, path, options)
    show_report(preview.report, "row", verb="will be added")
    st.write(
        f"{counted(preview.labels_gained, 'case')} will gain a label, and "
        f"{counted(preview.labels_changed, 'label')} will change."
    )
    if st.button("Import", type="primary"):
        draft.start(Order(upload=upload, table=options))
