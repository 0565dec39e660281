"""The Videos page: the contact sheet on which a procedure is cut into cases."""

import datetime as dt

import streamlit as st

from polypdesk.core.library import cutting
from polypdesk.core.names import counted
from polypdesk.db.terms import Light
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.visit import Visit, done


def render(visit: Visit) -> None:
    visit.heading("Videos")
    listed = visit.read(cutting.clips, visit.study)
    if not listed:
        st.info("Import a video, and cut it into cases here. A short clip is a case by itself.")
        visit.button_to("import", "Import videos", primary=True)
        return
    clips = {clip.code: clip for clip, _ in listed}
    titles = {
        clip.code: f"{clip.file} · {dt.timedelta(seconds=round(clip.seconds))} · "
        + (counted(cases, "case") if cases else "not cut yet")
        for clip, cases in listed
    }
    # The list is sorted and titled by what has been cut, so the choice is kept by its code.
    last = st.session_state.get("video")
    video, who, when = st.columns([3, 1, 1])
    code = st.session_state["video"] = video.selectbox(
        "Video",
        clips,
        index=list(clips).index(last) if last in clips else 0,
        format_func=titles.__getitem__,
    )
    clip = clips[code]
    patient = who.text_input("Patient id", clip.patient or "", max_chars=200, key=f"who {code}")
    date = when.date_input("Date", clip.date, min_value=dt.date(1980, 1, 1), key=f"when {code}")
    if (patient.strip() or None, date) != (clip.patient, clip.date):
        visit.write(cutting.set_patient, clip, patient, date)
        done("Saved for this video and its cases.")
    data = {
        "clip": code,
        "lights": list(Light),
        "light": clip.light,
        "mostFrames": cutting.MOST_FRAMES,
        "stamp": [clip.patient, clip.date],
    }
    mount("sheet", data, key=f"sheet {code}")
