"""The Audit page."""

from urllib.parse import urlencode

import streamlit as st

from polypdesk.core.accounts.users import all_users
from polypdesk.core.names import counted
from polypdesk.core.operations import trail
from polypdesk.pages.widgets.visit import Visit

COLUMNS = {
    "when": ("Time (UTC)", 150),
    "who": ("Who", 150),
    "what": ("What", 230),
    "details": ("Details", 700),
}
# The table's own download would be an export that the trail does not record.
STYLE = '<style>.st-key-events [data-testid="stElementToolbar"] { display: none; }</style>'


def render(visit: Visit) -> None:
    visit.heading("Audit trail")
    filters = _filters(visit)
    if st.session_state.get("audit filters") != filters:
        st.session_state["audit filters"], st.session_state["audit pages"] = filters, [None]
    starts = st.session_state["audit pages"]
    page = visit.read(trail.page, filters, starts[-1])
    if not page.events:
        st.info("No event matches. Widen the filters.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.button("Newer", disabled=len(starts) == 1, on_click=lambda: starts[1:] and starts.pop())
        st.button("Older", disabled=not page.older, on_click=starts.append, args=[page.older])
        skipped = (len(starts) - 1) * trail.PAGE
        shown = f"{skipped + 1:,} to {skipped + len(page.events):,}"
        st.text(f"{shown} of {counted(page.total, 'event')}", width="stretch")
        query = urlencode(filters.model_dump(exclude_none=True))
        st.link_button("Export as CSV", f"/api/audit.csv?{query}")
    st.html(STYLE)
    st.container(key="events").dataframe(
        [event._asdict() for event in page.events],
        column_config={
            name: st.column_config.TextColumn(label, width=width)
            for name, (label, width) in COLUMNS.items()
        },
        hide_index=True,
        height=min(440, 37 + 33 * len(page.events)),
        row_height=33,
    )
    st.caption("Cases are shown by their random ids. Those that are still ahead of you are masked.")


def _filters(visit: Visit) -> trail.Filters:
    people = {user.code: user.name for user in visit.read(all_users)}
    people[trail.COMMAND_LINE] = "The command line"
    kind, person, first, last = st.columns([3, 3, 2, 2])
    return trail.Filters(
        kind=kind.selectbox("Kind", list(trail.KINDS), None, placeholder="Every kind"),
        person=person.selectbox(
            "Done by", people, None, format_func=people.__getitem__, placeholder="Anyone"
        ),
        first=first.date_input("From", None, format="YYYY-MM-DD"),
        last=last.date_input("To", None, format="YYYY-MM-DD"),
    )
