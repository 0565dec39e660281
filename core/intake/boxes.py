"""Putting an imported box on its frame, in upright uncropped pixels."""

from collections import defaultdict
from functools import cached_property
from typing import Any

from sqlalchemy import select

from polypdesk.core.errors import Refused
from polypdesk.core.exports.file_names import frame_code_in
from polypdesk.core.intake.directory import Directory
from polypdesk.core.pixels.picture import Box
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
        return [self._place(self._frames[case_id], box, row) for box in row.boxes]

    def _place(self, frames: list[Any], box: ImportedBox, row: ReadRow) -> dict[str, int]:
        frame_id, (x0, y0, width, height) = self._drawn_on(frames, box, row)
        across, down = (width / 100, height / 100) if box.percent else (1, 1)
        left, right = (min(width, max(0, round(x * across))) for x in (box.x, box.x + box.width))
        top, bottom = (min(height, max(0, round(y * down))) for y in (box.y, box.y + box.height))
        if left == right or top == bottom:
            raise Refused("its box lies outside the frame")
        size = {"width": right - left, "height": bottom - top}
        return {"frame": frame_id, "x": x0 + left, "y": y0 + top, **size}

    def _drawn_on(self, frames: list[Any], box: ImportedBox, row: ReadRow) -> tuple[int, Box]:
        """The frame, and the part of its picture that the box's numbers refer to."""
        wanted = box.frame or row.file
        named = [frame for frame in frames if wanted in (frame.code, frame.sha256)]
        # Another Polypdesk names a case after the file, and a box after its own copy of the frame.
        for path in () if named else (box.frame, row.file, row.case):
            if path and (exported := self.directory.exported(path)):
                named = [frame for frame in frames if frame.id == exported[1]]
                if not named:
                    raise Refused("its box is on a frame that now belongs to another case")
                # A de-identified image holds the field of view alone. Tables name no image.
                if frame_code_in(path) not in (None, box.frame):
                    return exported[1], Box(*named[0].field)
                break
        if len(frames) > 1 and wanted and not named:
            ids = {frame for _, frame in self.directory.files.find(wanted)}
            named = [frame for frame in frames if frame.id in ids]
        if len(frames := named or frames) != 1:
            raise Refused("its box does not say which frame of the case it is on")
        return frames[0].id, Box(0, 0, frames[0].width, frames[0].height)

    @cached_property
    def _frames(self) -> dict[int, list[Any]]:
        listing = select(
            Frame.case_id,
            Frame.id,
            Image.width,
            Image.height,
            Frame.code,
            Image.sha256,
            Image.field,
        )
        listing = listing.join_from(Case, Frame).join(Image)
        frames = defaultdict(list)
        connection = self.directory.session.connection()
        for row in connection.execute(listing.where(Case.study_id == self.directory.study.id)):
            frames[row[0]].append(row)
        return frames
