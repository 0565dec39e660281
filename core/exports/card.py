"""The dataset card. It names neither the study nor the centre: those are the admin's to add."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from polypdesk.core.curation.snapshots import name_of
from polypdesk.core.exports.choosing import CLASSES
from polypdesk.core.exports.contents import SPLITS
from polypdesk.core.exports.folder import CHECKSUMS, Folder
from polypdesk.core.exports.order import Format
from polypdesk.core.exports.tally import Tally
from polypdesk.core.names import counted
from polypdesk.core.reading.protocol import Protocol
from polypdesk.core.statistics.intervals import Estimate
from polypdesk.db.tables import Snapshot
from polypdesk.db.terms import Answer, Source

LICENCE = "No licence is granted here. Use is governed by the agreement with the sending centre."
PURPOSE = "For research and teaching. It is not for decisions on the care of a patient."
IDENTIFIED = (
    "**Identified. Keep it inside the hospital.** It holds original names and whole pictures, "
    "with any text that is burnt into them, and may hold patient ids, dates and notes."
)
PSEUDONYMOUS = (
    "Cases, frames, patients and readers go by pseudonyms, which the sending centre can resolve. "
    "File names, dates, notes and pathology text are left out."
)
MASKED = (
    "Pictures are cut to the field of view and hold no metadata. Burnt-in text that a detector "
    "found, or an admin marked, is blacked out. A detector can miss text: tell the sender of any."
)
LABEL_STUDIO = """\
Start Label Studio with `LOCAL_FILES_SERVING_ENABLED=true` and `LOCAL_FILES_DOCUMENT_ROOT` set to
this folder. Make a project with `labeling-config.xml` as its setup, add this folder's `images` as
a Local files source storage without syncing it, and import `tasks.json`."""
OPENING = {
    Format.IMAGEFOLDER: """\
```python
datasets.load_dataset("path/to/this/folder")
torchvision.datasets.ImageFolder("path/to/this/folder/train", allow_empty=True)
```

Every split has a folder for every class, so that torchvision numbers them alike; a rare class may
leave one empty. Boxes are in the pixels of the image file.""",
    Format.LABEL_STUDIO: f"{LABEL_STUDIO} Each annotation names its reader in the field `reader`.",
    Format.CVAT: """\
Zip `annotations.xml` and `images`, and import the zip into a CVAT project as a dataset in the
format CVAT 1.1. Tags are curated labels; boxes are those of each reader.""",
    Format.BLIND: f"""\
Give each case one of these answers: {", ".join(Answer)}.
Leave the names of the images as they are, and do not crop them.

- **In a spreadsheet:** each reader fills in a copy of `reads.csv`; `level` is expert or novice.
- **In Label Studio:** {" ".join(LABEL_STUDIO.split())} Export the project as JSON.
- **In CVAT:** make a task of `images`, tag each with its answer, and draw boxes. Export it as
  CVAT for images 1.1, one file for each reader.

