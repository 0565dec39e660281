"""A pathology sheet: a diagnosis for a case, or for a patient's specimen."""

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from polypdesk.core.errors import Refused
from polypdesk.core.tables.cells import identifier, quoted
from polypdesk.core.tables.clashes import one_patient_a_case
from polypdesk.core.tables.dates import Dates
from polypdesk.core.tables.sheet import Parsed, open_table

FIELDS = ("case", "patient", "date", "specimen", "site", "histology")


class HistologyRow(NamedTuple):
    line: int
    case: str | None
    patient: str | None
    date: datetime.date | None
    specimen: str | None
    site: str | None
    text: str


def read_histology(
    path: Path, *, columns: Mapping[str, str] | None = None, day_first: bool | None = None
) -> Parsed[HistologyRow]:
    table = open_table(path, FIELDS, columns, needs=[["case", "patient"], ["histology"]])
    dates = Dates(table.column("date"), table.lines, day_first)
    rows = []
    values = table.cases("patient"), *map(table.column, FIELDS[1:])
    for line, *cells in zip(table.lines, *values, strict=True):
        case, patient, date, specimen, site, text = cells
        if not text:
            continue
        try:
            if not (case or patient):
                raise Refused(f"{quoted(text)} has neither a case nor a patient; fill one in")
            row = HistologyRow(
                line,
                identifier("case", case),
                identifier("patient", patient),
                dates.day(date),
                identifier("specimen", specimen),
                site or None,
                text,
            )
            rows.append(row)
        except Refused as cause:
            table.refused.append((line, str(cause)))
    if waiting := table.column("histology").count(""):
        table.notes.append(f"Rows left out because they have no diagnosis yet: {waiting:,}.")
    return table.parsed(one_patient_a_case(rows, table.refused))
