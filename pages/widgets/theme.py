"""Colours, and keeping users' text as text."""

import re
from typing import Any

from polypdesk.db.terms import Answer

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
COLOURS = {
    Answer.NORMAL: "#2bbf95",
    Answer.HYPERPLASTIC: "#56b4e9",
    Answer.SERRATED: "#f0e442",
    Answer.ADENOMA: "#f07b2e",
    Answer.CANCER: "#dd8ab8",
    Answer.OTHER: "#c9c9c9",
    Answer.CANNOT_ASSESS: "#909090",
}

THEME: dict[str, Any] = {
    "theme.base": "dark",
    "theme.primaryColor": "#3f74d1",
    "theme.backgroundColor": "#161616",
    "theme.secondaryBackgroundColor": "#242424",
    "theme.textColor": "#ececec",
    "theme.linkColor": "#8db6ff",
    "theme.baseFontSize": 15,
    "theme.headingFontSizes": ["1.7rem", "1.15rem", "1rem"],
}


def plain(text: object) -> str:
    """Text that Streamlit shows as it is wherever it reads Markdown: no image, link or emoji."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # Emoji codes and bare addresses are found after unescaping; a word joiner hides them.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)
