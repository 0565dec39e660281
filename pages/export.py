"""The Export page."""

from collections import Counter
from typing import Any

import streamlit as st

from polypdesk.core.curation.snapshots import name_of
from polypdesk.core.errors import NotFound
from polypdesk.core.exports import stored
from polypdesk.core.exports.contents import SPLITS
from polypdesk.core.exports.order import Filter, Format, Order
from polypdesk.core.exports.outlook import Changes, Outlook, earlier_snapshots, outlook
from polypdesk.core.jobs import ledger
from polypdesk.core.masking import scanning
from polypdesk.core.names import counted
from polypdesk.db.tables import Job, Snapshot
from polypdesk.db.terms import Answer, JobState, Light, Source
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.grid import mask_notice
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.outcome import show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

TABLES = "Cases, frames, every read with its findings and boxes, and their history."
FORMATS = {
    Format.TABLE: ("Tables, as CSV", TABLES),
    Format.XLSX: ("Tables, as Excel workbooks", TABLES),
    Format.PARQUET: ("Tables, as Parquet", TABLES),
    Format.IMAGEFOLDER: (
        "Hugging Face imagefolder",
        "Images of the four classes in train, validation and test. torchvision opens it too.",
    ),
    Format.LABEL_STUDIO: (
        "Label Studio",
        "Images, a task for each case with every read, and the labelling setup.",
    ),
    Format.CVAT: ("CVAT", "Images tagged with their curated label, and the readers' boxes."),
    Format.BLIND: (
        "Blind images, for a partner to read",
        "No labels. What the partner sends back goes in on the Import reads page.",
    ),
}
DATASET, MASKS = "Dataset", "Check the masks"
NO_SPLIT = "no split yet"


def render(visit: Visit) -> None:
    visit.heading("Export")
    part = st.segmented_control(
        "Part", (DATASET, MASKS), default=DATASET, required=True, label_visibility="collapsed"
    )
    if part == MASKS:
        unscanned = _scanning(visit)
        mask_notice(visit)
        data = {"study": visit.study.code, "unscanned": unscanned}
        mount("masks", data, key=f"masks {visit.study.code}")
        return
    job = visit.read(stored.latest, visit.study)
    left, right = st.columns([2, 3], gap="large")
    with left:
        order = _order(visit)
        label = "Export the tables" if order.format.tabular else "Export the dataset"
        button = st.container()
        if order.masked:
            _scanning(visit)
    with right:
        if job and job.state == JobState.DONE:
            _ready(visit, job)
        elif job:
            show_job(visit, job)
        seen = visit.read(outlook, visit.study, order)
        _outlook(seen, order)
    empty = not (seen.counts or seen.masked)
    with button, refusals():
        busy = bool(job and job.state in ledger.OPEN)
        if st.button(label, type="primary", disabled=busy or empty):
            visit.write(stored.ask, visit.study, order)
            st.rerun()


def _kept(visit: Visit, name: str) -> dict[str, Any]:
    """A choice that is still there after a look at the masks."""
    return {"key": f"export {name} {visit.study.code}", "persist_state": "page"}


def _order(visit: Visit) -> Order:
    format = st.selectbox("Format", FORMATS, format_func=_title, **_kept(visit, "format"))
    st.caption(FORMATS[format][1])
    earlier = {name_of(each): each for each in visit.read(earlier_snapshots, visit.study)}
    snapshot = st.selectbox(
        "Snapshot",
        earlier,
        index=None,
        placeholder="A new one, of the study as it stands",
        format_func=lambda name: _describe(earlier[name]),
        **_kept(visit, "snapshot"),
    )
    wanted = Filter()
    if snapshot is None:
        filters: dict[str, Any] = {"Labels": Answer, "Sources": Source, "Lights": Light}
        picks: list[Any] = [
            tuple(column.multiselect(name, list(options), placeholder="Any", **_kept(visit, name)))
            for column, (name, options) in zip(st.columns(3), filters.items(), strict=True)
        ]
        wanted = Filter(*picks)
    blind = format == Format.BLIND
    labels_only = not (blind or format.tabular) and st.toggle("Labels only, with no images")
    identified = not blind and st.toggle("Identified, for use inside the hospital")
    if identified:
        st.warning(
            "This export names patients, files and readers, and holds dates, notes, pathology "
            "text and whole pictures. It is recorded in the audit trail."
        )
    else:
        st.caption(
            "Cases, patients and readers get pseudonyms that stay the same from one export to the "
            "next. Dates, notes and pathology text are left out."
        )
    return Order(format, identified, labels_only, wanted, snapshot)


