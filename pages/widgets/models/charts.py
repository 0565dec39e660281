"""Plotly figures of a model: ROC, calibration, and loss and accuracy by epoch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import numpy as np
import streamlit as st

from polypdesk.core.models.figures import Figures
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.outcome import Epoch
from polypdesk.db.terms import Answer
from polypdesk.pages.widgets.agreement.charts import BLUE, CONFIG, INK, LINE, Spec, dark_layout
from polypdesk.pages.widgets.theme import COLOURS

MOST_POINTS = 400
_SHARE = {"range": [-0.02, 1.02], "tickformat": ".0%"}
_DIAGONAL = {
    "x": [0, 1],
    "y": [0, 1],
    "mode": "lines",
    "line": {"color": "#777", "dash": "dot", "width": 1},
    "showlegend": False,
    "hoverinfo": "skip",
}


def draw(spec: Spec, title: str, *, key: str = "") -> None:
    st.plotly_chart(spec, theme=None, config=CONFIG, key=f"models {key} {title}", alt=title)


def roc(figures: Figures) -> Spec:
    traces = [_DIAGONAL]
    for category, curve in figures.rocs.items():
        at = np.unique(np.linspace(0, len(curve.true_positives) - 1, MOST_POINTS).round())
        false, true = (each[at.astype(int)].tolist() for each in curve)
        traces.append(
            {
                "x": false,
                "y": true,
                "mode": "lines",
                "name": f"{CLASSES[category]} {curve.area:.2f}",
                "line": {"color": COLOURS[Answer(CLASSES[category])]},
            }
        )
    return _plot(
        traces, _axis("1 \N{MINUS SIGN} specificity", _SHARE), _axis("Sensitivity", _SHARE)
    )


def calibration(figures: Figures) -> Spec:
    bins = figures.reliability
    most = max(each.cases for each in bins)
    points = {
        "x": [each.confidence for each in bins],
        "y": [each.right for each in bins],
        "mode": "lines+markers",
        "name": "larger points hold more cases",
        "marker": {"color": BLUE, "size": [5 + 15 * (each.cases / most) ** 0.5 for each in bins]},
        "line": {"color": BLUE, "width": 1},
        "hovertext": [f"{each.right:.0%} right of {each.cases:,}" for each in bins],
        "hoverinfo": "text",
    }
    return _plot([_DIAGONAL, points], _axis("Confidence", _SHARE), _axis("Right", _SHARE))


def learning(curves: Sequence[Epoch], *, key: str, height: int = 320) -> None:
    """Loss and accuracy side by side, with a line for each fold."""
    measures: tuple[Literal["loss", "accuracy"], ...] = "loss", "accuracy"
    folds = defaultdict(list)
    for point in curves:
        folds[point.fold].append(point)
    last = max(point.epoch for point in curves)
    for column, measure in zip(st.columns(2), measures, strict=True):
        sides = ("training", measure, INK), ("validation", f"validation_{measure}", BLUE)
        traces = [
            {
                "x": [point.epoch for point in points],
                "y": [getattr(point, field) for point in points],
                "mode": "lines+markers",
                "name": name,
                "legendgroup": name,
                "showlegend": fold == min(folds),
                "line": {"color": colour, "width": 1.5},
                "marker": {"size": 4},
                "hovertemplate": f"Fold {fold + 1}, {name}: %{{y:.3f}}<extra></extra>",
            }
            for fold, points in folds.items()
            for name, field, colour in sides
        ]
        scale = _SHARE if measure == "accuracy" else {"rangemode": "tozero"}
        epochs = _axis("Epoch", {"dtick": max(1, last // 8)})
        with column:
            draw(_plot(traces, epochs, _axis(measure.title(), scale), height), measure, key=key)


def _axis(title: str, more: Spec) -> Spec:
    plain = {"gridcolor": LINE, "zerolinecolor": LINE, "automargin": True, "fixedrange": True}
    return {"title": {"text": title, "standoff": 8}, **plain, **more}


def _plot(traces: Sequence[Spec], across: Spec, up: Spec, height: int = 320) -> Spec:
    legend = {"orientation": "h", "y": 1, "yanchor": "bottom"}
    layout = dark_layout(height, xaxis=across, yaxis=up, showlegend=True, legend=legend)
    return {"data": [{"type": "scatter"} | trace for trace in traces], "layout": layout}
