"""Mounting one of the plain JavaScript modules of static/ in a page."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st
from pydantic_core import to_jsonable_python

STATIC = Path(__file__).with_name("static")


@cache
def _source(*patterns: str) -> str:
    paths = [path for pattern in patterns for path in sorted(STATIC.glob(pattern))]
    return "".join(path.read_text("utf-8") for path in paths)


def mount(
    module: str,
    data: dict[str, Any],
    *,
    key: str,
    focus: bool = False,
    on_message: Callable[[Any], None] | None = None,
) -> None:
    """Run `module`.js with `data`. What it passes to `tell` reaches `on_message`.

    Messages can be lost under load, so they only steer the page; data goes through routes.
    With `focus`, the keyboard goes to the widget as it arrives.
    """
    component = st.components.v2.component(
        "polypdesk", js=_source("loader.js"), css=_source("base.css", "styles/*.css")
    )

    def deliver() -> None:
        if on_message and (message := st.session_state[key].message) is not None:
            on_message(message)

    payload = {"module": module, "key": key, "focus": focus, "data": to_jsonable_python(data)}
    component(data=payload, key=key, on_message_change=deliver)
