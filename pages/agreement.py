"""The Agreement page."""

import streamlit as st

from polypdesk.core.agreement import methods, overview, report
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.cache import analyse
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
    with exhibits.charts_loading():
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
    elif limits or analysis.subject.of:
        st.info("No read fits these filters. Clear one.")
    else:
        st.info(
            "There are no unaided reads to compare yet. Read on the Label page, or import some."
        )
        st.caption(plain(" ".join(overview.counting(analysis))))
    exhibits.opened_cases(visit)


def _figures(visit: Visit, analysis: Analysis) -> None:
    st.html(report.markup("part.html", headlines=overview.headlines(analysis)))
    with st.container(gap="xxsmall"):
        if caution := overview.optimism(analysis):
            st.markdown(f":small[:yellow[{plain(caution)}]]")
        st.caption(plain(" ".join(overview.counting(analysis))))
    names = list(report.SECTIONS)
    name = st.segmented_control(
        "Section",
        names,
        default=names[0],
        required=True,
        label_visibility="collapsed",
        key="agreement section",
        persist_state="session",
    )
    with st.container(gap="xsmall"):
        if name == "Methods":
            st.write(plain(methods.paragraph(analysis)))
        exhibits.show(visit, analysis.selection, report.section(analysis, name or names[0]))
