"""Croissant 1.1 metadata: the files with their hashes, the tables' columns and the protocol."""

import datetime as dt
from typing import Any

from polypdesk.core.exports.card import LICENCE, PURPOSE, Card
from polypdesk.core.exports.folder import Document

_TERMS = (
    "arrayShape", "citeAs", "column", "containedIn", "equivalentProperty", "extract", "field",
    "fileProperty", "fileObject", "fileSet", "format", "includes", "isArray", "isLiveDataset",
    "jsonPath", "key", "md5", "parentField", "path", "recordSet", "references", "regex", "repeated",
    "replace", "samplingRate", "separator", "source", "subField", "transform",
)  # fmt: skip
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "name": {"@container": "@language"},
    "description": {"@container": "@language"},
    **{term: f"cr:{term}" for term in _TERMS},
}
_TYPES = {int: "Integer", float: "Float", bool: "Boolean", dt.date: "Date", dt.datetime: "DateTime"}
# Those that Croissant's tools can take records from.
_READABLE = ("text/csv", "application/x-parquet")


def metadata(card: Card) -> dict[str, Any]:
    folder, snapshot = card.folder, card.snapshot
    files = [_file(document) for document in folder.documents]
    for suffix in sorted({name.rpartition(".")[2] for name in folder.images}):
        kind = "image/jpeg" if suffix == "jpg" else f"image/{suffix}"
        images = {"@type": "cr:FileSet", "@id": f"{suffix}-images", "name": f"{suffix}-images"}
        files.append(images | {"encodingFormat": kind, "includes": f"*.{suffix}"})
    tables = [each for each in folder.documents if each.media_type in _READABLE]
    described = {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.1",
        "name": card.title,
        "description": card.summary,
        "license": LICENCE,
        "url": f"urn:polypdesk:snapshot:{snapshot.sha256}",
        "creator": {"@type": "sc:Organization", "name": "The sending centre"},
        "datePublished": snapshot.created_at.date().isoformat(),
        "version": "1.0.0",
        "citeAs": f"{card.title}. Exported by Polypdesk.",
        "rai:dataLimitations": PURPOSE,
        "rai:personalSensitiveInformation": card.privacy.replace("**", ""),
        "distribution": files,
        "recordSet": list(map(_records, tables)),
    }
    return described if card.blind else described | {"rai:dataAnnotationProtocol": card.reading}


def _file(document: Document) -> dict[str, Any]:
    return {
        "@type": "cr:FileObject",
        "@id": document.name,
        "name": document.name,
        "description": document.about,
        "contentUrl": document.name,
        "encodingFormat": document.media_type,
        "sha256": document.sha256,
    }


def _records(table: Document) -> dict[str, Any]:
    name = table.name.partition(".")[0].removesuffix("/metadata")
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{name}/{column.name}",
            "name": column.name,
            "dataType": f"sc:{_TYPES.get(column.kind, 'Text')}",
            "source": {"fileObject": {"@id": table.name}, "extract": {"column": column.name}},
        }
        for column in table.columns
    ]
    return {"@type": "cr:RecordSet", "@id": name, "name": name, "field": fields}
