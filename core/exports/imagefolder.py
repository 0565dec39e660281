"""A Hugging Face imagefolder, whose splits torchvision's ImageFolder opens too."""

import json
from collections.abc import Iterable
from contextlib import ExitStack

from polypdesk.core.exports.contents import Entry
from polypdesk.core.exports.folder import Column, Folder
from polypdesk.core.exports.sheets import Write, sheet

# No cell is ever empty, and none but a size looks like a number: types must infer alike in each
# split. So cases and patients go by their pseudonyms here even in an identified export.
COLUMNS = [
    *map(Column, ("file_name", "label", "source", "case", "frame", "group")),
    Column("fold", int),
    *map(Column, ("light", "boxes")),
]


def write(folder: Folder, entries: Iterable[Entry]) -> None:
    splits: dict[str, Write] = {}
    labels = set()
    with ExitStack() as sheets:
        for entry in entries:
            case, split = entry.frozen, entry.split
            assert split, "freezing gives every labelled case a fold"
            if split not in splits:
                about = f"A row for each image of the {split} split."
                splits[split] = sheets.enter_context(
                    sheet(folder, f"{split}/metadata", about, COLUMNS)
                )
            labels.add(str(case.label))
            for still in entry.stills:
                path = folder.add_image(f"{split}/{case.label}", still)
                boxes = [
                    box._asdict() | {"reader": read.reader, "level": read.level}
                    for read, box in entry.boxes_on(still)
                ]
                about_case = case.label, case.source, case.code, still.code, entry.group, case.fold
                name = path.partition("/")[2]
                splits[split]([name, *about_case, still.frozen.light, json.dumps(boxes)])
    # torchvision numbers the classes by their folders. A split that lacked one would be numbered
    # otherwise than the rest, and nothing would say so.
    for split in splits if folder.order.with_pixels else ():
        for label in labels:
            (folder.path / split / label).mkdir(exist_ok=True)
