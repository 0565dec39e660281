"""Learning curves and LC-CUSUM from practice."""

import plotly.graph_objects as go
import streamlit as st

from polypdesk.core.names import counted
from polypdesk.core.practice.curves import WINDOW, Learner, learners
from polypdesk.pages.widgets.listing import listing
from polypdesk.pages.widgets.visit import Visit

LINE, FAINT, LIMIT = "#8db6ff", "#909090", "#2bbf95"


def learning(visit: Visit) -> None:
    visit.heading("Progress in practice")
    found = {learner.code: learner for learner in visit.read(learners, visit.study)}
    if not found:
        st.info("Curves appear here once a practice case has been answered.")
        return
    everyone = visit.is_reviewer
    code = visit.user.code if visit.user.code in found else next(iter(found))
    if everyone:
        code = st.selectbox(
            "Reader",
            list(found),
            list(found).index(code),
            format_func=lambda each: found[each].name,
            width=320,
            label_visibility="collapsed",
        )
    _one(found[code])
    if everyone:
        st.header("Everyone", anchor=False)
        listing([_summary(learner) for learner in found.values()])
    else:
        st.caption("Only you and the reviewers can see this.")


def _one(learner: Learner) -> None:
    curve, cusum, classes = st.columns([5, 5, 4], gap="medium")
    with curve:
        st.header("Learning curve", anchor=False)
        figure = _figure(list(learner.curve), "Answer", f"Right, of the last {WINDOW}", "%{y:.0%}")
        figure.update_traces(marker_color=[FAINT if aided else LINE for aided in learner.aided])
        _draw(figure.update_yaxes(range=[-0.03, 1.03], tickformat=".0%"), "Learning curve")
        st.caption(
            f"{sum(learner.right):,} of {counted(len(learner.right), 'answer')} named the label."
            + " Grey points are cases whose label had been seen before." * any(learner.aided)
        )
    with cusum:
        st.header("Neoplastic or not (LC-CUSUM)", anchor=False)
        scores, limits = list(learner.cusum.scores), list(learner.cusum.limits)
        figure = _figure(scores, "New case with histology", "Score", "%{y:.2f}")
        dashed = {"color": LIMIT, "dash": "dash"}
        figure.add_scatter(x0=1, y=limits, mode="lines", line=dashed, name="Limit")
        figure.update_layout(showlegend=False)
        _draw(figure.update_yaxes(range=[-0.1, max([1, *limits, *scores]) * 1.12]), "LC-CUSUM")
        st.caption(
            f"{_standing(learner).capitalize()}. The score rises with each right call of "
            "neoplastic (serrated, adenoma, cancer) against not, and falls with a wrong one or "
            "none. At the dashed limit, an error rate of 10% fits much better than 20%. Only a "
            "first sight of a case counts. Stills cannot certify competence."
        )
    with classes:
        st.header("By class", anchor=False)
        rows = [
            {
                "Class": each.label,
                "Right": f"{each.right:,} of {each.answered:,}",
                "Mistaken for": each.mistaken_for or "",
            }
            for each in learner.classes
        ]
        if rows:
            listing(rows)
        masked = len(learner.right) - sum(each.answered for each in learner.classes)
        left_out = f" Left out: {counted(masked, 'answer')} to cases that you have yet to read."
        st.caption("Weak classes come up more often." + left_out * bool(masked))


def _standing(learner: Learner) -> str:
    if reached := learner.cusum.reached_at:
        return f"reached the limit after {counted(reached, 'case')}"
    return f"below the limit after {counted(len(learner.cusum.scores), 'case')}"


def _summary(learner: Learner) -> dict[str, object]:
    weakest = min(learner.classes, key=lambda each: each.right / each.answered, default=None)
    return {
        "Reader": learner.name,
        "Answers": len(learner.right),
        "Right": f"{sum(learner.right) / len(learner.right):.0%}",
        f"Right, of the last {WINDOW}": f"{learner.curve[-1]:.0%}",
        "Weakest class": str(weakest.label) if weakest and weakest.mistaken_for else "",
        "LC-CUSUM": _standing(learner),
    }


def _figure(values: list[float], across: str, up: str, hover: str) -> go.Figure:
    trace = go.Scatter(
        x=list(range(1, len(values) + 1)),
        y=values,
        mode="lines+markers",
        line_color=LINE,
        marker_size=5,
        hovertemplate=f"{across} %{{x}}: {hover}<extra></extra>",
    )
    figure = go.Figure(trace).update_xaxes(title=across, range=[0, max(10, len(values) + 1)])
    return figure.update_yaxes(title=up).update_layout(margin={"t": 10, "b": 0, "l": 0, "r": 0})


def _draw(figure: go.Figure, title: str) -> None:
    st.plotly_chart(figure, height=280, config={"displayModeBar": False}, alt=title)
