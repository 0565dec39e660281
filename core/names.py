"""Names that people type for users and studies."""

import unicodedata

from polypdesk.core.errors import Refused

MAX_NAME = 100


def fold(name: str) -> str:
    """The form in which two names count as the same."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def clean_name(name: str, of: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not name:
        raise Refused(f"Give the {of} a name.")
    if len(name) > MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise Refused(f"A {of}'s name is at most {MAX_NAME} printable characters.")
    return name
