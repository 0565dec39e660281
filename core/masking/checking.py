"""The contact sheet on which an admin checks masks and draws more.

It shows pixels alone, under random codes, so looking is no exposure. Cases that the admin has yet
to read are left out all the same, as everywhere.
"""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Select, Text, cast, delete, func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.masking.spreading import Layout, Masks, box_of
from polypdesk.core.masking.trimming import Suspects, needed
from polypdesk.core.pixels.picture import Box
from polypdesk.core.reading import blinding
from polypdesk.db.tables import Case, DrawnMask, Frame, Image, Scan, Study, User
from polypdesk.db.terms import CaseStatus, Role

PAGE = 40


@dataclass(frozen=True)
class Mask:
    box: Box
    origin: Literal["found", "spread", "drawn"]
    # Of a drawn mask.
    code: str | None = None


@dataclass(frozen=True)
class Tile:
    frame: str
    field: Box
    scanned: bool
    masks: list[Mask]


@dataclass(frozen=True)
class Sheet:
    tiles: list[Tile]
    pages: int
    frames: int


def _frames(session: Session, admin: User, study: Study) -> Select[Frame, Image]:
    require(admin, Role.ADMIN)
    listing = select(Frame, Image).join_from(Case, Frame).join(Image)
    return listing.where(Case.study_id == study.id, ~blinding.masked(session, admin))


def _layout(image: Image) -> Layout:
    return Layout(image.width, image.height, Box(*image.field))


def sheet(
    session: Session, admin: User, study: Study, home: Home, page: int, *, with_text: bool
) -> Sheet:
    """One page of frames, from 1. `with_text` keeps those on which text was found."""
    listing = _frames(session, admin, study).where(Case.status == CaseStatus.ACTIVE, ~Frame.dropped)
    if with_text:
        listing = listing.join(Scan).where(cast(Scan.lines, Text) != "[]")
    count = session.scalar(listing.with_only_columns(func.count(Frame.id))) or 0
    pages = max(1, -(-count // PAGE))
    shown = listing.order_by(Frame.code).limit(PAGE).offset((min(max(page, 1), pages) - 1) * PAGE)
    masks = Masks(session, study)
    tiles = [_tile(home, masks, frame, image) for frame, image in session.execute(shown)]
    return Sheet(tiles, pages, count)


def _tile(home: Home, masks: Masks, frame: Frame, image: Image) -> Tile:
    found, spread, drawn = masks.on(image.id, _layout(image), frame.clip_id)
    path = home.image(image.sha256, image.format)
    shown = [Mask(box, "spread") for box in needed(Suspects(path, spread, found))]
    shown += [Mask(box, "found") for box in found]
    shown += [Mask(box, "drawn", code) for code, box in drawn.items()]
    return Tile(frame.code, Box(*image.field), masks.scanned(image.id), shown)


def _image(session: Session, admin: User, study: Study, frame: str) -> Image:
    row = session.execute(_frames(session, admin, study).where(Frame.code == frame)).first()
    if row is None:
        raise NotFound("There is no such frame, or its case is masked for you.")
    return row[1]


def draw(
    session: Session, admin: User, study: Study, frame: str, box: Box, *, spread: bool
) -> DrawnMask:
    """Black out a box on this frame or, with `spread`, on every frame of its screen layout."""
    image = _image(session, admin, study, frame)
    inside = box.within(Box(0, 0, image.width, image.height))
    if not (inside and inside.within(Box(*image.field))):
        raise Refused("The mask covers nothing of the picture. Drag across the text.")
    mask = DrawnMask(
        study_id=study.id,
        image_id=None if spread else image.id,
        layout=_layout(image).numbers,
        box=list(inside),
    )
    session.add(mask)
    session.flush()
    audit.record(session, admin, "mask.drawn", study_id=study.id, mask_id=mask.id)
    return mask


def remove_drawn(session: Session, admin: User, study: Study, code: str) -> None:
    """Snapshots that hold the mask keep it."""
    require(admin, Role.ADMIN)
    gone = delete(DrawnMask).filter_by(study_id=study.id, code=code).returning(DrawnMask.id)
    if (mask_id := session.scalar(gone)) is None:
        raise NotFound("This mask is gone already, or was drawn in another study.")
    audit.record(session, admin, "mask.removed", study_id=study.id, mask_id=mask_id)


def dismiss(session: Session, admin: User, study: Study, frame: str, box: Box) -> None:
    """Say that a find on this frame is no text, which also takes it off the frames it spread to."""
    image = _image(session, admin, study, frame)
    scan = session.get(Scan, image.id, with_for_update=True)
    if scan is None or box not in map(box_of, scan.lines):
        raise NotFound("No text was found there on this frame.")
    scan.lines = [line for line in scan.lines if box_of(line) != box]
    audit.record(session, admin, "mask.dismissed", study_id=study.id, image_id=image.id)