def _title(format: Format) -> str:
    return FORMATS[format][0]


def _describe(snapshot: Snapshot) -> str:
    origin = "exported" if snapshot.exported_at else "of a model"
    erased = ", less an erased patient" * snapshot.altered_by_erasure
    return f"{name_of(snapshot)} · {snapshot.created_at:%Y-%m-%d %H:%M} UTC · {origin}{erased}"


def _scanning(visit: Visit) -> int:
    """How the search for burnt-in text stands. Returns the number of images that wait for it."""
    unscanned = visit.read(scanning.count_unscanned, visit.study)
    job = visit.read(scanning.latest, visit.study)
    if job and job.state in ledger.OPEN:
        st.caption("Looking for burnt-in text.")
        show_job(visit, job)
    elif unscanned:
        if job and job.state == JobState.FAILED and job.outcome:
            st.error(plain(job.outcome["cause"]))
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(
                f"{counted(unscanned, 'image')} not yet searched for burnt-in text. An export "
                "searches first; do it now to check the masks beforehand."
            )
            if st.button("Look for text now"):
                visit.write(scanning.ask, visit.study)
                st.rerun()
    else:
        st.caption("Every image has been searched. A detector can miss text, so check the masks.")
    return unscanned


def _outlook(seen: Outlook, order: Order) -> None:
    st.header(counted(seen.counts.total(), "case"), anchor=False)
    cells: Counter[tuple[Answer | None, str]] = Counter()
    for (label, source, split), count in seen.counts.items():
        cells.update(
            dict.fromkeys(((label, key) for key in ("all", source, split or NO_SPLIT)), count)
        )
    used = {column for _, column in cells}
    columns = [each for each in dict.fromkeys(("all", *Source, *SPLITS, NO_SPLIT)) if each in used]
    rows = [
        {"Label": str(label or "no label")}
        | {each.capitalize(): cells[label, each] for each in columns}
        for label in (*Answer, None)
        if cells[label, "all"]
    ]
    if rows:
        listing(rows)
    elif not seen.masked:
        st.info("No case fits. Widen the filter, choose another format, or import frames.")
    if any(label and not split for label, _, split in seen.counts):
        st.caption("Labelled cases get their split when first exported or trained on, and keep it.")
    if seen.left_out:
        unlabelled = ", or in none of the four classes" * (order.format == Format.IMAGEFOLDER)
        st.caption(f"Left out, as excluded or without frames{unlabelled}: {seen.left_out:,}.")
    if seen.masked:
        st.caption(
            f"Not counted here: {counted(seen.masked, 'case')} that you have yet to read. They are "
            "exported if they fit, so opening the files would show you their labels."
        )
    if seen.changes:
        st.write(_changes(seen.changes))


def _changes(changes: Changes) -> str:
    parts = {
        "added": changes.added,
        "removed": changes.removed,
        "with another label": changes.relabelled,
        "with new reads": changes.with_new_reads,
    }
    listed = ", ".join(f"{counted(n, 'case')} {what}" for what, n in parts.items() if n)
    same = "the same cases, labels and reads"
    return f"**Against the last export**, snapshot {name_of(changes.since)}: {listed or same}."


def _ready(visit: Visit, job: Job) -> None:
    try:
        visit.read(stored.download, visit.home, job.code)
    except stored.Outdated as error:
        st.warning(plain(error))
        return
    except NotFound:
        return
    report, order = ledger.report_of(job), stored.order_of(job)
    with st.container(border=True):
        form = "identified" if order.identified else "under pseudonyms"
        st.write(f"**The latest export** · {_title(order.format)}, {form}")
        notes = " ".join(report.notes if report else [])
        st.caption(plain(f"Made on {job.started_at:%Y-%m-%d at %H:%M} UTC. {notes}"))
        with st.container(horizontal=True):
            st.link_button("Download", f"/api/exports/{job.code}", type="primary")
            if st.button("Delete it from the server"):
                visit.write(stored.discard, visit.study, visit.home)
                done("The export is deleted.")
