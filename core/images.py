"""The image store: each picture once, in a file named by its hash."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import arrivals
from polypdesk.core.durable import sync, write_ahead
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.image_cache import ImageCache
from polypdesk.core.pixels import views
from polypdesk.core.pixels.picture import Box, Picture
from polypdesk.db.statements import STORE_LOCK, among, insert_many, lock
from polypdesk.db.tables import Case, Frame, Image

CROPS = ImageCache("crops", 4 * 2**30)
THUMBNAILS = ImageCache("thumbnails", 2**28)


@dataclass(frozen=True, slots=True)
class Staged:
    """A picture on disk, in a scratch folder or already in the store."""

    sha256: str
    format: str
    width: int
    height: int
    field: Box
    likeness: bytes
    path: Path


def stage(home: Home, picture: Picture, scratch_file: Path) -> Staged:
    path = home.image(picture.sha256, picture.format)
    if not path.exists():
        path = scratch_file
        write_ahead(path, picture.data)
    size = picture.width, picture.height
    return Staged(picture.sha256, picture.format, *size, picture.field, picture.likeness, path)


def store(session: Session, home: Home, pictures: Iterable[Staged]) -> dict[str, int]:
    """Move the pictures into the store, and return each one's image id by its hash."""
    lock(session, STORE_LOCK)
    by_hash = {picture.sha256: picture for picture in pictures}
    ids = select(Image.sha256, Image.id).where(among(session, Image.sha256, by_hash))
    known = dict(session.execute(ids).all())
    targets = {sha256: home.image(sha256, each.format) for sha256, each in by_hash.items()}
    folders = {target.parent for target in targets.values()}
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    arrivals.announce(home, (targets[sha256] for sha256 in targets.keys() - known))
    for sha256, target in targets.items():
        try:
            sync([by_hash[sha256].path])
            by_hash[sha256].path.replace(target)
        except FileNotFoundError:
            raise Refused("Pictures were erased during this import. Run it again.") from None
    sync([*folders, *{folder.parent for folder in folders}])
    columns = ("sha256", "format", "width", "height", "field", "likeness")
    fresh = [picture for sha256, picture in by_hash.items() if sha256 not in known]
    insert_many(session, Image, [{name: getattr(each, name) for name in columns} for each in fresh])
    return dict(session.execute(ids).all())


def erase(home: Home, sha256: str, format: str) -> None:
    """Remove an image's file and all that was made from it."""
    path = home.image(sha256, format)
    path.unlink(missing_ok=True)
    for cache in CROPS, THUMBNAILS:
        cache.forget(home, path)


def frames_of(session: Session, case: Case) -> list[tuple[Frame, Image]]:
    """Those that are shown, in their order."""
    shown = select(Frame, Image).join(Image).where(Frame.case_id == case.id, ~Frame.dropped)
    return [(frame, image) for frame, image in session.execute(shown.order_by(Frame.id))]


def view(home: Home, image: Image) -> tuple[bytes, str]:
    """What people are shown: the field of view, with no further loss. Bytes and media type."""
    path, field = home.image(image.sha256, image.format), Box(*image.field)
    if field == (0, 0, image.width, image.height):
        return path.read_bytes(), f"image/{image.format}"
    crop = CROPS.get(home, path, _variant(field), lambda: views.cut(path.read_bytes(), field))
    return crop, "image/png"


def thumbnail(home: Home, image: Image) -> bytes:
    path, field = home.image(image.sha256, image.format), Box(*image.field)
    return THUMBNAILS.get(
        home, path, _variant(field), lambda: views.thumbnail(path.read_bytes(), field)
    )


def _variant(field: Box) -> str:
    return "-".join(map(str, field))
