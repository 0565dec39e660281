"""The Case page: one case's frames and whole history, and mending it."""

import datetime as dt

import streamlit as st

from polypdesk.core.library import browsing, editing, history
from polypdesk.core.library.history import Dossier
from polypdesk.core.names import counted
from polypdesk.core.reading import blinding
from polypdesk.core.tables.manifest import MAX_SIZE_MM
from polypdesk.db.terms import CaseStatus, Light
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.dossier import label_line, stage_data, timeline
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.theme import COLOURS, plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

MAGNIFIED = {"unknown": None, "yes": True, "no": False}


def render(visit: Visit) -> None:
    if not (code := st.query_params.get("case")):
        visit.go("library")
    try:
        dossier = visit.write(history.dossier, code)
    except browsing.Masked as mask:
        visit.heading("Case")
        st.info(f"{mask} Seeing it now makes 1 read of yours aided, for good.")
        if st.button("Show it all the same"):
            visit.write(blinding.lift_mask, None, [mask.case_id])
            st.rerun()
        return
    case = dossier.case
    title, ways = st.columns([3, 2], gap="medium", vertical_alignment="bottom")
    title.title(plain(case.name), anchor=False)
    with ways.container(horizontal=True, horizontal_alignment="right"):
        if case.status == CaseStatus.ACTIVE:
            visit.button_to("review", "Review this case", case=case.code)
        visit.button_to("library", "Back to the library")
    left, right = st.columns([3, 2], gap="medium")
    with left:
        mount("case", stage_data(dossier, dossier.names), key="case")
    with right:
        status = f" · {case.status}" * (case.status != CaseStatus.ACTIVE)
        dot = f':color[●]{{foreground="{COLOURS[case.label]}"}} ' if case.label else ""
        st.write(f"{dot}**{label_line(case)}**{status}")
        if dossier.jar_mates:
            st.warning(
                f"Its jar also holds {counted(dossier.jar_mates, 'other case')}, so the jar's "
                "diagnosis may not be this lesion's."
            )
        for other in dossier.relatives:
            how = "Made from" if other.id < case.id else "Replaced by"
            visit.button_to("case", f"{how} {plain(other.name)}", case=other.code)
        if case.status != CaseStatus.REPLACED:
            _mend(visit, dossier)
    st.header("History", anchor=False)
    if events := timeline(dossier, dossier.names):
        listing(events)
    else:
        st.caption("Nobody has read this case yet.")


def _mend(visit: Visit, dossier: Dossier) -> None:
    parts = {"Details": _details, "Frames": _frames, "Split": _split, "Exclude": _exclude}
    if not visit.is_admin:
        parts = {"Details": _details, "Exclude": _exclude}
    for tab, part in zip(st.tabs(list(parts)), parts.values(), strict=True):
        with tab, refusals():
            part(visit, dossier)


def _details(visit: Visit, dossier: Dossier) -> None:
    case, locked = dossier.case, not visit.is_admin
    was = dossier.histology[-1].text if dossier.histology else ""
    with st.form(f"details {case.code}", border=False):
        grid = st.grid(2)

        def text(label: str, value: str | None) -> str:
            return grid.text_input(label, value or "", max_chars=500, disabled=locked) or ""

        name = text("Name", case.name)
        details = editing.Details(
            patient=text("Patient id", case.patient),
            date=grid.date_input(
                "Date", case.date, dt.date.min, format="YYYY-MM-DD", disabled=locked
            ),
            specimen=text("Jar", case.specimen),
            site=text("Site", case.site),
            size_mm=grid.number_input(
                "Size (mm)", 0.0, float(MAX_SIZE_MM), case.size_mm, 1.0, "%g", disabled=locked
            )
            or None,
        )
        report = st.text_input("Histology, as the report words it", was, disabled=locked) or ""
        if st.form_submit_button("Save", type="primary", disabled=locked):
            visit.write(editing.edit, case, name, details)
            understood = report == was or visit.write(editing.set_histology, case, report)
            done("Saved." if understood else "Saved. Explain this wording on the Pathology page.")


def _frames(visit: Visit, dossier: Dossier) -> None:
    rows = [
        {
            "File": frame.file + (f" at {frame.time:.2f} s" if frame.time is not None else ""),
            "Light": str(frame.light),
            "Magnified": next(k for k, value in MAGNIFIED.items() if value is frame.magnified),
            "Dropped": frame.dropped,
        }
        for frame, _ in dossier.frames
    ]
    if not rows:
        st.caption("This case has no frames yet. Import files under its name to give it some.")
        return
    choices = {"Light": [str(light) for light in Light], "Magnified": list(MAGNIFIED)}
    edited = st.data_editor(
        rows,
        disabled=["File"],
        column_config={
            name: st.column_config.SelectboxColumn(options=options, required=True)
            for name, options in choices.items()
        },
    )
    if st.button("Save frames", disabled=edited == rows):
        tags = {
            frame.code: (
                Light(str(row["Light"])),
                MAGNIFIED[str(row["Magnified"])],
                bool(row["Dropped"]),
            )
            for (frame, _), row in zip(dossier.frames, edited, strict=True)
        }
        visit.write(editing.tag_frames, dossier.case, tags)
        done("Saved.")


def _split(visit: Visit, dossier: Dossier) -> None:
    shown = [frame.code for frame, _ in dossier.frames if not frame.dropped]
    st.caption(
        "Two new cases replace this one, and are read afresh. The first keeps the jar and the "
        "histology; the second starts without them."
    )
    chosen = st.pills(
        "Frames for the second case",
        shown,
        selection_mode="multi",
        format_func=lambda code: f"Frame {shown.index(code) + 1}",
    )
    if st.button("Split the case", disabled=not chosen):
        visit.write(editing.split, dossier.case, chosen)
        done("Split into two cases.")


def _exclude(visit: Visit, dossier: Dossier) -> None:
    case = dossier.case
    if case.status == CaseStatus.EXCLUDED:
        if st.button("Put it back in the study"):
            visit.write(editing.include, case)
            done("The case is back in the study.")
    else:
        with st.form("exclude", border=False):
            reason = st.text_input("Reason", max_chars=500)
            if st.form_submit_button("Exclude from the queue and the figures"):
                visit.write(editing.exclude, case, reason=reason)
                done("The case is excluded.")
    if visit.is_admin:
        visit.button_to("erase", "Erase this patient…", case=case.code)
