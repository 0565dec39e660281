"""Starting a training, and following whichever job the study's models have."""

from collections.abc import Sequence
from typing import Literal, NoReturn, get_args

import streamlit as st

from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import automatic, exhibits, orders, readiness
from polypdesk.core.names import counted
from polypdesk.core.network.recipe import RECIPES, Optimiser, Recipe, Split
from polypdesk.db.tables import Job
from polypdesk.db.terms import JobState
from polypdesk.pages.widgets.models import charts
from polypdesk.pages.widgets.outcome import show_job
from polypdesk.pages.widgets.theme import plain
from polypdesk.pages.widgets.visit import Visit, done, refusals

CURVE_SECONDS = 1
FOLLOWED = "models followed job"
DONE: dict[str, str] = {
    Kind.MODEL_TEST: "Done. The figures are below, under Test on a study.",
    Kind.EXPERIMENTS: "Done. The figures are below, under Experiments.",
}


def panel(visit: Visit) -> None:
    job = visit.read(orders.latest, visit.study)
    with st.container(border=True):
        if job and job.state in ledger.OPEN:
            _follow(visit, job)
            return
        _start(visit)
        if job:
            _ended(visit, job)


def _start(visit: Visit) -> None:
    study, lacking = visit.study, visit.read(readiness.shortfall, visit.study)
    with visit.home.db.read() as session:
        fresh, every = automatic.new_labels(session, study), automatic.interval(session, study)
    with st.container(horizontal=True, vertical_alignment="center"):
        if lacking or fresh is None:
            st.markdown(lacking or "There are enough labels for a first model.", width="stretch")
        else:
            news = counted(fresh, "new label") if fresh else "No new label"
            st.markdown(f"{news} since the last training began.", width="stretch")
        _retraining(visit, every)
        recipe, seed = _recipe()
        # Any other recipe can take from minutes to days.
        quick = recipe == RECIPES["default"]
        wanted = buttons(visit, "Train", Kind.TRAINING, [recipe], quick=quick, off=bool(lacking))
    carry_out(visit, wanted, [recipe], seed)


def buttons(
    visit: Visit, label: str, kind: Kind, recipes: Sequence[Recipe], *, quick: bool, off: bool
) -> Kind | None:
    """Work that is not known to be quick can start only once its time has been estimated."""
    known = quick or bool(_estimate(visit, recipes))
    look: Literal["primary", "secondary"] = "secondary" if known else "primary"
    estimate = st.button("Estimate the time", type=look, disabled=off, key=f"estimate {kind}")
    if known and st.button(label, type="primary", disabled=off):
        return kind
    return Kind.ESTIMATE if estimate else None


def carry_out(visit: Visit, kind: Kind | None, recipes: Sequence[Recipe], seed: int = 0) -> None:
    if expected := _estimate(visit, recipes):
        st.info(plain(expected))
    if kind:
        with refusals():
            started(visit.write(orders.ask, visit.study, kind, *recipes, seed=seed))


def started(job: Job) -> NoReturn:
    st.session_state[FOLLOWED] = job.code
    done("Started. Its progress is at the top of the page.")


def _recipe() -> tuple[Recipe, int]:
    """The choices outlive the job that hides this panel."""
    label = f"Recipe: {st.session_state.get('recipe', 'default')}"
    with st.popover(label, key="recipe choices"):
        name = st.selectbox("Recipe", list(RECIPES), key="recipe", persist_state="session")
        base = RECIPES[name]
        changes = {
            field: st.segmented_control(
                field.title(),
                get_args(choices),
                default=getattr(base, field),
                required=True,
                key=f"{field} {name}",
                persist_state="session",
            )
            for field, choices in (("optimiser", Optimiser), ("split", Split))
        }
        changes["epochs"] = st.number_input(
            "Epochs", 1, 1000, base.epochs, key=f"epochs {name}", persist_state="session"
        )
        seed = st.number_input("Seed", 0, orders.MAX_SEED, key="seed", persist_state="session")
        recipe = orders.recipe_named(name, changes)
        st.caption(plain(exhibits.recipe_words(vars(recipe))))
    return recipe, seed


def _retraining(visit: Visit, every: int) -> None:
    label = f"Retrains after {counted(every, 'new label')}" if every else "Retraining: off"
    with st.popover(label), st.form("retraining", border=False):
        wanted = st.number_input(
            "New labels that start the default recipe (0 for never)",
            0,
            automatic.MOST,
            every,
            key=f"retrain {visit.study.code} {every}",
        )
        if not visit.home.settings.retrain:
            st.warning("This server starts no training by itself: POLYPDESK_RETRAIN is false.")
        if st.form_submit_button("Save"):
            visit.write(automatic.set_interval, visit.study, wanted)
            done("Saved.")


def _estimate(visit: Visit, recipes: Sequence[Recipe]) -> str | None:
    job = visit.read(orders.latest, visit.study)
    if not job or job.kind != Kind.ESTIMATE or st.session_state.get(FOLLOWED) != job.code:
        return None
    report = ledger.report_of(job)
    return report.notes[0] if report and orders.Order.of(job).recipes == tuple(recipes) else None


def _follow(visit: Visit, job: Job) -> None:
    st.session_state[FOLLOWED] = job.code
    st.write(f"**{job.kind}**")
    show_job(visit, job)
    st.fragment(_curves, run_every=CURVE_SECONDS)(visit, job.code)


def _curves(visit: Visit, code: str) -> None:
    job = visit.read(ledger.get_job, code)
    if steps := [line.partition("UTC")[2].strip() for line in job.log[-4:]]:
        st.caption(plain(" · ".join(steps)))
    if curves := orders.live_curves(visit.home, job):
        charts.learning(curves, key="live", height=240)


def _ended(visit: Visit, job: Job) -> None:
    """A success is told only to whoever watched; what went wrong stays until the next job."""
    if report := ledger.report_of(job):
        if job.kind != Kind.ESTIMATE and st.session_state.get(FOLLOWED) == job.code:
            st.success(plain(" ".join([DONE.get(job.kind, "Done."), *report.notes])))
        for each in report.refused:
            st.warning(plain(f"{each.file} was not run. {each.reason}"))
        return
    if job.state == JobState.FAILED and job.outcome:
        st.error(plain(f"{job.kind}: {job.outcome['cause']}"))
    else:
        st.caption(f"{job.kind}: cancelled.")
    if job.kind in (Kind.TRAINING, Kind.EXPERIMENTS) and st.button("Resume"):
        with refusals():
            visit.write(ledger.retry, job)
            st.rerun()
