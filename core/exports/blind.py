"""Images for a partner to read, with a sheet and Label Studio tasks to answer in, and no label."""

from collections.abc import Iterable

from polypdesk.core.exports import label_studio
from polypdesk.core.exports.contents import Entry
from polypdesk.core.exports.folder import Column, Folder
from polypdesk.core.exports.sheets import sheet

ABOUT = "A sheet to fill in, with a row for each case."


def write(folder: Folder, entries: Iterable[Entry], findings: list[str]) -> None:
    answers = ["reader", "level", "label", *findings, "note"]
    columns = [Column(name) for name in ("case", "images_to_open", *answers)]
    with (
        sheet(folder, "reads", ABOUT, columns) as add_row,
        label_studio.project(folder, findings, with_reads=False) as add_task,
    ):
        for entry in entries:
            add_task(entry, {})
            names = " ".join(still.name for still in entry.stills)
            add_row([entry.name, names, *[None] * len(answers)])
