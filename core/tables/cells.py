"""One cell's text: guarded on the way out, cleaned and understood on the way in."""

import re
import unicodedata
from collections.abc import Mapping
from typing import TypeVar

from polypdesk.core.errors import Refused

T = TypeVar("T")

# Apostrophes already there are guarded too, or the guard could not be undone exactly.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_KEPT_ZEROS = re.compile(r"""="([^"]*)"|'(\d+)""")
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)
_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"\+?(\d{1,9}([.,]\d+)?|[.,]\d+)(e[+-]?\d\d?)?")
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\ufeff\u200b\u200e\u200f\x1a"
_MISSING = {"", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "n.a.", "nan", "null", "\\n"}
_YES = ["yes", "y", "true", "t", "1", "1 0", "x", "oui", "vrai", "ja", "wahr", "waar", "si", "sim"]
_YES += ["verdadero", "verdadeiro", "vero"]
_NO = ["no", "n", "false", "f", "0", "0 0", "non", "faux", "nein", "falsch", "nee", "onwaar", "nao"]
_NO += ["falso"]
_TRUTH = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)


def as_text(value: str) -> str:
    """Keep a spreadsheet from running the value as a formula. Reading the table undoes this."""
    return "'" + value if _FORMULA.match(value) else value


def verbatim(cell: str) -> str:
    """Free text, in which "NA" or "-" may be meant."""
    if cell.startswith("'") and _FORMULA.match(cell):
        return cell[1:]
    return cell.strip(_SPACES).replace("\r\n", "\n")


def clean(cell: str) -> str:
    """The cell's value; empty if it is one of the usual marks for a missing one."""
    bare = cell.strip(_SPACES)
    if bare.lower() in _MISSING:
        return ""
    if bare[0] not in "='" and bare.isascii() and "\r" not in bare:
        return bare
    if kept := _KEPT_ZEROS.fullmatch(bare):
        return kept[1] or kept[2] or ""
    return unicodedata.normalize("NFC", verbatim(cell)).replace("\xa0", " ")


def sole_name(cell: str) -> str:
    """The case of a row that names nothing else, where "NA" or "Nan" can only be a name."""
    bare = cell.strip(_SPACES)
    return clean(cell) or (bare if bare.isalpha() else "")


def plain(text: str) -> str:
    """The text without accents or capitals."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def key(text: str) -> str:
    """Its words alone, for looking up. A question mark is doubt, so it stays."""
    return " ".join(re.findall(r"[^\W_]+|\?", plain(text)))


def quoted(text: str) -> str:
    """The value as a one-line message shows it."""
    line = " ".join(text.split())
    return f'"{line[:60]}…"' if len(line) > 60 else f'"{line}"'


def choice(field: str, text: str, words: Mapping[str, T], mend: str) -> T | None:
    if not text:
        return None
    try:
        return words[key(text)]
    except KeyError:
        raise Refused(f"{field} {quoted(text)} is not known; write {mend}") from None


def truth(field: str, text: str) -> bool | None:
    return choice(field, text, _TRUTH, "yes or no")


def identifier(field: str, text: str) -> str | None:
    if "+" in text and _ROUNDED.fullmatch(text):
        raise Refused(f"{field} {quoted(text)} has lost digits; format that column as text")
    if text.startswith("#") and _ERROR.fullmatch(text):
        raise Refused(f"{field} {quoted(text)} is a spreadsheet error; mend its formula")
    return text or None


def number(text: str) -> float | None:
    """A quantity that is never in the thousands, so that a comma in it is a decimal mark."""
    text = plain(text).strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def relative_path(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")
