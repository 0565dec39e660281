"""Finding the columns that hold answers, and reading a table with one for each reader."""

import re
from collections.abc import Collection
from unicodedata import normalize

from polypdesk.core.tables import limits
from polypdesk.core.tables.cells import key, quoted
from polypdesk.core.tables.headers import header_key, is_known, synonyms
from polypdesk.core.tables.read_row import LEVELS, is_label, is_opinion
from polypdesk.core.tables.sheet import Table, WhichColumn
from polypdesk.core.tables.workbook import SHEET_NAME

_LEVEL = re.compile(rf"\b({'|'.join(LEVELS)})(?![a-z])")
_READER = re.compile(rf"({'|'.join(LEVELS)}|reader|rater|observer) ?(\d*|[a-z])")
_SHARED = ("case", "file", "round", "aided", "made_at")


def label_columns(table: Table, also: Collection[str] = ()) -> list[str]:
    """The columns not yet spoken for that are headed like a reader or mostly hold answers."""
    found = []
    for header in table.places:
        unnamed = header == SHEET_NAME or re.fullmatch(r"column \d+", header)
        spoken_for = is_known(header) and header_key(header) not in also
        if unnamed or spoken_for or header in table.columns.values():
            continue
        filled = [text for text in table.under(header) if text][:500]
        known = sum(map(is_label, filled))
        answers = known * 2 > len(filled) or (known and _LEVEL.search(key(header)))
        if is_opinion(header) and (answers or _READER.fullmatch(key(header))):
            found.append(header)
    return found


def refuse_rival_labels(table: Table, headers: list[str]) -> None:
    """Where two columns hold answers, the one headed "label" may well be the ground truth."""
    taken = table.columns["label"]
    for rival in label_columns(table, synonyms("label")):
        if table.under(rival) != table.under(taken):
            both = f"Both {quoted(taken)} and {quoted(rival)}"
            raise WhichColumn(f"{both} could be the reader's label; choose one.", headers)


def lengthen(table: Table, readers: list[str]) -> Table:
    """The same reads with a row each, reader by reader."""
    shared = {name: header for name, header in table.columns.items() if name in _SHARED}
    taken = {*readers, *shared.values(), SHEET_NAME}
    if others := [header for header in table.places if header not in taken]:
        table.notes.append(f"Not taken for readers: {', '.join(map(quoted, others))}.")
    long = Table.of([*shared, "reader", "level", "label"])
    long.notes, long.refused = table.notes, table.refused
    long.source = list(table.places), shared
    common = [[row[table.places[header]] for header in shared.values()] for row in table.rows]
    for header in readers:
        level = found[1] if (found := _LEVEL.search(key(header))) else ""
        name = _reader_name(header)
        for line, cells, label in zip(table.lines, common, table.under(header), strict=True):
            if label:
                long.lines.append(line)
                long.rows.append([*cells, name, level, label])
        limits.within(len(long.rows), limits.MAX_ROWS, "reads")
    return long


def _reader_name(header: str) -> str:
    """EXPERT 1 becomes expert1, and Ann (novice) becomes Ann."""
    named = re.fullmatch(r"(.+?) ?\((.*)\)", normalize("NFKC", header))
    name = named[1] if named and key(named[2]) in LEVELS else header
    return name.lower().replace(" ", "") if re.fullmatch(r"[^\W\d_]+ ?\d+", name) else name
