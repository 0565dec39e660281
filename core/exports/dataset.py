"""Making an export: freeze what is ordered, write it in its format, and describe it."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from polypdesk.core.accounts.roles import require
from polypdesk.core.collector import collector_paused
from polypdesk.core.curation.snapshots import name_of
from polypdesk.core.errors import Refused
from polypdesk.core.exports import blind, croissant, cvat, imagefolder, label_studio, table
from polypdesk.core.exports.card import Card
from polypdesk.core.exports.choosing import Chosen, choose
from polypdesk.core.exports.contents import SPLITS, Contents, Entry
from polypdesk.core.exports.folder import CHECKSUMS, Document, Folder
from polypdesk.core.exports.order import Format, Order
from polypdesk.core.exports.tally import Tally
from polypdesk.core.home import Home
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.reading.schemes import findings_asked
from polypdesk.core.report import Watch
from polypdesk.db.tables import Snapshot, Study, User
from polypdesk.db.terms import Role

WRITERS = {
    Format.IMAGEFOLDER: imagefolder.write,
    Format.LABEL_STUDIO: label_studio.write,
    Format.CVAT: cvat.write,
}
# What any export may put at the top of its folder. Two exports are never mixed in one.
NAMES = (
    *(f"{stem}.{suffix}" for suffix in ("csv", "xlsx", "parquet") for stem in table.ABOUT),
    *("tasks.json", "labeling-config.xml", "annotations.xml", "images", *SPLITS),
    *("README.md", "croissant.json", CHECKSUMS),
)


@dataclass(frozen=True)
class Exported:
    snapshot: str
    cases: int
    images: int
    # By the name of each file that has rows, tasks or the like.
    rows: dict[str, int]
    notes: list[str]


def export(
    home: Home, admin: User, study: Study, out: Path, order: Order, watch: Watch
) -> Exported:
    """Write into a folder that holds no export. One that fails leaves no file there."""
    require(admin, Role.ADMIN)
    try:
        if taken := [name for name in NAMES if (out / name).exists()]:
            raise Refused(f"{out / taken[0]} already exists. Export to another folder.")
        out.mkdir(mode=0o700, parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out) as partial:
            watch.step(0, "Making the snapshot")
            chosen = choose(home, admin, study, order, watch)
            home.db.engine.dispose()  # SQLite's connection still holds every page of the snapshot
            # With images it can take hours, and the collector costs nothing beside them.
            collector = nullcontext() if order.with_pixels else collector_paused()
            with Folder(home, Path(partial), order) as folder, collector:
                tally = _write(folder, study, chosen, watch)
            for path in Path(partial).iterdir():
                path.rename(out / path.name)
    except OSError as error:
        raise Refused(f"Cannot write to {out}: {error.strerror}.") from None
    rows = {each.name: each.rows for each in folder.documents if each.rows or each.columns}
    cases = tally.cases + tally.excluded
    return Exported(name_of(chosen.snapshot), cases, len(folder.images), rows, chosen.notes)


def _write(folder: Folder, study: Study, chosen: Chosen, watch: Watch) -> Tally:
    order, snapshot, tally = folder.order, chosen.snapshot, Tally()
    start = max(chosen.done, 0.05)
    with folder.home.db.read() as session:
        if session.get_one(Snapshot, snapshot.id).altered_by_erasure:
            raise Refused("A patient was erased during this export. Make it again.")
        protocol = protocol_of(session, study, snapshot.protocol_version)
        contents = Contents(session, study, identified=order.identified)

        def entries() -> Iterator[Entry]:
            every = 1 if order.with_pixels else 500
            for number, entry in enumerate(contents.entries(chosen.cases)):
                if number % every == 0:
                    share = (0.95 - start) * number / len(chosen.cases)
                    watch.step(start + share, "Writing the files")
                tally.add(entry)
                yield entry

        if order.format == Format.BLIND:
            blind.write(folder, entries(), findings_asked(protocol.fields))
        else:
            WRITERS.get(order.format, table.write)(folder, entries())
    folder.settle()
    folder.documents.sort(key=lambda document: document.name)
    card = Card(folder, snapshot, protocol, tally)
    texts = {
        "README.md": card.text(),
        "croissant.json": json.dumps(croissant.metadata(card), indent=1) + "\n",
    }
    for name, text in texts.items():
        folder.new(Document(name, "text/plain", "")).write_bytes(text.encode())
    folder.write_checksums()
    return tally
