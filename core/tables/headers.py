"""Finding a table's header row, and which header names which field."""

import re
import tomllib
from collections.abc import Collection
from functools import lru_cache
from importlib.resources import files
from statistics import mode
from typing import NamedTuple

from polypdesk.core.tables.cells import clean, key
from polypdesk.core.tables.grid import Rows

# Only units and formats: "Diagnosis (optical)" is not "Diagnosis (pathology)".
_REMARK = re.compile(
    r"[(\[]((in )?[mc]m|s|secs?|[dmy]+\W[dmy]+\W[dmy]+|y/n|yes/no|optional|column \d+)[)\]]",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def header_key(header: str) -> str:
    words = key(_REMARK.sub("", header[:200]))
    return words.replace(" ", "").removesuffix("?")


_WORDS = tomllib.loads(files(__package__).joinpath("headers.toml").read_text("utf-8"))
_SYNONYMS = {field: [header_key(word) for word in words] for field, words in _WORDS.items()}
_KNOWN = {word for words in _SYNONYMS.values() for word in words} | {"id"}


def synonyms(field: str) -> list[str]:
    return _SYNONYMS.get(field) or [header_key(field)]


def is_known(header: str) -> bool:
    return header_key(header) in _KNOWN


class Header(NamedTuple):
    row: int
    places: dict[str, int]
    """Each column's place in a row, under a name that no other column has."""
    rank: tuple[int, int, int]
    """How much this looks like a table, to choose among separators and sheets."""
    second_table: bool


def find_header(head: Rows, chosen: Collection[str]) -> Header | None:
    """The row with most known headers; failing that, the first as wide as the rows below it."""
    filled = {i: cells for i, row in enumerate(head) if (cells := [c for c in row if clean(c)])}
    if not filled:
        return None
    usual = mode(len(cells) for cells in reversed(filled.values()))
    words = _KNOWN | {header_key(header) for header in chosen}

    def known(row: int) -> int:
        count = len({header_key(clean(cell)) for cell in filled[row]} & words)
        # A title such as "Date, 3 May" has a known word too.
        return count if count > 1 or len(filled[row]) >= usual - 1 else 0

    row = max(filled, key=lambda i: (known(i), len(filled[i]) >= usual))
    width = len(head[row])
    alike = sum(len(head[i]) == width for i in filled) if width > 1 else 0
    places, second_table = _places(head[row], head[row + 1 :])
    return Header(row, places, (known(row), alike, len(filled[row])), second_table)


def _places(cells: list[str], below: Rows) -> tuple[dict[str, int], bool]:
    """A block beyond an empty column that repeats a header is another table, and is left out."""
    blocks: list[list[tuple[str, int]]] = [[]]
    for place, cell in enumerate(cells):
        name = " ".join(clean(cell).split())
        if name or any(place < len(row) and clean(row[place]) for row in below):
            blocks[-1].append((name or f"column {place + 1}", place))
        elif blocks[-1]:
            blocks.append([])
    places: dict[str, int] = {}
    for block in blocks:
        if any(name in places for name, _ in block):
            return places, True
        for name, place in block:
            places[f"{name} (column {place + 1})" if name in places else name] = place
    return places, False
