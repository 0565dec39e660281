"""Names of users, studies and cases."""

import itertools
import re
import unicodedata
from collections.abc import Container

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


def unused_name(name: str, taken: Container[str]) -> str:
    """The name itself if it is free; otherwise it with a number."""
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_amount(text: str) -> bool:
    """Whether it reads as "10 of 26" or "38%" do, which a table aligns as it does numbers."""
    return re.fullmatch(r"[\d,]+( of [\d,]+|%)", text) is not None


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    for unit, size in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * size:
            return counted(round(seconds / size), unit)
    return counted(max(1, round(seconds)), "second")
