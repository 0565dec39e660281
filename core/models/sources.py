"""From stored frames and a snapshot's cases to what the network is given."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PIL import Image
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.curation.snapshots import FrozenCase, cases_of, freeze
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.network.examples import CLASSES, Example, Source
from polypdesk.core.pixels.picture import Box
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, Read, Snapshot, Study, User
from polypdesk.db.terms import Level

TRAINABLE = Case.label.in_(CLASSES)


def source_of(home: Home, sha256: str, format: str, crop: Sequence[int]) -> Source:
    return Source(sha256, partial(_open, home.image(sha256, format)), Box(*crop))


def sources_of(home: Home, case: FrozenCase) -> list[Source]:
    return [source_of(home, frame.sha256, frame.format, frame.crop) for frame in case.frames]


def freeze_labelled(session: Session, admin: User, study: Study, *, seed: int = 0) -> Snapshot:
    return freeze(session, admin, study, TRAINABLE, seed=seed)


def labelled_cases(session: Session, snapshot: Snapshot) -> list[FrozenCase]:
    return [case for case in cases_of(session, snapshot) if case.label in CLASSES and case.frames]


def examples_of(session: Session, home: Home, cases: Sequence[FrozenCase]) -> list[Example]:
    boxes = _boxes(session, [read_id for case in cases for read_id in case.read_ids])
    return [
        Example(
            source, case.case_id, case.group_id, case.fold, case.label.value, boxes.get(frame.id)
        )
        for case in cases
        if case.label and case.fold is not None
        for frame, source in zip(case.frames, sources_of(home, case), strict=True)
    ]


def _boxes(session: Session, read_ids: Sequence[int]) -> dict[int, Box]:
    """For each frame, the largest box of its latest read that has one. Experts come first."""
    reads = select(Read.boxes).where(among(session, Read.id, read_ids))
    chosen = {}
    for drawn in session.scalars(reads.order_by(Read.level == Level.EXPERT, Read.id)):
        for box in sorted(drawn, key=lambda box: box["width"] * box["height"]):
            chosen[box["frame"]] = Box(*(box[name] for name in Box._fields))
    return chosen


def _open(path: Path) -> Image.Image:
    try:
        with Image.open(path, formats=["JPEG", "PNG"]) as image:
            image.load()
            return image
    except OSError:
        raise Refused(
            "A frame was erased meanwhile, or its file is damaged. Start again; if this recurs, "
            "run polypdesk check."
        ) from None
