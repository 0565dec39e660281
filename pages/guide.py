"""The Guide page: the schemes side by side."""

from html import escape

import streamlit as st

from polypdesk.core.reading.schemes import SCHEMES, Feature, Option, Scheme
from polypdesk.pages.widgets import schematics
from polypdesk.pages.widgets.visit import Visit

STYLE = """<style>
.scheme { width: 100%; table-layout: fixed; border-collapse: collapse; font-size: 0.9rem; }
.scheme th, .scheme td { padding: 4px 6px; text-align: left; vertical-align: top; }
.scheme img { display: block; width: 100%; max-width: 220px; margin-bottom: 3px;
  border-radius: 5px; }
.scheme .points { color: #8db6ff; }
</style>"""
LAYOUT = ((("nice",), ("sano", "wasp")), (("jnet",), ("paris",)), (("kudo",),))


def render(visit: Visit) -> None:
    visit.heading("Guide to the schemes")
    st.caption(
        "A memory aid, for research and teaching. The drawings are schematic, and the wording has "
        "not been reviewed by a clinician. NICE and Sano cannot tell serrated from hyperplastic; "
        "WASP can. Traditional serrated adenomas count as serrated, but often look like NICE 2."
    )
    st.html(STYLE)
    for row in LAYOUT:
        for column, keys in zip(st.columns(len(row)), row, strict=True):
            for scheme in (SCHEMES[key] for key in keys):
                with column.card(scheme.name, caption=scheme.about):
                    st.html(f'<table class="scheme">{_rows(scheme)}</table>')


def _rows(scheme: Scheme) -> str:
    first = scheme.feature[0]
    if first.option[0].value == "yes":
        rows = [
            [f"<th>{escape(feature.name)}</th>" for feature in scheme.feature],
            [_cell(feature, feature.option[0]) for feature in scheme.feature],
        ]
    else:
        rows = [[f"<th>Type {escape(option.value)}</th>" for option in first.option]]
        rows += [[_cell(each, option) for option in each.option] for each in scheme.feature]
        rows.append([f'<td class="points">→ {escape(kind.meaning)}</td>' for kind in scheme.type])
    if scheme.key == "nice":
        names = ["", *(feature.name for feature in scheme.feature), ""]
        for row, name in zip(rows, names, strict=True):
            row.insert(0, f'<td style="width: 5em"><b>{escape(name)}</b></td>')
    return "".join(f"<tr>{''.join(row)}</tr>" for row in rows)


def _cell(feature: Feature, option: Option) -> str:
    drawing = schematics.address(feature.key, option.value)
    return f'<td><img src="{drawing}" alt="">{escape(option.criterion)}</td>'
