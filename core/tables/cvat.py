"""CVAT for images 1.1, as a table with a row for each annotated image."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree.ElementTree import Element, ParseError

import msgspec
from defusedxml.ElementTree import iterparse

from polypdesk.core.errors import Refused
from polypdesk.core.reading.schemes import CHOICES
from polypdesk.core.tables import limits
from polypdesk.core.tables.answers import JOINER, SHAPE_LABELS
from polypdesk.core.tables.cells import as_text, quoted, relative_path
from polypdesk.core.tables.grid import ZIP_ERRORS
from polypdesk.core.tables.long import OUTLINES, Box, around
from polypdesk.core.tables.read_row import SKIPPED, is_label, label
from polypdesk.core.tables.sheet import Table, map_columns

_ATTRIBUTES = ("case", "level", "round", "seconds", "made_at", "note", "flagged", *CHOICES)
_FIELDS = ("file", "label", "aided", "boxes", SHAPE_LABELS, *_ATTRIBUTES)
_MEND = 'export the task as "CVAT for images 1.1"'


def annotations_in(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [m for m in archive.infolist() if PurePosixPath(m.filename).name == "annotations.xml"]


def from_xml(path: Path) -> Table:
    """Images are numbered from 1, in the file's order. The file is the XML, or a zip holding it."""
    table = Table.of(_FIELDS)
    table.source = [], {}
    remarks: set[str] = set()
    line = 0
    try:
        with _opened(path) as stream:
            for _, element in iterparse(stream, forbid_dtd=True):
                if element.tag == "track":
                    raise Refused(f"The file holds video tracks; {_MEND}.")
                if element.tag == "image":
                    line += 1
                    limits.within(line, limits.MAX_ROWS, "images")
                    _add(table, line, element, remarks)
                    element.clear()
            if element.tag != "annotations":
                raise Refused(f"The file is XML, but not from CVAT; {_MEND}.")
    except (ParseError, ValueError, LookupError, *ZIP_ERRORS) as cause:
        raise Refused(f"The file cannot be read as XML ({cause}); {_MEND}.") from None
    table.notes += sorted(remarks)[:20]
    return table


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if not zipfile.is_zipfile(path):
        limits.within(limits.size_of(path), limits.MAX_BYTES, "bytes")
        with path.open("rb") as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as archive:
        member, *others = annotations_in(archive)
        if others:
            raise Refused("The zip holds several annotations.xml; import them one by one.")
        limits.within(member.file_size, limits.MAX_BYTES, "bytes unpacked")
        with archive.open(member) as stream:
            yield stream


def _add(table: Table, line: int, image: Element, remarks: set[str]) -> None:
    file = relative_path(image.get("name", ""))
    cells = dict.fromkeys(_FIELDS, "") | {"file": as_text(file)}
    try:
        cells |= _attributes(image)
        cells["label"] = _label(image, remarks)
        shapes = {shape.get("label", "") for shape in image if shape.tag != "tag"}
        cells[SHAPE_LABELS] = JOINER.join(sorted(shapes))
        cells["boxes"] = _boxes(image, file, remarks)
    except Refused as cause:
        table.refused.append((line, f"{quoted(file)}: {cause}"))
        table.set_aside[line] = list(cells.values())
        return
    if any(mark.get("source") in ("auto", "semi-auto") for mark in image):
        cells["aided"] = "yes"
    table.lines.append(line)
    table.rows.append(list(cells.values()))


def _label(image: Element, remarks: set[str]) -> str:
    """The class that the tags name. It is empty where that is left to the shapes' labels."""
    tags = [tag.get("label", "") for tag in image.findall("tag")]
    shapes = [shape.get("label", "") for shape in image if shape.tag != "tag"]
    answers = {label(name) or SKIPPED for name in filter(is_label, tags)}
    if len(answers) > 1:
        raise Refused(f"it is marked both {' and '.join(sorted(answers))}; keep one class")
    if not answers and not any(map(is_label, shapes)):
        return next(iter(tags), "")
    remarks.update(f"The tag {quoted(tag)} was left out." for tag in tags if not is_label(tag))
    return next(iter(answers), "")


def _attributes(image: Element) -> dict[str, str]:
    given: dict[str, set[str]] = {}
    for attribute in image.iter("attribute"):
        if attribute.text and attribute.text != "__undefined__":
            given.setdefault(attribute.get("name", ""), set()).add(attribute.text)
    mapped = map_columns(given.keys() - {"id"}, _ATTRIBUTES, {}) if given else {}
    return {name: as_text(" + ".join(sorted(given[header]))) for name, header in mapped.items()}


def _boxes(image: Element, file: str, remarks: set[str]) -> str:
    boxes = []
    for shape in image:
        try:
            if shape.tag == "box" and not float(shape.get("rotation", 0)):
                x, y, right, bottom = (float(shape.attrib[a]) for a in ("xtl", "ytl", "xbr", "ybr"))
                boxes.append(Box(x, y, round(right - x, 6), round(bottom - y, 6), file))
            elif shape.tag == "polygon":
                pairs = (pair.split(",") for pair in shape.attrib["points"].split(";"))
                boxes.append(around([(float(x), float(y)) for x, y in pairs], file, percent=False))
                remarks.add(OUTLINES)
            elif shape.tag != "tag":
                remarks.add("Shapes other than upright boxes and polygons were left out.")
        except (KeyError, ValueError):
            raise Refused("a box lacks a number for a corner; redraw it") from None
    return msgspec.json.encode(boxes).decode() if boxes else ""
