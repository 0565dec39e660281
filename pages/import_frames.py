"""The Import frames page."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

import streamlit as st

from polypdesk.core.intake import frames, orders, uploads
from polypdesk.core.intake.frames import FrameOptions
from polypdesk.core.intake.placing import CasePer
from polypdesk.core.jobs.ledger import Kind
from polypdesk.core.names import counted
from polypdesk.core.report import Report
from polypdesk.core.tables.manifest import FIELDS, read_manifest
from polypdesk.db.terms import JobState, Level
from polypdesk.pages.widgets.importing import Draft, confirm_columns
from polypdesk.pages.widgets.outcome import show_report
from polypdesk.pages.widgets.steps import steps
from polypdesk.pages.widgets.visit import Visit

CASE_PER = {
    CasePer.FILE: "Each file",
    CasePer.FOLDER: "Each folder",
    CasePer.FRAME: "Each frame of a video",
}
FOLDERS: dict[str, Literal["histology", "reads"] | None] = {
    "Nothing": None,
    "Histology": "histology",
    "One reader's answers": "reads",
}


def render(visit: Visit) -> None:
    visit.heading("Import frames")
    draft = Draft(visit, Kind.FRAMES)
    if job := draft.started("Import more frames"):
        if job.state == JobState.DONE:
            steps(visit, here="import")
        return
    upload = draft.uploader(
        "Drop stills, videos or DICOM files here: singly, in folders or in a zip.\n"
        "A table with a “file” column can come too, to give cases, patients, light or histology.",
        folders=True,
    )
    folder = _server_folder(draft) if visit.home.settings.import_roots else None
    if not upload and not folder:
        return
    if not upload:
        upload = draft.state.get("empty") or uploads.begin(visit.home, visit.user)
        draft.state["empty"] = upload
    order = orders.Order(upload=upload, server_folder=folder)
    found = draft.remembered(lambda order: orders.contents(visit.home, visit.user, order), order)
    # The buttons lie at the top, where a long table cannot push them out of the window.
    top = st.container(horizontal=True, vertical_alignment="center")
    top.header(f"{counted(len(found.media), 'file')} to import", anchor=False, width="content")
    label = "Where the table names no case, one case is" if found.likely_manifest else "One case is"
    options = FrameOptions(
        st.radio(label, CASE_PER, format_func=CASE_PER.__getitem__, horizontal=True)
    )
    if found.class_folders:
        options = _class_folders(options)
    chosen = _manifest(draft, found, options) if found.tables else options
    if found.report.refused:
        show_report(replace(found.report, added=len(found.media)), "file", verb="found")
    with top:
        if st.button("Import", type="primary", disabled=not chosen or not found.media) and chosen:
            draft.start(order.model_copy(update={"frames": chosen}))
        draft.start_over("Start over")


def _server_folder(draft: Draft) -> Path | None:
    """Walk down from one of the operator's roots, a level a box."""
    visit, chosen = draft.visit, None
    with st.expander("Or take a folder that is on the server"), st.container(horizontal=True):
        while folders := orders.server_folders(visit.home, visit.user, chosen):
            deeper = st.selectbox(
                "Within it" if chosen else "Folder",
                folders,
                index=None,
                format_func=(lambda path: path.name) if chosen else str,
                placeholder="All of it" if chosen else "Choose",
                key=f"{draft.key} {chosen}",
            )
            if deeper is None:
                break
            chosen = deeper
    return chosen


def _class_folders(options: FrameOptions) -> FrameOptions:
    label = "Some folders are named after a class. Those names stand for"
    options = replace(options, folders=FOLDERS[st.radio(label, FOLDERS, horizontal=True)])
    if options.folders != "reads":
        return options
    with st.container(horizontal=True):
        reader = st.text_input("Reader", width=260)
        level = st.radio("Level", list(Level), format_func=str.title, horizontal=True)
    return replace(options, reader=reader, level=level)


def _manifest(draft: Draft, found: orders.Contents, options: FrameOptions) -> FrameOptions | None:
    """None for as long as the chosen table cannot be read."""
    names = [*found.tables, None]
    name = st.selectbox(
        "Table that describes the files",
        names,
        index=names.index(found.likely_manifest),
        format_func=lambda name: name or "(none)",
        width=520,
    )
    if name is None:
        st.caption("Only the frames are imported. A pathology sheet goes on the Pathology page.")
        return options
    path = found.tables[name]
    choices, parsed = confirm_columns(
        f"{draft.key} {name}",
        FIELDS,
        lambda choices: draft.remembered(
            lambda path, choices: read_manifest(path, **choices._asdict()), path, choices
        ),
    )
    if parsed is None:
        return None
    options = replace(options, manifest=path, manifest_name=name.split("/")[-1], choices=choices)

    def survey(options: FrameOptions) -> Report:
        report = Report()
        report.added = len(frames.survey(found.media, options, report)[1])
        return report

    show_report(draft.remembered(survey, options), "file", verb="found in the table")
    return options
