"""A page of case thumbnails, and the notice about cases that are masked."""

from typing import Any

import streamlit as st

from polypdesk.core.library import browsing
from polypdesk.core.names import counted
from polypdesk.core.reading import blinding
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.theme import COLOURS
from polypdesk.pages.widgets.visit import Visit, done


def grid(visit: Visit, wanted: browsing.Filter, *, key: str, picking: bool = False) -> int:
    """Returns how many cases fit. Picked cases' codes are kept under '`key` picked'."""
    pager = f"{key} page {visit.study.code} {hash(wanted)}"
    page = st.session_state.get(pager, 1)
    tiles = visit.write(browsing.tiles, visit.read(browsing.find, visit.study, wanted, page))

    def heard(message: dict[str, Any]) -> None:
        st.session_state[f"{key} picked"] = message.get("picked", [])
        st.session_state[f"{key} opened"] = message.get("open")

    data = {"tiles": tiles, "colours": COLOURS, "picking": picking}
    mount(
        "grid",
        data | {"picked": st.session_state.get(f"{key} picked", [])},
        key=key,
        on_message=heard,
    )
    if opened := st.session_state.pop(f"{key} opened", None):
        visit.go("case", case=opened)
    # Counted after the thumbnails are on their way, since in a large study it takes longer.
    total = visit.read(browsing.count, visit.study, wanted)
    with st.container(horizontal=True, vertical_alignment="center"):
        if total > browsing.PAGE or page > 1:
            pages = max(page, -(-total // browsing.PAGE))
            st.pagination(pages, key=pager, persist_state="session")
        st.caption(counted(total, "case"))
    return total


def mask_notice(visit: Visit) -> int:
    masked = visit.read(blinding.count_masked, visit.study)
    if masked:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(f"{counted(masked, 'case')} that you have yet to read: masked, and left out.")
            with st.popover("Lift the mask"):
                st.write(
                    f"This makes {counted(masked, 'read')} of yours aided, for good. Aided reads "
                    "are left out of agreement and accuracy."
                )
                if st.button(f"Lift it, and make {counted(masked, 'read')} aided"):
                    visit.write(blinding.lift_mask, visit.study)
                    done("The mask is lifted.")
    return masked
