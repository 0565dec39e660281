"""The Agreement page."""

import streamlit as st

from polypdesk.core.agreement import methods, overview, report
from polypdesk.core.agreement.analysis import Analysis, analyse
from polypdesk.pages.widgets.agreement import exhibits, filters
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    visit.heading("Agreement")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        first = st.container(width="content")
        selection = filters.filters(visit)
        st.space("stretch")
        filters.downloads(visit, selection)
    analysis = visit.read(analyse, visit.study, selection)
    with first:
        filters.subject_picker(visit, analysis.subjects, analysis.subject)
    with st.container():
        if masked := overview.mask(analysis):
            st.info(masked)
        if limits := selection.describe():
            st.caption(plain(f"Only {'; '.join(limits)}."))
    if analysis.counted.any():
        _figures(visit, analysis)
    elif limits:
        st.info("No read fits these filters. Clear one.")
    else:
        st.info(
            "There are no unaided reads to compare yet. Read on the Label page, or import some."
        )
        st.caption(plain(" ".join(overview.counting(analysis))))
    exhibits.opened_cases(visit)


def _figures(visit: Visit, analysis: Analysis) -> None:
    st.html(report.markup("part.html", headlines=overview.headlines(analysis)))
    caution = overview.optimism(analysis)
    notes = plain(" ".join(overview.counting(analysis)))
    st.caption(f":orange[**{plain(caution)}**] {notes}" if caution else notes)
    names = list(report.SECTIONS)
    default = st.session_state.get("agreement section")
    tabs = st.tabs(names, default=default, key="agreement tab", on_change="rerun")
    for name, tab in zip(names, tabs, strict=True):
        if tab.open:
            st.session_state["agreement section"] = name
            with tab:
                if name == "Methods":
                    st.write(plain(methods.paragraph(analysis)))
                exhibits.show(visit, analysis.selection, report.section(analysis, name))
