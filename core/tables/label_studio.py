"""Label Studio's JSON, JSON-MIN and CSV exports, as a table with a row for each annotation."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import msgspec
from msgspec import Struct

from polypdesk.core.errors import Refused
from polypdesk.core.reading.schemes import CHOICES
from polypdesk.core.tables import limits
from polypdesk.core.tables.answers import JOINER, SHAPE_LABELS
from polypdesk.core.tables.cells import as_text, key, quoted, relative_path
from polypdesk.core.tables.long import OUTLINES, Box, around
from polypdesk.core.tables.read_row import SKIPPED
from polypdesk.core.tables.sheet import Table, WhichColumn, map_columns
from polypdesk.core.tables.wide import label_columns, refuse_rival_labels

_CONTROLS = ("label", "level", "round", "aided", "note", "flagged", *CHOICES)
_OWN = ("case", "file", "reader", "made_at", "seconds", "aided", "cancelled", "boxes", SHAPE_LABELS)
_IMAGE = re.compile(r"\.(jpe?g|png|bmp|tiff?|webp|dcm|mp4)(\?|$)|^/data/", re.IGNORECASE)
_STORED = re.compile(
    r"/data/local-files/?\?d=([^&]*)|(?:/data/|^)upload/\d+/(?:[0-9a-f]{8}-)?([^?]*)"
)
_SHAPES = re.compile(r"(rectangle|polygon|ellipse|brush|keypoint)(labels)?|labels")
_DRAWN = re.compile(r'"(width|points|rle|radiusX)"')
_URL = re.compile(r"[a-z][a-z0-9-]+://[^/]*/([^?]*)")


class _Value(Struct, gc=False):
    choices: tuple[str, ...] = ()
    text: list[str] | str | None = None
    x: float | None = None
    y: float = 0
    width: float = 0
    height: float = 0
    rotation: float | None = None
    points: tuple[tuple[float, float], ...] = ()
    rectanglelabels: tuple[str, ...] = ()
    polygonlabels: tuple[str, ...] = ()
    ellipselabels: tuple[str, ...] = ()
    brushlabels: tuple[str, ...] = ()
    keypointlabels: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def names(self) -> tuple[str, ...]:
        drawn = self.rectanglelabels or self.polygonlabels or self.ellipselabels
        return drawn or self.brushlabels or self.keypointlabels or self.labels


class _Result(Struct, gc=False):
    from_name: str = ""
    to_name: str = ""
    type: str = ""
    origin: str | None = None
    item_index: int = 0
    value: _Value | None = None


class _User(Struct, gc=False):
    id: int | None = None
    email: str | None = None
    username: str | None = None


class _Annotation(Struct, gc=False):
    completed_by: int | str | _User | None = None
    result: tuple[_Result, ...] | None = None
    was_cancelled: bool = False
    created_at: str | None = None
    updated_at: str | None = None
    lead_time: float | None = None
    parent_prediction: int | None = None


class _Task(Struct, gc=False):
    data: dict[str, Any]
    annotations: tuple[_Annotation, ...] = ()
    predictions: tuple[msgspec.Raw, ...] = ()


class _Flat(Struct, gc=False):
    annotation_id: int | str | None
    annotator: int | str | None


def image_name(address: str) -> str:
    """The path or name that Label Studio was given, from the address it shows the image at."""
    if found := _STORED.search(address) or _URL.match(address):
        address = found[found.lastindex or 0]
    return relative_path(unquote(address)).lstrip("/")


def is_csv_export(table: Table) -> bool:
    return {"annotation id", "annotator"} <= set(map(key, table.places))


def from_json(path: Path, chosen: Mapping[str, str]) -> Table:
    """Annotations are numbered from 1, in the file's order. Each control is a column."""
    tasks = _tasks(path)
    if isinstance(tasks, Table):
        return from_csv(tasks, chosen)
    annotations = [annotation for task in tasks for annotation in task.annotations]
    limits.within(len(annotations), limits.MAX_ROWS, "annotations")
    results = (result for annotation in annotations for result in annotation.result or ())
    controls = dict.fromkeys(r.from_name for r in results if r.type in ("choices", "textarea"))
    limits.within(len(annotations) * len(controls), limits.MAX_CELLS, "cells")
    places = {name: place for place, name in enumerate(controls, len(_OWN))}
    keys = dict.fromkeys(name for task in tasks for name in task.data)
    naming = map_columns([k for k in keys if k != "id"], ("case", "file"), chosen)
    table = Table({f"({name})": place for place, name in enumerate(_OWN)} | places)
    blank = [""] * len(places)
    for task in tasks:
        images = _images(task.data, naming.get("file"))
        case = task.data.get(naming.get("case", ""))
        start = ["" if case is None else str(case), next(iter(images.values()), "")]
        for annotation in task.annotations:
            aided = annotation.parent_prediction is not None
            row = [
                *start,
                _reader(annotation.completed_by),
                annotation.updated_at or annotation.created_at or "",
                "" if annotation.lead_time is None else str(annotation.lead_time),
                "",
                "yes" if annotation.was_cancelled or not annotation.result else "",
                "",
                "",
                *blank,
            ]
            boxes = []
            for result in annotation.result or ():
                aided = aided or result.origin in ("prediction", "prediction-changed")
                if (value := result.value) is None:
                    continue
                if result.type in ("choices", "textarea"):
                    place = places[result.from_name]
                    row[place] = _joined(row[place], value)
                elif _SHAPES.fullmatch(result.type):
                    boxes.append((_frame(images, result), value))
                else:
                    _note(table, f"Results of the type {quoted(result.type)} were left out.")
            row[5] = "yes" if aided else ""
            # In our own exports a field names the reader, who has no account in Label Studio.
            if "reader" in places:
                row[2] = row[places["reader"]] or row[2]
            if boxes:
                row[7:9] = _box_cells(boxes, table)
            table.rows.append(row)
    table.lines = list(range(1, len(table.rows) + 1))
    mapped = map_columns(controls, _CONTROLS, {n: h for n, h in chosen.items() if n in _CONTROLS})
    table.columns = {name: f"({name})" for name in _OWN} | mapped
    headers = list(keys | controls)
    Table(dict.fromkeys(headers, 0), naming | mapped).require(chosen)
    if any(task.predictions for task in tasks):
        table.notes.append(
            "The tasks have predictions. Only reads that were made from one count as aided."
        )
    _settle_labels(table, chosen, headers, naming | mapped)
    return table


