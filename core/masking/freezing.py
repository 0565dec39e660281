"""Giving the frames of a snapshot their masks."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.cores import THREADS
from polypdesk.core.curation.snapshots import FrozenCase, FrozenFrame
from polypdesk.core.home import Home
from polypdesk.core.masking import scanning
from polypdesk.core.masking.spreading import Layout, Masks, covering
from polypdesk.core.masking.trimming import Suspects, needed
from polypdesk.core.pixels.picture import Box
from polypdesk.core.report import Watch
from polypdesk.db.tables import Case, Frame, Image, Study

# So many frames of each picture size are searched too, though not exported: their text spreads.
WITNESSES = 100
# Of an export's work.
SCANNING_SHARE, TRIMMING_SHARE = 0.7, 0.1


class _Picture(NamedTuple):
    image_id: int
    width: int
    height: int
    clip_id: int | None


class Masker:
    """Work on pixels is slow, so `apply` leaves it to `catch_up`, between two transactions."""

    def __init__(self, home: Home, watch: Watch) -> None:
        self.home, self.watch, self.done = home, watch, 0.0
        self._unscanned: set[int] = set()
        self._untrimmed: list[Suspects] = []
        self._trimmed: dict[Suspects, tuple[Box, ...]] = {}

    def apply(self, session: Session, study: Study, cases: Sequence[FrozenCase]) -> bool:
        """Add today's masks to those that the frames have, unless there is catching up to do."""
        frames = [frame for case in cases for frame in case.frames]
        pictures, masks = _pictures(session, study), Masks(session, study)
        self._unscanned = {each for each in _to_search(frames, pictures) if not masks.scanned(each)}
        if self._unscanned:
            return False
        standing = []
        for frame in frames:
            image_id, width, height, clip_id = pictures[frame.id]
            found, spread, drawn = masks.on(image_id, Layout(width, height, frame.crop), clip_id)
            path = self.home.image(frame.sha256, frame.format)
            standing.append((frame, Suspects(path, spread, found), drawn.values()))
        if not self._trimmed:
            self._untrimmed = [suspects for _, suspects, _ in standing if suspects.spread]
            if self._untrimmed:
                return False
        for frame, suspects, by_hand in standing:
            # What a search that is still going on has spread since the trimming stays whole.
            boxes = *self._trimmed.get(suspects, suspects.spread), *suspects.found, *by_hand
            frame.masks = covering(frame.masks or (), boxes, frame.crop)
        return True

    def catch_up(self) -> None:
        if self._unscanned:
            scanning.scan(self.home, self._unscanned, self._scanned)
            self.done = SCANNING_SHARE
            return
        todo = self._untrimmed
        with ThreadPoolExecutor(THREADS) as pool:
            for start in range(0, len(todo), scanning.BATCH):
                self.watch.step(self.done + TRIMMING_SHARE * start / len(todo), "Fitting the masks")
                batch = todo[start : start + scanning.BATCH]
                self._trimmed.update(zip(batch, pool.map(needed, batch), strict=True))
        self.done += TRIMMING_SHARE

    def _scanned(self, share: float) -> None:
        self.watch.step(share * SCANNING_SHARE, "Looking for text")


def _pictures(session: Session, study: Study) -> dict[int, _Picture]:
    """By frame, in the order of import."""
    listing = select(Frame.id, Image.id, Image.width, Image.height, Frame.clip_id)
    listing = listing.join_from(Case, Frame).join(Image).where(Case.study_id == study.id)
    rows = session.connection().execute(listing.order_by(Frame.id))
    return {row[0]: _Picture(*row[1:]) for row in rows}


def _to_search(frames: Sequence[FrozenFrame], pictures: dict[int, _Picture]) -> set[int]:
    """The images of these frames, of their clips, and of the witnesses."""
    own = [pictures[frame.id] for frame in frames]
    image_ids = {picture.image_id for picture in own}
    clips = {picture.clip_id for picture in own} - {None}
    room = {(picture.width, picture.height): WITNESSES for picture in own}
    for image_id, width, height, clip_id in pictures.values():
        if clip_id in clips or room.get((width, height), 0) > 0:
            image_ids.add(image_id)
            room[width, height] = room.get((width, height), 0) - 1
    return image_ids
