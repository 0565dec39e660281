"""A manifest: what is known about each file of an import."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from polypdesk.core.errors import Refused
from polypdesk.core.tables.cells import (
    choice,
    identifier,
    key,
    number,
    plain,
    quoted,
    relative_path,
    truth,
)
from polypdesk.core.tables.clashes import one_patient_a_case, without_clashes
from polypdesk.core.tables.dates import Dates
from polypdesk.core.tables.sheet import Parsed, open_table
from polypdesk.db.terms import Light

FIELDS = (
    "file", "case", "patient", "date", "specimen", "light", "magnified", "site", "size", "histology"
)  # fmt: skip
MAX_SIZE_MM = 200

_LIGHT_WORDS = {
    Light.WHITE: "WL, WLI, WLE, HD-WL, HDWL, HD-WLE, white, white light imaging",
    Light.NARROW_BAND: "NBI, BLI, BLI-bright, narrowband, narrow-band imaging, narrow-band light, "
    "blue light imaging, blue laser imaging",
    Light.ENHANCED: "LCI, FICE, i-scan, iscan, TXI, enhanced, linked colour imaging, "
    "linked color imaging",
    Light.DYE: "chromo, chromoendoscopy, dye spray, indigo carmine, methylene blue, crystal violet",
    Light.UNKNOWN: "not known",
}
_LIGHTS = {
    key(word): light for light, words in _LIGHT_WORDS.items() for word in [light, *words.split(",")]
}


class ManifestRow(NamedTuple):
    line: int
    file: str
    case: str | None
    patient: str | None
    date: datetime.date | None
    specimen: str | None
    light: Light | None
    magnified: bool | None
    site: str | None
    size_mm: float | None
    histology: str | None


def read_manifest(
    path: Path, *, columns: Mapping[str, str] | None = None, day_first: bool | None = None
) -> Parsed[ManifestRow]:
    table = open_table(path, FIELDS, columns, needs=[["file"]])
    dates = Dates(table.column("date"), table.lines, day_first)
    unit = "cm" if key(table.columns.get("size", "")).endswith("cm") else "mm"
    rows = []
    for line, *cells in zip(table.lines, *map(table.column, FIELDS), strict=True):
        file, case, patient, date, specimen, light, magnified, site, size, histology = cells
        try:
            if not file:
                raise Refused("the file is missing; name it, or delete the row")
            row = ManifestRow(
                line,
                relative_path(file),
                identifier("case", case),
                identifier("patient", patient),
                dates.day(date),
                identifier("specimen", specimen),
                _light(light),
                _magnified(magnified),
                site or None,
                _millimetres(size, unit),
                histology or None,
            )
            rows.append(row)
        except Refused as cause:
            table.refused.append((line, str(cause)))
    rows = without_clashes(
        rows,
        table.refused,
        subject=lambda row: row.file,
        claim=lambda row: row[1:],
        cause=lambda row: f"{quoted(row.file)} is listed again with other details; keep one row",
    )
    once = {row.file: row for row in reversed(rows)}
    parsed = table.parsed(one_patient_a_case(sorted(once.values()), table.refused))
    named = dict(zip(table.lines, table.column("file"), strict=True))
    files = {
        n: relative_path(name) for n, name in parsed.refused_keys.items() if named.get(n, name)
    }
    return replace(parsed, refused_keys=files)


@lru_cache(maxsize=256)
def _light(text: str) -> Light | None:
    return choice("light", text, _LIGHTS, "WL, NBI, BLI, LCI, FICE, i-scan, dye or unknown")


@lru_cache(maxsize=256)
def _magnified(text: str) -> bool | None:
    return truth("magnified", text)


@lru_cache(maxsize=1024)
def _millimetres(text: str, unit: str) -> float | None:
    """Of several dimensions, the greatest: that is what a lesion's size means."""
    if not text:
        return None
    words = plain(text).removesuffix(".")
    if words.endswith(("mm", "cm")):
        words, unit = words[:-2], words[-2:]
    sides = [number(side) or 0 for side in re.split(r"[x\u00d7]", words)]
    if all(sides):
        size = round(max(sides) * (10 if unit == "cm" else 1), 3)
        if size <= MAX_SIZE_MM:
            return size
    raise Refused(f'size {quoted(text)} is not one size up to {MAX_SIZE_MM} mm; write it as "5 mm"')