def from_csv(table: Table, chosen: Mapping[str, str]) -> Table:
    """Rewrite the export's cells in our words. It cannot tell a task's data from a control."""
    drawn = [h for h in table.places if any(map(_DRAWN.search, set(table.under(h))))]
    free = [header for header in table.places if header not in drawn and header != "id"]
    table.columns = map_columns(free, ("case", "file", "reader", "seconds", *_CONTROLS), chosen)
    by_key = {key(header): header for header in free}
    if times := by_key.get("updated at") or by_key.get("created at"):
        table.columns.setdefault("made_at", times)
    pictured = (h for h in free if any(map(_IMAGE.search, table.under(h)[:20])))
    if "file" not in table.columns and (header := next(pictured, None)):
        table.columns["file"] = header
    headers, columns = list(table.places), dict(table.columns)
    files = [image_name(address) for address in table.column("file")]
    readers = [_reader(name) for name in table.column("reader")]
    answered = [
        table.under(header)
        for header in [*drawn, *map(table.columns.get, CHOICES)]
        if header is not None
    ]
    added = ("file", "reader", "cancelled", "boxes", SHAPE_LABELS)
    width = max(table.places.values()) + 1
    for i, row in enumerate(table.rows):
        texts = (row[table.places[header]] for header in drawn)
        values = [(files[i], value) for text in texts for value in _drawn(text, table.lines[i])]
        silent = readers[i] and not any(column[i] for column in answered)
        cells = _box_cells(values, table) if values else ["", ""]
        row[width:] = [files[i], readers[i], "perhaps" if silent else "", *cells]
    table.places |= {f"({name})": place for place, name in enumerate(added, width)}
    table.columns |= {name: f"({name})" for name in added}
    table.notes.append(
        "This export does not say which reads were aided or skipped; the full JSON does."
    )
    _settle_labels(table, chosen, headers, columns)
    return table


def _tasks(path: Path) -> list[_Task] | Table:
    data = limits.file_bytes(path, limits.MAX_JSON_BYTES)
    try:
        text = data.decode(json.detect_encoding(data))
        del data
        with suppress(msgspec.ValidationError):
            if flat := _flat(msgspec.json.decode(text, type=list[_Flat]), text):
                return flat
        tasks = msgspec.json.decode(text, type=list[_Task] | _Task, strict=False)
    except (ValueError, RecursionError) as cause:
        mend = "export the project as JSON"
        raise Refused(f"The file is not a Label Studio export ({cause}); {mend}.") from None
    return tasks if isinstance(tasks, list) else [tasks]


