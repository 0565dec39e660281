"""The sections of the Models page, under a version's headline figures."""

from collections.abc import Sequence

import streamlit as st

from polypdesk.core.agreement import report
from polypdesk.core.agreement.exhibits import Table
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import exhibits, experiments, scores, testing, transfer
from polypdesk.core.models.readers import beside_readers
from polypdesk.core.models.scores import Scored, Visible
from polypdesk.core.names import counted
from polypdesk.core.network.outcome import Epoch
from polypdesk.core.network.recipe import RECIPES
from polypdesk.db.tables import Model
from polypdesk.pages.widgets.agreement.charts import intervals
from polypdesk.pages.widgets.heatmap import heatmap
from polypdesk.pages.widgets.importing import Draft
from polypdesk.pages.widgets.models import charts, training
from polypdesk.pages.widgets.theme import COLOURS, plain
from polypdesk.pages.widgets.visit import Visit, refusals

MOST_VERSIONS = 20


def headlines(model: Model, found: Visible) -> None:
    if found.rows:
        st.html(report.markup("part.html", headlines=exhibits.headlines(found.rows)))
    if cautions := exhibits.cautions(model, found):
        st.markdown(f":small[:yellow[{plain(' '.join(cautions))}]]")


def table(exhibit: Table) -> None:
    st.caption(plain(exhibit.note))
    if exhibit.rows:
        st.html(report.markup("part.html", table=exhibit, colours=COLOURS))
        if spec := intervals(exhibit):
            charts.draw(spec, exhibit.title)


def by_class(figures: Scored, *, key: str = "") -> None:
    table(exhibits.by_class(figures))
    left, right = st.columns(2, gap="large")
    with left:
        matrix = exhibits.confusion(figures)
        st.header(matrix.title, anchor=False)
        st.caption(plain(matrix.note))
        heatmap(matrix, key=f"models confusion {key}")
    with right:
        st.header("By label source", anchor=False)
        table(exhibits.by_source(figures))


def roc(figures: Scored) -> None:
    left, right = st.columns(2, gap="large")
    with left:
        st.caption("Each class against the others, with the area under its curve.")
        charts.draw(charts.roc(figures), "ROC curves")
    with right:
        st.caption("On the dotted line, a call made with 80% confidence is right 80% of the time.")
        charts.draw(charts.calibration(figures), "Calibration")


def curves(model: Model) -> None:
    if points := model.metrics.get("curves"):
        probed = " This recipe starts from a fitted linear probe, so flat lines are usual."
        st.caption(
            "A line for each fold. Validation is on a fold other than the scored one."
            + probed * model.recipe["probe"]
        )
        charts.learning([Epoch(**point) for point in points], key="saved")
    else:
        st.caption("This model was trained elsewhere, and its curves did not come with it.")


def readers(visit: Visit, rows: Scored) -> None:
    table(visit.read(beside_readers, rows))


def history(visit: Visit, versions: Sequence[Model]) -> None:
    table(visit.read(exhibits.history, versions[:MOST_VERSIONS]))
    if older := len(versions[MOST_VERSIONS:]):
        st.caption(f"And {counted(older, 'older version')}, in the list above.")


def other_studies(visit: Visit, model: Model) -> None:
    st.caption(
        "Cases that share a picture, a near-duplicate or a video with the training are left out, "
        "with their groups. Patient ids belong to one study, so they are not compared."
    )
    imported = model.snapshot_id is None
    others = {each.code: each for each in visit.studies if imported or each.id != model.study_id}
    if not others:
        st.info("Import another hospital's labelled frames as a second study, and test it here.")
    elif visit.is_admin and model.has_weights:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            code = st.selectbox("Test on", others, format_func=lambda c: others[c].name, width=320)
            wanted = st.button("Run the test")
        if wanted:
            with refusals():
                training.started(visit.write(testing.ask, model, others[code]))
    for study in visit.read(scores.tested_on, model):
        found = visit.read(scores.visible, model, study.id)
        st.header(f"On {plain(study.name)}", anchor=False)
        if left_out := model.metrics.get("left_out", {}).get(study.code):
            st.caption(f"Left out for sharing a group: {counted(left_out, 'case')}.")
        headlines(model, found)
        if found.rows:
            by_class(found.rows, key=study.code)


def comparison(visit: Visit) -> None:
    compared = visit.read(experiments.compared, visit.study)
    if compared:
        table(visit.read(exhibits.comparison, compared))
    else:
        st.caption(
            "The paper's baselines, optimisers and ablations, scored on this study's folds. With a "
            "frozen trunk a CPU can afford them; those named paper need a GPU. No model is saved."
        )
    if visit.is_admin:
        names = st.multiselect(
            "Recipes to compare",
            list(RECIPES),
            experiments.USUAL,
            key="compared recipes",
            persist_state="session",
        )
        chosen = [RECIPES[name] for name in names]
        quick = all(recipe.frozen for recipe in chosen)
        with st.container(horizontal=True):
            wanted = training.buttons(
                visit, "Compare them", Kind.EXPERIMENTS, chosen, quick=quick, off=not chosen
            )
        training.carry_out(visit, wanted, chosen)


def importing(visit: Visit) -> None:
    st.caption(
        "A model exported from Polypdesk. Nothing in it is run or unpickled. It does not go live "
        "by itself, and is neither scored nor shown on the cases that it was trained on."
    )
    draft = Draft(visit, Kind.MODEL_IMPORT)
    upload = draft.uploader("Drop the model's zip here.")
    if upload and st.button("Import the model", type="primary"):
        with refusals():
            job = visit.write(transfer.ask, visit.study, visit.home, upload)
            draft.state.clear()
            training.started(job)
