"""The last step of importing a table: what it will change, and the button that does it."""

from typing import Any

import streamlit as st

from polypdesk.core.intake import tables
from polypdesk.core.intake.orders import Order
from polypdesk.core.intake.preview import LabelEffect
from polypdesk.core.names import counted
from polypdesk.core.tables.sheet import Parsed
from polypdesk.pages.widgets.importing import Draft
from polypdesk.pages.widgets.outcome import show_report


def preview_and_start(
    draft: Draft, upload: str, name: str, parsed: Parsed[Any], options: tables.TableOptions
) -> None:
    visit = draft.visit

    def look(_upload: str, options: tables.TableOptions) -> tables.Preview:
        study, kind = visit.study, draft.kind
        return tables.preview(visit.home, visit.user, study, kind, parsed, name, options)

    preview = draft.remembered(look, upload, options)
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Import", type="primary"):
            draft.start(Order(upload=upload, table=options))
        draft.start_over("Start over")
        st.write(_effect(preview.labels))
    show_report(preview.report, draft.kind.noun, verb="will be added")


def _effect(labels: LabelEffect) -> str:
    counts = {"gain a label": labels.gained, "get another label": labels.changed}
    counts["lose the label"] = labels.lost
    parts = [f"{counted(count, 'case')} will {what}" for what, count in counts.items() if count]
    return f"{'; '.join(parts)}." if parts else "No label will change."
