"""A section's tables and heatmaps on the page, and the cases behind a cell."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import streamlit as st

from polypdesk.core.agreement import report
from polypdesk.core.agreement.exhibits import Exhibit, Heatmap, Table
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.library.browsing import Filter
from polypdesk.pages.widgets.agreement import charts
from polypdesk.pages.widgets.agreement.filters import address
from polypdesk.pages.widgets.grid import grid
from polypdesk.pages.widgets.heatmap import heatmap
from polypdesk.pages.widgets.theme import COLOURS, plain
from polypdesk.pages.widgets.visit import Visit, refusals

OPENED, LOADED = "agreement opened", "plotly loaded"
OPENING = " Click a cell for its cases, or reach it with Tab and the arrows and press Enter."


@dataclass(frozen=True)
class Opened:
    study: str
    title: str
    cases: dict[str, tuple[int, ...]]


def show(visit: Visit, selection: Selection, exhibits: Sequence[Exhibit]) -> None:
    """Where each reader has an exhibit of their own, one picker chooses among them."""
    people = [each.whose for each in exhibits if isinstance(each, Heatmap) and each.whose]
    whose = None
    for exhibit in exhibits:
        if isinstance(exhibit, Heatmap) and exhibit.whose:
            if whose is None:
                whose = st.selectbox("In detail, for", people, width=320)
            if exhibit.whose != whose:
                continue
        personal = exhibit.whose if isinstance(exhibit, Heatmap) else exhibit.by_reader
        st.header(exhibit.title + f": {plain(whose)}" * bool(personal), anchor=False)
        note = plain(exhibit.note) + OPENING * isinstance(exhibit, Heatmap)
        link = f" [Download as CSV]({address(visit, selection, f'{exhibit.key}.csv')})"
        st.caption(note + link * bool(exhibit.rows))
        if isinstance(exhibit, Heatmap):
            heatmap(exhibit, key=f"agreement {exhibit.key}", on_open=partial(_open, visit, exhibit))
        elif exhibit.by_reader:
            theirs = [row[1:] for row in exhibit.rows if row[0] == whose]
            _table(replace(exhibit, columns=exhibit.columns[1:], rows=theirs))
        elif exhibit.rows:
            _table(exhibit)


@contextmanager
def charts_loading() -> Iterator[None]:
    """Have the browser load Plotly, which takes it a second, while the server does the block."""
    blank = st.empty()
    if not st.session_state.get(LOADED):
        st.session_state[LOADED] = True
        hidden = {axis: {"visible": False} for axis in ("xaxis", "yaxis")}
        spec = {"data": [{}], "layout": charts.dark_layout(10, **hidden)}
        blank.plotly_chart(spec, theme=None, config=charts.CONFIG, alt="Loading")
    yield
    blank.empty()


def _table(table: Table) -> None:
    if not table.rows:
        st.caption("They made no such read.")
        return
    st.html(report.markup("part.html", table=table, colours=COLOURS))
    if spec := charts.intervals(table):
        st.plotly_chart(spec, theme=None, config=charts.CONFIG, key=table.key, alt=table.title)


def _open(visit: Visit, exhibit: Heatmap, row: int, column: int) -> None:
    """The exhibit is as it was drawn, whatever has been read since."""
    down, across = exhibit.headers[:2]
    cell = f"{down}: {exhibit.rows[row]}. {across}: {exhibit.columns[column]}."
    cases = {name: tuple(ids.tolist()) for name, ids in exhibit.cases(row, column).items()}
    title = f"{exhibit.whose or exhibit.title}. {cell}"
    st.session_state[OPENED] = Opened(visit.study.code, title, cases)


def opened_cases(visit: Visit) -> None:
    """It stays open until dismissed, so that coming back from a case finds the others."""
    opened: Opened | None = st.session_state.get(OPENED)
    if opened and opened.study == visit.study.code:
        dialog = st.dialog("Cases", width="large", on_dismiss=partial(_dismiss, opened))
        dialog(_cases)(visit, opened)


def _dismiss(opened: Opened) -> None:
    """Another cell may have been pressed before word of this arrives."""
    if st.session_state.get(OPENED) is opened:
        del st.session_state[OPENED]


def _cases(visit: Visit, opened: Opened) -> None:
    st.write(plain(opened.title))
    cases = opened.cases
    chosen = next((name for name, ids in cases.items() if ids), next(iter(cases)))
    if len(cases) > 1:
        picked = st.segmented_control(
            "Show",
            list(cases),
            default=chosen,
            required=True,
            format_func=lambda name: f"{name} ({len(cases[name]):,})",
            label_visibility="collapsed",
        )
        chosen = picked or chosen
    with refusals():
        grid(visit, Filter(case_ids=cases[chosen]), key="agreement cases")
