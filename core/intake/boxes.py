"""Putting an imported box on its frame, in upright uncropped pixels."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from sqlalchemy import select

from polypdesk.core.errors import Refused
from polypdesk.core.intake.directory import Directory
from polypdesk.core.tables.reads import ImportedBox, ReadRow
from polypdesk.db.tables import Case, Frame, Image


class Boxes:
    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.without_frames = 0

    def place(self, case_id: int, row: ReadRow) -> list[dict[str, int]]:
        """None are placed if the case has no frames yet."""
        if case_id not in self._frames:
            self.without_frames += len(row.boxes)
            return []
        return [self._place(self._frames[case_id], box, row.file) for box in row.boxes]

    def _place(self, frames: list[Any], box: ImportedBox, file: str | None) -> dict[str, int]:
        if len(frames) > 1 and (wanted := box.frame or file):
            named = [frame for frame in frames if wanted in (frame.code, frame.sha256)]
            ids = () if named else {frame for _, frame in self.directory.files.find(wanted)}
            frames = named or [frame for frame in frames if frame.id in ids]
        if len(frames) != 1:
            raise Refused("its box does not say which frame of the case it is on")
        frame_id, width, height = frames[0][1:4]
        across, down = (width / 100, height / 100) if box.percent else (1, 1)
        left, right = (min(width, max(0, round(x * across))) for x in (box.x, box.x + box.width))
        top, bottom = (min(height, max(0, round(y * down))) for y in (box.y, box.y + box.height))
        if left == right or top == bottom:
            raise Refused("its box lies outside the frame")
        size = {"width": right - left, "height": bottom - top}
        return {"frame": frame_id, "x": left, "y": top, **size}

    @cached_property
    def _frames(self) -> dict[int, list[Any]]:
        listing = select(
            Frame.case_id, Frame.id, Image.width, Image.height, Frame.code, Image.sha256
        )
        listing = listing.join_from(Case, Frame).join(Image)
        frames = defaultdict(list)
        connection = self.directory.session.connection()
        for row in connection.execute(listing.where(Case.study_id == self.directory.study.id)):
            frames[row[0]].append(row)
        return frames
