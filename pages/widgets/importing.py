"""What the import pages share: the uploader, confirming a table's columns, and the started job."""

import datetime as dt
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any

import streamlit as st

from polypdesk.core.errors import Refused
from polypdesk.core.intake import orders, uploads
from polypdesk.core.jobs import ledger
from polypdesk.core.tables.choices import TableChoices
from polypdesk.core.tables.dates import AmbiguousDates
from polypdesk.core.tables.sheet import Parsed, WhichColumn
from polypdesk.db.tables import Job
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.outcome import show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit

SAMPLE_ROWS = 4
TITLES = {"specimen": "jar", "line": "row", "text": "histology"}


class Draft:
    """One import that is being put together, kept between runs of the page."""

    def __init__(self, visit: Visit, kind: ledger.Kind) -> None:
        self.visit, self.kind = visit, kind
        self._name = f"{kind} {visit.study.code}"
        self.state: dict[str, Any] = st.session_state.setdefault(self._name, {})
        self.key: str = self.state.setdefault("key", f"{self._name} {dt.datetime.now():%j%X%f}")

    def uploader(self, prompt: str, *, folders: bool = False, small: bool = False) -> str | None:
        """The code of what has been uploaded, if anything has."""

        def arrived(message: dict[str, Any]) -> None:
            self.state["upload"] = str(message["upload"])
            self.state.setdefault("uploads", set()).add(self.state["upload"])
            self.state.pop("remembered", None)

        data = {"prompt": prompt, "folders": folders, "small": small or "upload" in self.state}
        mount("uploader", data, key=f"{self.key} upload", on_message=arrived)
        return self.state.get("upload")

    def remembered(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Slow work is done again only when its arguments change, not at every click."""
        results = self.state.setdefault("remembered", {})
        key = work.__qualname__, repr(arguments)
        if key not in results:
            with st.spinner("Looking at it"):
                result = work(*arguments)
            for old in [old for old in results if old[0] == key[0]][:-1]:
                del results[old]
            results[key] = result
        return results[key]

    def start(self, order: orders.Order) -> None:
        job = self.visit.write(orders.place, self.visit.study, self.visit.home, self.kind, order)
        st.session_state[self._name] = {"job": job.code}
        st.rerun()

    def started(self, again: str) -> Job | None:
        """Show the job that this draft became, if it has, and a button to begin `again`."""
        if "job" not in self.state:
            return None
        job = self.visit.read(ledger.get_job, self.state["job"])
        show_job(self.visit, job)
        self.start_over(again)
        return job

    def start_over(self, label: str) -> None:
        def forget() -> None:
            for upload in self.state.get("uploads", ()):
                uploads.withdraw(self.visit.home, self.visit.user, upload)
            st.session_state.pop(self._name, None)

        st.button(label, on_click=forget)


def confirm_columns(
    key: str, fields: Sequence[str], parse: Callable[[TableChoices], Parsed[Any]]
) -> tuple[TableChoices, Parsed[Any] | None]:
    """Show which column was taken for what, let the admin correct it, and show the first rows."""
    picked: dict[str, str] = st.session_state.setdefault(f"columns {key}", {})
    day_first = st.session_state.get(f"dates {key}")
    choices, parsed, headers = TableChoices(dict(picked) or None, day_first), None, []
    try:
        parsed = parse(choices)
        headers = parsed.headers
    except Refused as error:
        st.warning(plain(error))
        headers = error.headers if isinstance(error, WhichColumn) else []
        if isinstance(error, AmbiguousDates):
            st.session_state[f"ask dates {key}"] = True
    if st.session_state.get(f"ask dates {key}"):
        orders_of_date = {True: "1 February", False: "January 2"}
        st.radio(
            "01/02 means",
            orders_of_date,
            index=None,
            format_func=orders_of_date.__getitem__,
            horizontal=True,
            key=f"dates {key}",
        )
    used = parsed.columns if parsed else picked
    if headers:
        st.caption("Check which column of the table holds what. Its first rows follow.")
    grid = st.grid(min_column_width=110)
    for field in fields if headers else ():
        widget = f"column {key} {field}"
        st.session_state[widget] = used.get(field) if used.get(field) in headers else ""
        grid.selectbox(
            _title(field),
            ["", *headers],
            format_func=lambda header: header or "(none)",
            key=widget,
            on_change=lambda f=field, w=widget: picked.update({f: st.session_state[w]}),
        )
    if parsed and parsed.rows:
        listing(_sample(parsed))
    return choices, parsed


def _title(field: str) -> str:
    return TITLES.get(field, field).replace("_", " ").capitalize()


def _sample(parsed: Parsed[Any]) -> list[dict[str, str]]:
    def shown(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {finding}" for name, finding in value.items())
        if isinstance(value, tuple):
            return str(len(value) or "")
        if isinstance(value, bool):
            return "yes" if value else ""
        if isinstance(value, dt.datetime):
            return f"{value:%Y-%m-%d %H:%M:%S}"
        return "" if value is None else str(value.value if isinstance(value, Enum) else value)

    rows = parsed.rows[:SAMPLE_ROWS]
    filled = [name for name in rows[0]._fields if any(shown(getattr(row, name)) for row in rows)]
    return [{_title(name): shown(getattr(row, name)) for name in filled} for row in rows]
