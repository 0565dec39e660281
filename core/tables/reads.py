"""Reads made elsewhere: long and wide tables, Label Studio and CVAT, told apart by content."""

import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from polypdesk.core.collector import collector_paused
from polypdesk.core.tables import cvat, label_studio, limits
from polypdesk.core.tables.grid import ZIP, ZIP_ERRORS
from polypdesk.core.tables.long import long_reads
from polypdesk.core.tables.read_row import FIELDS, ImportedBox, ReadRow, WhoseFile
from polypdesk.core.tables.sheet import Parsed, Table, open_table
from polypdesk.core.tables.wide import label_columns, lengthen, refuse_rival_labels
from polypdesk.db.terms import Level

__all__ = ["FIELDS", "ImportedBox", "ReadRow", "WhoseFile", "read_reads"]

_JSON = re.compile(rb'\[[\[{\]]|\{"')


def read_reads(
    path: Path,
    *,
    columns: Mapping[str, str] | None = None,
    reader: str | None = None,
    level: Level | None = None,
    day_first: bool | None = None,
    meanings: Mapping[str, str] | None = None,
) -> Parsed[ReadRow]:
    """Rows keep the file's order, not that of time. `reader` and `level` fill gaps only."""
    with collector_paused():
        table = _as_long(path, columns or {}, reader)
        return long_reads(
            table, reader=reader, level=level, day_first=day_first, meanings=meanings or {}
        )


def _as_long(path: Path, chosen: Mapping[str, str], reader: str | None) -> Table:
    limits.size_of(path)
    with path.open("rb") as stream:
        head = stream.read(1024)
    marks = re.sub(rb"[^!-~]", b"", head)
    if _JSON.match(marks):
        return label_studio.from_json(path, chosen)
    if marks.startswith(b"<") or (head.startswith(ZIP) and _holds_cvat(path)):
        return cvat.from_xml(path)
    table = open_table(path, FIELDS, chosen, needs=[])
    if label_studio.is_csv_export(table):
        return label_studio.from_csv(table, chosen)
    if not table.columns.keys() & {"case", "file"}:
        raise table.lacks("case or file")
    labelled = "label" in table.columns
    if "reader" in table.columns or (labelled and (reader or chosen.get("label"))):
        readers = []
    else:
        readers = label_columns(table)
    if readers:
        return lengthen(table, readers)
    if not labelled:
        raise table.lacks("label")
    if "label" not in chosen:
        refuse_rival_labels(table, list(table.places))
    return table


def _holds_cvat(path: Path) -> bool:
    with suppress(*ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        return bool(cvat.annotations_in(archive))
    return False
