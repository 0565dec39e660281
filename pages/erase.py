"""The Erase page, for a patient who withdraws consent."""

import streamlit as st

from polypdesk.core.library import erasure, history
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    visit.heading("Erase a patient")
    if erased := st.session_state.pop("erased", None):
        st.success("The patient is erased.")
        _show(visit, erased)
        return
    st.write(
        f"For a patient of **{plain(visit.study.name)}** who withdraws consent. "
        "Nothing that is erased can be brought back."
    )
    case = st.query_params.get("case")
    patient = "" if case else st.text_input("Patient id", width=320).strip()
    if not case and not patient:
        return
    whose = f"patient {patient}"
    if case:
        seen = visit.write(history.dossier, case).case
        whose = f"patient {seen.patient}" if seen.patient else f"the patient of {seen.name}"
    extent = visit.read(erasure.extent, visit.study, patient=patient, case=case)
    st.header(f"What will be erased of {plain(whose)}", anchor=False)
    _show(visit, extent)
    sure = st.checkbox("I understand that this cannot be undone", key=f"sure {patient} {case}")
    if st.button("Erase for good", type="primary", disabled=not sure):
        taken = erasure.erase(visit.home, visit.user, visit.study, patient=patient, case=case)
        st.session_state["erased"] = taken
        st.query_params.pop("case", None)
        st.rerun()


def _show(visit: Visit, extent: erasure.Extent) -> None:
    for line in extent.describe():
        st.write(plain(line))
    if backups := extent.backups(visit.home):
        listed = "".join(f"\n- {plain(line)}" for line in backups)
        st.warning(f"These backups still hold the patient, until you delete them:\n{listed}")
