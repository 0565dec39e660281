"""The Agreement page's filters and downloads."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from polypdesk.core.agreement.selection import Selection
from polypdesk.core.agreement.subjects import DIAGNOSIS, SUBJECTS, Subject
from polypdesk.db.terms import Level, Light
from polypdesk.pages.widgets.visit import Visit

NAMED = "agreement named"


def _kept(visit: Visit, name: str) -> dict[str, Any]:
    """Filters survive a look at a case, but do not follow the user into another study."""
    return {"key": f"agreement {name} {visit.study.code}", "persist_state": "session"}


def filters(visit: Visit) -> Selection:
    """All but the subject's own picker, whose options are known only once the reads are."""

    def choose(label: str, options: Sequence[str]) -> str | None:
        return st.selectbox(
            label, options, index=None, placeholder="Any", width=150, **_kept(visit, label)
        )

    wanted: dict[str, Any] = {
        "subject": st.session_state.get(_kept(visit, "subject")["key"], DIAGNOSIS),
        "level": choose("Readers", list(Level)),
        "light": choose("Light", list(Light)),
        "confidence": choose("Confidence", ["high", "low"]),
    }
    with st.popover("Dates"):
        wanted["date_of"] = st.radio(
            "Date of the", ["procedure", "read"], horizontal=True, **_kept(visit, "date of")
        )
        for field, label in (("since", "From"), ("until", "To")):
            wanted[field] = st.date_input(
                label,
                None,
                min_value="1990-01-01",
                max_value="2100-01-01",
                format="YYYY-MM-DD",
                **_kept(visit, field),
            )
    with st.popover("Counting"):
        wanted["count_cannot_assess"] = st.toggle(
            "Count \u201ccannot assess\u201d as an answer", **_kept(visit, "cannot assess")
        )
        wanted["serrated_neoplastic"] = st.toggle(
            "Count serrated as neoplastic", True, **_kept(visit, "serrated")
        )
    wanted["polyps_only"] = st.toggle("Polyps only", **_kept(visit, "polyps"))
    return Selection.of(wanted | {"identified": True})


def subject_picker(visit: Visit, offered: Sequence[Subject], chosen: Subject) -> None:
    st.selectbox(
        "Agreement on",
        [key for key, subject in SUBJECTS.items() if subject in (*offered, chosen)],
        format_func=lambda key: SUBJECTS[key].name,
        width=170,
        **_kept(visit, "subject"),
    )


def downloads(visit: Visit, selection: Selection) -> None:
    with st.popover("Download", type="primary"):
        st.toggle("Name the readers in downloads", key=NAMED, persist_state="session")
        st.link_button("The report", address(visit, selection, "report.html"), width="stretch")
        everything = address(visit, selection, "tables.zip")
        st.link_button("The report and every table as CSV", everything, width="stretch")


def address(visit: Visit, selection: Selection, file: str) -> str:
    named = selection.model_copy(update={"identified": bool(st.session_state.get(NAMED))})
    query = urlencode(named.query())
    return f"/api/studies/{visit.study.code}/agreement/{file}?{query}".removesuffix("?")
