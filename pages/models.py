"""The Models page."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st

from polypdesk.core.agreement import report
from polypdesk.core.models import exhibits, promotion, registry, scores
from polypdesk.db.tables import Model
from polypdesk.pages.widgets.models import sections, training
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

Sections = dict[str, Callable[[], None]]


def render(visit: Visit) -> None:
    visit.heading("Models")
    if visit.is_admin:
        training.panel(visit)
    versions = visit.read(registry.versions, visit.study)
    with st.container(gap="xsmall"):
        st.html(report.markup("part.html", headlines=[]))  # the tables' style
        if versions:
            parts = _version(visit, versions)
        else:
            parts = {}
            who = "" if visit.is_admin else " An admin trains one on this page."
            st.info(f"This study has no model yet. Its figures will appear here.{who}")
    parts["Experiments"] = partial(sections.comparison, visit)
    if visit.is_admin:
        parts["Import"] = partial(sections.importing, visit)
    name = st.segmented_control(
        "Section",
        list(parts),
        default=next(iter(parts)) if versions else None,
        required=bool(versions),
        label_visibility="collapsed",
        key=f"models section {len(parts)}",
        persist_state="session",
    )
    with st.container(gap="xsmall"):
        if name:
            parts[name]()


def _version(visit: Visit, versions: Sequence[Model]) -> Sections:
    by_code = {model.code: model for model in versions}
    names = {m.code: ", ".join([f"Version {m.version}", *exhibits.standing(m)]) for m in versions}
    live = next((model for model in versions if model.live), None)
    with st.container(horizontal=True, vertical_alignment="center"):
        # The newest is shown when it arrives, and the one that is live after a change.
        code = st.selectbox(
            "Version",
            names,
            index=versions.index(live) if live and _overruled(live, versions[0]) else 0,
            format_func=names.__getitem__,
            label_visibility="collapsed",
            key=f"version {versions[0].code} {live and live.code}",
            width=300,
        )
        model = by_code[code]
        state = f"Version {live.version} makes the suggestions." if live else "No model is live."
        st.markdown(f"{state} :gray[{registry.NOT_A_DEVICE}]", width="stretch")
        if model.live:
            visit.button_to("review", "Audit the model", queue="audit")
        if visit.is_admin:
            _actions(visit, model)
    st.caption(plain(visit.read(exhibits.provenance, model)))
    if model.trained_on_erased:
        st.warning("It was trained on a patient who has since been erased. Train a new version.")
    found = visit.read(scores.visible, model, model.study_id)
    sections.headlines(model, found)
    parts: Sections = {}
    if found.rows:
        parts["By class"] = partial(sections.by_class, found.rows)
        parts["ROC and calibration"] = partial(sections.roc, found.rows)
        parts["Beside the readers"] = partial(sections.readers, visit, found.rows)
    return parts | {
        "Test on a study": partial(sections.other_studies, visit, model),
        "Learning curves": partial(sections.curves, model),
        "All versions": partial(sections.history, visit, versions),
    }


def _overruled(live: Model, newest: Model) -> bool:
    return live.went_live_at is not None and live.went_live_at > newest.created_at


def _actions(visit: Visit, model: Model) -> None:
    if not model.has_weights:
        return
    st.link_button("Export", f"/api/studies/{visit.study.code}/models/{model.code}")
    with refusals():
        if not model.live and st.button("Make it live"):
            visit.write(promotion.promote, model)
            done(f"Version {model.version} is live.")
        earlier = visit.read(promotion.predecessor, visit.study)
        back = f"Roll back to version {earlier.version}" if earlier else "Stop using it"
        if model.live and st.button(back):
            now = visit.write(promotion.roll_back, visit.study)
            done(f"Version {now.version} is live again." if now else "No model is live now.")