def _flat(annotations: list[_Flat], text: str) -> Table | None:
    """JSON-MIN holds the very rows of the CSV export."""
    if not annotations:
        return None
    limits.within(len(annotations), limits.MAX_ROWS, "annotations")
    rows = msgspec.json.decode(text, type=list[dict[str, Any]])
    headers = dict.fromkeys(name for row in rows for name in row)
    limits.within(len(rows) * len(headers), limits.MAX_CELLS, "cells")

    def cell(value: object) -> str:
        if isinstance(value, str):
            return as_text(value)
        return "" if value is None else msgspec.json.encode(value).decode()

    table = Table({name: place for place, name in enumerate(headers)})
    table.rows = [[cell(row.get(name)) for name in headers] for row in rows]
    table.lines = list(range(1, len(rows) + 1))
    return table


def _images(data: dict[str, Any], known: str | None) -> dict[str | int, str]:
    """A task's images, by their key in its data or by their place in a list."""
    images: dict[str | int, str] = {}
    for name in sorted(data, key=lambda name: name != known):
        value = data[name]
        for place, text in enumerate(value) if isinstance(value, list) else [(name, value)]:
            if isinstance(text, str) and (name == known or _IMAGE.search(text)):
                images.setdefault(place, image_name(text))
    return images


def _frame(images: dict[str | int, str], result: _Result) -> str | None:
    if len(set(images.values())) == 1:
        return next(iter(images.values()))
    return images.get(result.to_name) or images.get(result.item_index)


def _reader(who: int | str | _User | None) -> str:
    if isinstance(who, _User):
        who = who.username or who.email or who.id
    name = "" if who is None else str(who)
    return f"label-studio-{digits}" if (digits := name.removesuffix(".0")).isdigit() else name


def _joined(earlier: str, value: _Value) -> str:
    """Differing choices are kept side by side, where they read as no known answer."""
    if value.text is not None:
        text = value.text if isinstance(value.text, str) else "\n".join(value.text)
        return f"{earlier}\n{text}" if earlier else as_text(text)
    text = " + ".join(value.choices)
    return f"{earlier} + {text}" if earlier and earlier != text else text


def _drawn(text: str, line: int) -> list[_Value]:
    try:
        return msgspec.json.decode(text.strip() or "[]", type=list[_Value])
    except (ValueError, RecursionError):
        raise Refused(f"Row {line}: {quoted(text)} is no list of boxes; export as JSON.") from None


def _box_cells(values: Sequence[tuple[str | None, _Value]], table: Table) -> list[str]:
    boxes = []
    for frame, v in values:
        if v.points:
            boxes.append(around(v.points, frame, percent=True))
            _note(table, OUTLINES)
        elif v.x is not None and v.height and not v.rotation:
            boxes.append(Box(v.x, v.y, v.width, v.height, frame, percent=True))
        else:
            _note(table, "Shapes other than upright boxes and polygons were left out.")
    # A separate Labels control repeats its shape.
    boxes = list(dict.fromkeys(boxes))
    labels = {name for _, value in values for name in value.names()}
    return [msgspec.json.encode(boxes).decode(), JOINER.join(sorted(labels))]


def _note(table: Table, note: str) -> None:
    if note not in table.notes:
        table.notes.append(note)


def _settle_labels(
    table: Table, chosen: Mapping[str, str], headers: list[str], columns: dict[str, str]
) -> None:
    """Find the control that holds the answer. Where it is empty, the boxes' labels may."""
    if "label" not in chosen:
        if "label" not in table.columns and (found := label_columns(table)):
            table.columns["label"] = columns["label"] = found[0]
        if "label" in table.columns:
            refuse_rival_labels(table, headers)
    given = table.column("label")
    if "label" not in table.columns and table.rows and not any(table.column("boxes")):
        raise WhichColumn("No control holds answers that we know; choose one.", headers)
    place = max(table.places.values()) + 1
    for row, label, cancelled in zip(table.rows, given, table.column("cancelled"), strict=True):
        skipped = cancelled == "yes" or (cancelled and not label)
        row.append(SKIPPED if skipped else label)
    table.places["(label)"], table.columns["label"] = place, "(label)"
    table.source = headers, columns
