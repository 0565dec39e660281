"""CVAT for images 1.1: images tagged with their curated label, and with the readers' boxes."""

import re
from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from polypdesk.core.exports.contents import Entry, Still
from polypdesk.core.exports.folder import Document, Folder
from polypdesk.core.exports.label_studio import BOX
from polypdesk.db.terms import Answer

TAG_ATTRIBUTES = ("case", "label_source", "group", "split")
BOX_ATTRIBUTES = ("drawn_by", "answer")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(folder: Folder, entries: Iterable[Entry]) -> None:
    document = Document("annotations.xml", "application/xml", "CVAT for images 1.1.")
    with folder.new(document).open("w", encoding="utf-8", newline="\n") as file:
        file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n')
        file.write(f"  <version>1.1</version>\n{_written(_meta())}")
        for entry in entries:
            for still in entry.stills:
                folder.add_image("images", still)
                file.write(_written(_image(entry, still, document.rows)))
                document.rows += 1
        file.write("</annotations>\n")


def _written(element: Element) -> str:
    indent(element, level=1)
    return f"  {_NOT_XML.sub(' ', tostring(element, 'unicode'))}\n"


def _with_texts(parent: Element, tag: str, **children: str) -> Element:
    element = SubElement(parent, tag)
    for name, text in children.items():
        SubElement(element, name).text = text
    return element


def _meta() -> Element:
    meta = Element("meta")
    labels = SubElement(_with_texts(meta, "task", name="polypdesk", mode="annotation"), "labels")
    kinds = [(answer.value, "tag", TAG_ATTRIBUTES) for answer in Answer]
    for name, kind, names in [*kinds, (BOX, "rectangle", BOX_ATTRIBUTES)]:
        attributes = SubElement(_with_texts(labels, "label", name=name, type=kind), "attributes")
        for each in names:
            spec = {"mutable": "False", "input_type": "text", "default_value": "", "values": ""}
            _with_texts(attributes, "attribute", name=each, **spec)
    return meta


def _image(entry: Entry, still: Still, number: int) -> Element:
    width, height = map(str, still.window[2:])
    image = Element("image", id=str(number), name=still.name, width=width, height=height)
    if label := entry.frozen.label:
        tag = SubElement(image, "tag", label=label.value, source="manual")
        _describe(tag, TAG_ATTRIBUTES, entry.name, entry.frozen.source, entry.group, entry.split)
    for read, box in entry.boxes_on(still):
        corners = dict(zip(("xtl", "ytl", "xbr", "ybr"), map(str, box.corners), strict=True))
        shape = SubElement(image, "box", corners, label=BOX, source="manual", occluded="0")
        _describe(shape, BOX_ATTRIBUTES, read.reader, read.answer)
    return image


def _describe(mark: Element, names: Iterable[str], *values: str | None) -> None:
    for name, value in zip(names, values, strict=True):
        SubElement(mark, "attribute", name=name).text = str(value or "")
