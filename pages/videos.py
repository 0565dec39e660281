"""The Videos page: the contact sheet on which a procedure is cut into cases."""

import datetime as dt

import streamlit as st

from polypdesk.core.library import cutting
from polypdesk.core.library.editing import Details
from polypdesk.core.library.videos import Video, describe, listed
from polypdesk.core.names import counted
from polypdesk.core.tables.manifest import MAX_SIZE_MM
from polypdesk.db.terms import Light
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.visit import Visit


def render(visit: Visit) -> None:
    visit.heading("Videos")
    videos = {video.code: video for video in visit.read(listed, visit.study)}
    if not videos:
        st.info("Import a video, and cut it into cases here. A short clip is a case by itself.")
        visit.button_to("import", "Import videos", primary=True)
        return
    state = st.session_state
    # Titles change as cases are cut, and the box must then be told its choice again.
    state["video"] = state["video"] if state.get("video") in videos else next(iter(videos))
    which, who, when = st.columns([3, 1, 1])
    code = which.selectbox("Video", videos, format_func=lambda c: _title(videos[c]), key="video")
    video = videos[code]

    def save(field: str) -> None:
        visit.write(describe, code, Details(**{field: state[f"video {field}"]}))
        state["toast"] = "Saved for this video and its cases."

    state["video patient"], state["video date"] = video.patient or "", video.date
    who.text_input(
        "Patient id",
        max_chars=200,
        placeholder="Masked; type to replace" if video.masked else None,
        key="video patient",
        on_change=save,
        args=("patient",),
    )
    first = dt.date(1900, 1, 1)
    when.date_input(
        "Date", None, first, format="YYYY-MM-DD", key="video date", on_change=save, args=("date",)
    )
    data = {
        "clip": code,
        "lights": list(Light),
        "light": video.light,
        "mostFrames": cutting.MOST_FRAMES,
        "largest": MAX_SIZE_MM,
        "stamp": [video.patient, video.date],
    }
    mount("sheet", data, key=f"sheet {code}")


def _title(video: Video) -> str:
    name = video.file or f"Video {video.code[-6:]}, masked until you have read it"
    length = dt.timedelta(seconds=round(video.seconds))
    return f"{name} · {length} · {counted(video.cases, 'case') if video.cases else 'not cut yet'}"
