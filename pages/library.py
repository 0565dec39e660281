"""The Library page: a grid of the study's cases."""

from typing import Any

import streamlit as st

from polypdesk.core.library import browsing, editing
from polypdesk.core.names import counted
from polypdesk.core.progress import readers
from polypdesk.db.terms import Answer, CaseStatus, Light, Source
from polypdesk.pages.widgets.grid import grid, mask_notice
from polypdesk.pages.widgets.visit import Visit, done, refusals


def render(visit: Visit) -> None:
    visit.heading("Library")
    wanted = _filter(visit)
    notice = st.container()
    # A toggle under a new key starts off, so a merge ends the picking.
    toggle = f"merging {visit.study.code} {st.session_state.get('merges', 0)}"
    merging = visit.is_admin and st.session_state.get(toggle, False)
    if not merging:
        st.session_state["library picked"] = []
    total = grid(visit, wanted, key="library", picking=merging)
    with notice:
        masked = mask_notice(visit)
        if not total and not masked:
            filtered = wanted != browsing.Filter()
            st.info("No case fits. Clear a filter." if filtered else "The study has no cases yet.")
            if visit.is_admin and not filtered:
                visit.button_to("import", "Import frames", primary=True)
        if visit.is_admin and (total or merging):
            with st.container(horizontal=True, vertical_alignment="center"), refusals():
                st.toggle("Pick cases to merge", key=toggle)
                if merging:
                    _merge(visit, st.session_state.get("library picked", []))


def _filter(visit: Visit) -> browsing.Filter:
    team = {reader.user.id: reader.user.name for reader in visit.read(readers, visit.study)}
    columns = iter(st.columns(7))

    def choose(label: str, options: Any, **more: Any) -> Any:
        key = f"filter {label} {visit.study.code}"
        return next(columns).selectbox(
            label, options, index=None, placeholder="Any", key=key, persist_state="session", **more
        )

    def typed(label: str) -> str:
        key = f"filter {label} {visit.study.code}"
        return next(columns).text_input(label, key=key, persist_state="session") or ""

    return browsing.Filter(
        label=choose("Label", list(Answer)),
        source=choose("Source", list(Source)),
        status=choose("Status", list(CaseStatus)),
        light=choose("Light", list(Light)),
        reader_id=choose("Read by", team, format_func=team.__getitem__),
        patient=typed("Patient id"),
        name=typed("Name"),
    )


def _merge(visit: Visit, codes: list[str]) -> None:
    if st.button(f"Merge {counted(len(codes), 'case')}", type="primary", disabled=len(codes) < 2):
        merged = visit.write(editing.merge, codes)
        st.session_state["merges"] = st.session_state.get("merges", 0) + 1
        done(f"Merged into {merged.name}.")
    st.caption("The merged case is read afresh. The old reads stay with the old cases, as history.")
