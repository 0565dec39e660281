"""Choosing the teaching cases: so many a class, or one by one."""

import streamlit as st

from polypdesk.core.library.browsing import Filter
from polypdesk.core.names import counted
from polypdesk.core.practice import teaching
from polypdesk.db.terms import CaseStatus
from polypdesk.pages.widgets.grid import grid
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.visit import Visit, done, refusals


def teaching_cases(visit: Visit) -> None:
    visit.heading("Teaching cases")
    st.caption(
        "Readers practise on these and see the answer at once. Novices are no longer given them to "
        "read in the study. Anyone who still has a blind read of one to make does not meet it here."
    )
    ways = {"By class": _by_class, "One by one": _one_by_one, "Set aside": _set_aside}
    # Only the open tab is drawn: showing a case's name and label is an exposure.
    for tab, way in zip(st.tabs(list(ways), on_change="rerun"), ways.values(), strict=True):
        if tab.open:
            with tab, refusals():
                way(visit)


def _by_class(visit: Visit) -> None:
    shelves, masked = visit.read(teaching.stock, visit.study)
    if not (shelves or masked):
        st.info("No case has histology yet. Import it, or pick labelled cases one by one.")
        visit.button_to("pathology", "Import pathology")
        return
    left, right = st.columns(2, gap="large")
    rows = [
        {"Class": str(s.answer), "Set aside": s.set_aside, "Others with histology": s.available}
        for s in shelves
    ]
    with left:
        if rows:
            listing(rows)
        if masked:
            draw = "includes them" if masked >= teaching.CROWD else "leaves them out too"
            st.info(
                f"Not counted by class, since you have yet to read them: "
                f"{counted(masked, 'case')}. The draw {draw}."
            )
    with right:
        per_class = st.number_input("Bring each class up to", 1, teaching.MOST_A_CLASS, 10)
        st.caption("Drawn at random and unseen, first from the cases that novices have read.")
        _offer(visit, visit.read(teaching.pick, visit.study, per_class))


def _one_by_one(visit: Visit) -> None:
    with st.container(horizontal=True):
        label = st.selectbox("Label", teaching.TAUGHT, None, format_func=str, placeholder="Any")
        name = st.text_input("Name", max_chars=200)
    above = st.container()
    grid(visit, Filter(label=label, name=name, status=CaseStatus.ACTIVE), key="teach", picking=True)
    with above:
        _offer(visit, _picked(visit, "teach"))


def _set_aside(visit: Visit) -> None:
    listed = visit.read(teaching.listed, visit.study)
    if not listed:
        st.info("No case has been set aside yet.")
        return
    above = st.container()
    shown = grid(visit, Filter(case_ids=tuple(listed)), key="taught", picking=True)
    chosen = _picked(visit, "taught") or listed
    with above:
        if masked := len(listed) - shown:
            st.caption(f"Not shown, since you have yet to read them: {counted(masked, 'case')}.")
        if practised := visit.read(teaching.practised, chosen):
            st.caption(
                f"Practice has shown the answer to {practised:,} of these. Whoever saw one and "
                "then reads it in the study makes an aided read."
            )
        which = counted(len(chosen), "case")
        if st.button(f"Put back {'all ' * (chosen is listed)}{which}"):
            visit.write(teaching.put_back, visit.study, chosen)
            st.session_state.pop("taught picked", None)
            done(f"Put back {which}.")


def _picked(visit: Visit, key: str) -> list[int]:
    return visit.read(teaching.by_code, visit.study, st.session_state.get(f"{key} picked", []))


def _offer(visit: Visit, case_ids: list[int]) -> None:
    lost = visit.read(teaching.reads_given_up, visit.study, case_ids)
    words = f"Set aside {counted(len(case_ids), 'case')}"
    if lost:
        words += f", and give up {counted(lost, 'read')} by novices"
    # The button is named by its words, so a click on terms that have since changed does nothing.
    if st.button(words, type="primary", disabled=not case_ids):
        visit.write(teaching.set_aside, visit.study, case_ids, giving_up=lost)
        st.session_state.pop("teach picked", None)
        done(f"Set aside {counted(len(case_ids), 'case')}.")
