"""Plotly figures for the exhibits."""

import html
from typing import Any

from polypdesk.core.agreement.exhibits import Table
from polypdesk.pages.widgets.theme import COLOURS

CONFIG = {"displayModeBar": False, "doubleClick": False, "showTips": False}
INK, LINE, BLUE = "#ececec", "#3a3a3a", "#8db6ff"
LONGEST_NAME = 34

Spec = dict[str, Any]


def _text(name: str) -> str:
    """Plotly reads a few HTML tags, links among them, and the entities that hide them."""
    return html.escape(name, quote=False)


def _label(name: str) -> str:
    if name in COLOURS:
        return f'<span style="color:{dict[str, str](COLOURS.items())[name]}">\u25cf</span> {name}'
    half = LONGEST_NAME // 2
    return _text(name if len(name) <= LONGEST_NAME else f"{name[:half]}\u2026{name[1 - half :]}")


def dark_layout(height: int, **more: Any) -> Spec:
    return {
        "template": {},
        "height": height,
        "margin": {"l": 0, "r": 12, "t": 24, "b": 8},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"color": INK, "size": 13, "family": "Source Sans, sans-serif"},
        "hoverlabel": {"bgcolor": "#242424", "font": {"color": INK}},
        "showlegend": False,
        **more,
    }


def _names(names: Any, **more: Any) -> Spec:
    """An axis of numbered places, so that two names that look alike never share one."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [_label(name) for name in names],
        "ticklabelstandoff": 6,
        "automargin": True,
        "fixedrange": True,
        "showgrid": False,
        "zeroline": False,
        **more,
    }


def intervals(table: Table) -> Spec | None:
    """Points with their 95% intervals: a panel for each plotted column."""
    panels = {column: points for column in table.plotted if (points := table.points(column))}
    if not panels:
        return None
    names = list(dict.fromkeys(name for points in panels.values() for name, _ in points))
    layout = dark_layout(60 + 24 * len(names), yaxis=_names(names, range=[len(names) - 0.5, -0.5]))
    layout["annotations"], traces = [], []
    for at, (column, points) in enumerate(panels.items()):
        found, axis = [figure.estimate for _, figure in points], str(at + 1) * bool(at)
        values = [each.value or 0 for each in found]
        lows = [each.value or 0 if each.low is None else each.low for each in found]
        highs = [each.value or 0 if each.high is None else each.high for each in found]
        errors = {
            "array": [high - value for high, value in zip(highs, values, strict=True)],
            "arrayminus": [value - low for low, value in zip(lows, values, strict=True)],
        }
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "xaxis": f"x{axis}",
                "x": values,
                "y": [names.index(name) for name, _ in points],
                "error_x": errors | {"color": BLUE, "width": 0},
                "marker": {"color": BLUE, "size": 9},
                "hovertext": [_text(f"{name}: {figure}") for name, figure in points],
                "hoverinfo": "text",
            }
        )
        start, end = at / len(panels), (at + 1) / len(panels) - 0.03
        layout[f"xaxis{axis}"] = {
            "domain": [start, end],
            "range": [min(0, *lows) - 0.03, 1.03],
            "tickformat": ".0%" if points[0][1].unit else ".1f",
            "gridcolor": LINE,
            "zerolinecolor": LINE,
            "automargin": True,
            "fixedrange": True,
        }
        place = {"x": (start + end) / 2, "y": 1, "xref": "paper", "yref": "paper"}
        anchors = {"xanchor": "center", "yanchor": "bottom", "showarrow": False}
        layout["annotations"].append({"text": column} | place | anchors)
    return {"data": traces, "layout": layout}
