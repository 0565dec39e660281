"""A short table, which looks like those of the figures and which a screen reader can read."""

from collections.abc import Mapping, Sequence
from html import escape

import streamlit as st

from polypdesk.core.names import is_amount
from polypdesk.pages.widgets.theme import COLOURS

_DOTS = {str(answer): f'<i style="background:{colour}"></i>' for answer, colour in COLOURS.items()}


def listing(rows: Sequence[Mapping[str, object]]) -> None:
    head = "".join(_cell("th", name, value) for name, value in rows[0].items())
    body = "".join(f"<tr>{''.join(_cell('td', v, v) for v in row.values())}</tr>" for row in rows)
    st.html(
        f'<div style="overflow-x:auto"><table class="listing"><tr>{head}</tr>{body}</table></div>'
    )


def _cell(tag: str, content: object, like: object) -> str:
    text = f"{content:,}" if isinstance(content, int) else str(content)
    side = ' class="number"' * (isinstance(like, int) or is_amount(str(like)))
    return f"<{tag}{side}>{_DOTS.get(text, '')}{escape(text)}</{tag}>"
