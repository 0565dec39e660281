"""Label Studio JSON: a task for each case, an annotation for each read, and the labelling setup.

Label Studio refuses an annotation whose author has no account there. So the reader is a field of
the annotation, and `completed_by` is left for it to fill in.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Protocol
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import msgspec

from polypdesk.core.exports.contents import Entry, Said
from polypdesk.core.exports.folder import Document, Folder
from polypdesk.core.reading.schemes import CHOICES, NOT_ANSWERED, NOT_ASSESSABLE
from polypdesk.db.terms import Answer, Level

PICTURE = "picture"
BOX = "lesion"
ADDRESS = "/data/local-files/?d="


class AddTask(Protocol):
    def __call__(self, entry: Entry, data: Mapping[str, Any], **more: Any) -> None: ...


@contextmanager
def project(folder: Folder, findings: Iterable[str], *, with_reads: bool) -> Iterator[AddTask]:
    """Write tasks.json, and afterwards the setup that fits its tasks."""
    tasks = Document("tasks.json", "application/json", "Label Studio's tasks, one for each case.")
    encode, named, most = msgspec.json.Encoder().encode, folder.order.identified, 0
    with folder.new(tasks).open("wb", buffering=2**20) as file:

        def add(entry: Entry, data: Mapping[str, Any], **more: Any) -> None:
            nonlocal most
            paths = [folder.add_image("images", still) for still in entry.stills]
            images = [ADDRESS + (quote(path) if named else path) for path in paths]
            most = max(most, len(images))
            tasks.rows += 1
            shown = {"case": entry.name, "image": images[0] if images else "", "images": images}
            file.write(b",\n" if tasks.rows > 1 else b"\n")
            file.write(encode({"id": tasks.rows, "data": {**shown, **data}, **more}))

        file.write(b"[")
        yield add
        file.write(b"\n]\n")
    setup = Document("labeling-config.xml", "application/xml", "Label Studio's labelling setup.")
    folder.new(setup).write_bytes(_setup(findings, several=most > 1, with_reads=with_reads))


def write(folder: Folder, entries: Iterable[Entry]) -> None:
    findings: set[str] = set()
    with project(folder, findings, with_reads=True) as add:
        for entry in entries:
            case = entry.frozen
            data = {"curated_label": case.label, "source": case.source, "group": entry.group}
            data |= {"split": entry.split, "patient": entry.patient}
            add(entry, data, annotations=[_annotation(entry, read) for read in entry.reads])
            for read in entry.reads:
                findings.update(read.findings)


def _result(control: str, kind: str, value: dict[str, Any]) -> dict[str, Any]:
    return {"from_name": control, "to_name": PICTURE, "type": kind, "value": value}


def _text(control: str, value: str) -> dict[str, Any]:
    return _result(control, "textarea", {"text": [value]})


def _answers(
    reader: str, level: str, answer: str | None, round: int, aided: bool, flagged: bool,
    *findings: tuple[str, str],
) -> list[dict[str, Any]]:  # fmt: skip
    chosen = [("label", answer), *findings, ("level", level)]
    chosen += [("aided", "yes")] * aided + [("flagged", "yes")] * flagged
    results = [_result(control, "choices", {"choices": [value]}) for control, value in chosen]
    return [*results, _text("reader", reader), *[_text("round", str(round))] * (round > 1)]


@lru_cache(maxsize=4096)  # most reads say just what many others do
def _encoded_answers(*said: Any) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(_answers(*said)))


def _annotation(entry: Entry, read: Said) -> dict[str, Any]:
    said = read.reader, read.level, read.answer, read.round, read.aided, read.flagged
    results: object
    if read.note or read.boxes:
        note = [_text("note", read.note)] if read.note else []
        results = [*_answers(*said, *read.findings.items()), *note, *_rectangles(entry, read)]
    else:
        results = _encoded_answers(*said, *read.findings.items())
    annotation = {"result": results, "lead_time": read.seconds}
    return annotation | {"created_at": read.made_at} if read.made_at else annotation


def _rectangles(entry: Entry, read: Said) -> Iterator[dict[str, Any]]:
    for index, still in enumerate(entry.stills):
        width, height = still.window[2:]
        for number, box in enumerate(filter(None, map(still.place, read.boxes))):
            sides = zip(box._fields, box, (width, height) * 2, strict=True)
            value: dict[str, Any] = {name: 100 * side / whole for name, side, whole in sides}
            value |= {"rotation": 0, "rectanglelabels": [BOX]}
            yield _result("box", "rectanglelabels", value) | {
                "id": f"box{index}-{number}",
                "item_index": index,
                "original_width": width,
                "original_height": height,
            }


def _setup(findings: Iterable[str], *, several: bool, with_reads: bool) -> bytes:
    view = Element("View")
    source = {"valueList": "$images"} if several else {"value": "$image"}
    SubElement(view, "Image", source, name=PICTURE, zoom="true", zoomControl="true")
    SubElement(SubElement(view, "RectangleLabels", name="box", toName=PICTURE), "Label", value=BOX)

    def control(tag: str, name: str, **options: str) -> Element:
        SubElement(view, "Header", value=name.replace("_", " ").capitalize(), size="5")
        return SubElement(view, tag, options, name=name, toName=PICTURE)

    def choices(name: str, values: Sequence[str], **options: str) -> None:
        parent = control("Choices", name, showInline="true", **options)
        for value in values:
            SubElement(parent, "Choice", value=str(value))

    choices("label", list(Answer), required="true")
    for name in filter(set(findings).__contains__, CHOICES):
        choices(name, [*CHOICES[name], NOT_ASSESSABLE, *[NOT_ANSWERED] * with_reads])
    if with_reads:
        control("TextArea", "reader", maxSubmissions="1")
        choices("level", list(Level))
        control("TextArea", "round", maxSubmissions="1")
        choices("aided", ["yes"])
    choices("flagged", ["yes"])
    control("TextArea", "note")
    indent(view)
    text: bytes = tostring(view, "utf-8")
    return text + b"\n"
