"""The Study page: readers, protocol and closing."""

from typing import get_args

import streamlit as st

from polypdesk.core import studies
from polypdesk.core.accounts.users import all_users
from polypdesk.core.names import counted
from polypdesk.core.progress import readers
from polypdesk.core.reading.protocol import (
    MAX_REPEAT_SHARE,
    MAX_SEATS,
    PRESETS,
    Asked,
    Protocol,
    Shown,
)
from polypdesk.core.reading.schemes import SCHEMES
from polypdesk.db.terms import Level
from polypdesk.pages import new_study
from polypdesk.pages.widgets.invitation import LEVELS, invitation
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

SUGGESTIONS = {
    "before the read": "Once a model is live, its suggestion comes with each case. Those reads "
    "are aided, and so left out of agreement and accuracy.",
    "after the read": "Once a model is live, a recap tells readers where it differs from them. "
    "Their first, unaided answer still counts.",
    "after closing": "Readers hear nothing of the model until reading is closed.",
}


def render(visit: Visit) -> None:
    visit.heading("Study")
    protocol = visit.protocol
    with visit.home.db.read() as session, st.container():
        if shortfalls := studies.shortfalls(session, visit.study, protocol):
            st.warning(" ".join(shortfalls))
    team, terms = st.tabs(["Readers", "Protocol"])
    with team:
        _readers(visit)
    with terms:
        _protocol(visit, protocol)


def _readers(visit: Visit) -> None:
    study = visit.study
    enrolled = {reader.user.id: reader for reader in visit.read(readers, study)}
    left, right = st.columns([3, 2], gap="large")
    with right:
        invitation(visit, study=study)
    with left:
        st.caption("Experts' reads decide the label. Novices' reads count in agreement only.")
        for user in (user for user in visit.read(all_users) if user.active):
            reader = enrolled.get(user.id)
            level = reader.level if reader else None
            name, choice, count = st.columns([2, 3, 1], vertical_alignment="center")
            name.text(user.name + " (you)" * (user.id == visit.user.id))
            chosen = choice.segmented_control(
                f"Level of {plain(user.name)}",
                LEVELS,
                default=next(text for text, value in LEVELS.items() if value == level),
                required=True,
                key=f"level {study.id} {user.id} {level}",
                label_visibility="collapsed",
            )
            count.caption(counted(reader.answered, "read") if reader else "")
            if LEVELS[chosen] != level:
                visit.write(studies.enrol, study, user, LEVELS[chosen])
                done(f"{user.name}: {chosen.lower()}.")


def _protocol(visit: Visit, saved: Protocol) -> None:
    study = visit.study
    key = f"{study.code} {study.protocol_version}"
    left, right = st.columns([3, 2], gap="large")
    with left:
        preset = st.segmented_control(
            "Start from",
            list(PRESETS),
            default=saved.preset,
            required=True,
            format_func=lambda preset: new_study.PRESETS[preset][0],
            key=f"preset {key}",
        )
        wanted = _terms(saved if preset == saved.preset else PRESETS[preset], f"{key} {preset}")
    with right, st.container(border=True), refusals():
        st.write(f"**Version {study.protocol_version + (wanted != saved)}.** {wanted.describe()}")
        st.write(SUGGESTIONS[wanted.suggestion])
        if wanted != saved:
            effect = visit.read(studies.effect_of, study, wanted)
            st.write(
                f"Once saved, {counted(effect.labels_gained, 'case')} will gain a label and "
                f"{effect.labels_lost:,} will lose theirs. Reads already made are kept as they "
                "are, and open pages take up the change at their next case."
            )
            if effect.shortfalls:
                st.warning(" ".join(effect.shortfalls))
        if st.button("Save protocol", type="primary", disabled=wanted == saved):
            visit.write(studies.change_protocol, study, wanted)
            done("The protocol is saved.")
    with right, st.container(border=True):
        st.write(
            "Reading is closed."
            if study.closed
            else "Reading is open. Once it is closed, readers get no more cases."
        )
        if st.button("Reopen reading" if study.closed else "Close reading"):
            visit.write(studies.set_closed, study, closed=not study.closed)
            done("Reading is open again." if study.closed else "Reading is closed.")


def _terms(start: Protocol, key: str) -> Protocol:
    everyone = st.toggle("Everyone reads everything", start.experts is None, key=f"all {key}")
    first, second, third = st.columns(3)
    experts, novices = (
        column.number_input(
            f"{level.title()} reads per case",
            0,
            MAX_SEATS,
            2 if start.seats(level) is None else start.seats(level),
            disabled=everyone,
            key=f"{level} {key}",
        )
        for column, level in zip((first, second), Level, strict=True)
    )
    quorum = third.number_input(
        "Experts who must agree", 1, MAX_SEATS, start.quorum, key=f"quorum {key}"
    )
    fields = st.pills(
        "Asked with each answer",
        get_args(Asked),
        default=start.fields,
        selection_mode="multi",
        format_func=lambda field: SCHEMES[field].name if field in SCHEMES else "Confidence",
        key=f"fields {key}",
    )
    hints = st.toggle("Hint what the reader's findings point to", start.hints, key=f"hints {key}")
    suggestion = st.segmented_control(
        "Readers see the model's suggestion",
        get_args(Shown),
        default=start.suggestion,
        required=True,
        key=f"suggestion {key}",
    )
    informative = st.toggle(
        "Start with the cases that the model is least sure of",
        start.informative_first,
        help="The model then needs fewer labels. Until every case is read, the figures of "
        "agreement and accuracy are those of the harder cases.",
        key=f"informative {key}",
    )
    repeats = st.slider(
        "Cases that come back unannounced, to measure each reader against themselves",
        0,
        round(100 * MAX_REPEAT_SHARE),
        round(100 * start.repeat_share),
        format="%d%%",
        key=f"repeats {key}",
    )
    changed = {
        "experts": None if everyone else experts,
        "novices": None if everyone else novices,
        "quorum": quorum,
        "fields": tuple(field for field in get_args(Asked) if field in fields),
        "hints": hints,
        "suggestion": suggestion,
        "informative_first": informative,
        "repeat_share": repeats / 100,
    }
    return Protocol.model_validate(start.model_dump() | changed)