Send the result back. The sender takes it in with `polypdesk import reads`.""",
}


@dataclass(frozen=True)
class Card:
    folder: Folder
    snapshot: Snapshot
    protocol: Protocol
    tally: Tally

    @property
    def blind(self) -> bool:
        return self.folder.order.format == Format.BLIND

    @property
    def title(self) -> str:
        return f"Colonoscopy cases, snapshot {name_of(self.snapshot)}"

    @property
    def summary(self) -> str:
        tally = self.tally
        size = f"{counted(tally.cases, 'case')} with {counted(tally.frames, 'frame')}"
        if self.blind:
            return f"{size}, to be read blind. Exported by Polypdesk."
        reads = f"{counted(tally.reads, 'read')} by {counted(tally.readers, 'reader')}"
        return f"{size}, in {counted(tally.groups, 'group')}; {reads}. Exported by Polypdesk."

    @property
    def privacy(self) -> str:
        order = self.folder.order
        return IDENTIFIED if order.identified else PSEUDONYMOUS + f" {MASKED}" * order.masked

    @property
    def reading(self) -> str:
        protocol = self.protocol
        asked = ", ".join(["the diagnosis", *protocol.fields])
        return (
            f"{protocol.describe()} A reviewer's decision outranks the experts. Readers were asked "
            f"for {asked}. A model's suggestion, if any, is shown {protocol.suggestion}, and a "
            "read made after seeing it, the histology or another read is marked as aided. "
            f"Hidden repeats: {protocol.repeat_share:.0%} of cases. This is version "
            f"{self.snapshot.protocol_version} of the protocol; imported reads were not made by it."
        )

    def text(self) -> str:
        return "\n\n".join(self._parts()) + "\n"

    def _parts(self) -> Iterator[str]:
        folder = self.folder
        if folder.order.format == Format.IMAGEFOLDER:
            yield self._front_matter()
        yield from (f"# {self.title}", self.summary, f"{PURPOSE} {LICENCE}")
        files = [(f"`{each.name}`", each.about) for each in folder.documents]
        files += [("`croissant.json`", "Croissant metadata.")]
        files += [(f"`{CHECKSUMS}`", f"Check every file with `sha256sum -c {CHECKSUMS}`.")]
        yield from ("## Files", _table(("File", "Contents"), files))
        if folder.order.labels_only and not folder.order.format.tabular:
            yield "Labels only: the images are named here, but not included."
        if opening := OPENING.get(folder.order.format):
            yield from ("## Reading it" if self.blind else "## Opening it", opening)
        yield from ("## Privacy", self.privacy)
        if not self.blind:
            yield from ("## Protocol", self.reading, *self._counts(), *self._agreement())
        yield from ("## Snapshot", f"`{self.snapshot.sha256}`")

    def _splits(self) -> list[str]:
        used = {split for _, _, split in self.tally.counts}
        return [split for split in dict.fromkeys(SPLITS) if split in used]

    def _front_matter(self) -> str:
        lines = ["---", "task_categories:", "- image-classification", "configs:"]
        lines += ["- config_name: default", "  data_files:"]
        for split in self._splits():
            lines += [f"  - split: {split}", f"    path: {split}/**"]
        lines += ["  features:", "  - name: image", "    dtype: image"]
        lines += ["  - name: label", "    dtype:", "      class_label:", "        names:"]
        lines += [f"          '{number}': {name}" for number, name in enumerate(CLASSES)]
        for column in self.folder.documents[0].columns:
            if column.name not in ("file_name", "label"):
                kind = "int64" if column.kind is int else "string"
                lines += [f"  - name: {column.name}", f"    dtype: {kind}"]
        return "\n".join([*lines, "---"])

    def _counts(self) -> Iterator[str]:
        tally, splits = self.tally, self._splits()
        cells: Counter[tuple[Answer | None, str | None]] = Counter()
        for (label, source, split), count in tally.counts.items():
            cells.update({(label, "all"): count, (label, source): count, (label, split): count})
        sources = [source for source in Source if any(key[1] == source for key in cells)]
        columns = ["all", *sources, *splits]
        rows = [
            [label or "no label", *(f"{cells[label, column]:,}" for column in columns)]
            for label in (*Answer, None)
            if cells[label, "all"]
        ]
        yield from ("## Cases by label, source and split", _table(["label", *columns], rows))
        if tally.excluded:
            yield f"The tables also list {counted(tally.excluded, 'excluded case')}."
        yield (
            "Cases that share a patient, a clip or a near-duplicate frame form a group, which lies "
            "in one of five folds. Folds 0 to 2 are train, 3 is validation and 4 is test."
        )
        if tally.without_patient:
            yield (
                f"Cases with no patient id: {tally.without_patient:,}. One patient may then be in "
                "two splits, so test figures are optimistic."
            )

    def _agreement(self) -> Iterator[str]:
        rows = [
            [
                *(name, f"{each.counts.readers:,}", f"{each.fleiss_kappa.n:,}"),
                *map(_figure, (each.fleiss_kappa, each.krippendorff_alpha, each.gwet_ac1)),
            ]
            for name, each in self.tally.agreements()
        ]
        yield "## Agreement"
        if not rows:
            yield "No case has two unaided reads."
            return
        figures = "Fleiss' kappa", "Krippendorff's alpha", "Gwet's AC1"
        yield _table(["Panel", "Readers", "Cases read twice", *figures], rows)
        yield (
            "On the diagnosis, from each reader's last unaided read of the first round, less "
            '"cannot assess". The 95% intervals resample groups.'
        )


def _figure(estimate: Estimate) -> str:
    if estimate.value is None:
        return "undefined"
    interval = "" if estimate.low is None else f" ({estimate.low:.2f} to {estimate.high:.2f})"
    return f"{estimate.value:.2f}{interval}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
