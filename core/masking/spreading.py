"""Which masks a frame gets: its own, and those of the frames from the same clip or screen layout.

A processor writes its text in the same places on every frame. White text on bright mucosa escapes
the detector, but is found on another frame, where the mucosa behind it is dark.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.pixels.picture import Box
from polypdesk.db.tables import Case, DrawnMask, Frame, Image, Scan, Study

# Of the picture's size: how far an edge of the field may lie from the same edge on another frame.
SLACK = 0.03


class Layout(NamedTuple):
    width: int
    height: int
    field: Box

    @property
    def numbers(self) -> list[int]:
        return [self.width, self.height, *self.field]


class Mask(NamedTuple):
    box: Box
    origin: Literal["found", "spread", "drawn"]
    # Of a drawn mask.
    code: str | None = None


def box_of(line: dict[str, int]) -> Box:
    return Box(line["x"], line["y"], line["width"], line["height"])


def alike(layouts: np.ndarray, layout: Layout) -> np.ndarray:
    """Which rows of `Layout.numbers` have this size, and this field but for one edge at most.

    One edge may differ, because a field that fades into darkness has no edge to be found there.
    """
    edges = np.hstack([layouts[:, 2:4], layouts[:, 2:4] + layouts[:, 4:6]])
    near = abs(edges - layout.field.corners) <= SLACK * np.tile(layout[:2], 2)
    same: np.ndarray = (layouts[:, :2] == layout[:2]).all(axis=1) & (near.sum(axis=1) >= 3)
    return same


def merged(boxes: Iterable[Box]) -> list[Box]:
    """Fewer boxes that cover all of these: finds of the same line become the box around them."""
    lines: list[Box] = []
    for box in sorted(set(boxes)):
        for place, line in enumerate(lines):
            shared, both = box.within(line), box.joined(line)
            if shared and (both in (box, line) or shared.height >= 0.7 * both.height):
                lines[place] = both
                break
        else:
            lines.append(box)
    return lines


class Masks:
    """A study's masks as they stand."""

    def __init__(self, session: Session, study: Study) -> None:
        self._own: dict[int, list[Box]] = {}
        by_layout: dict[Layout, set[Box]] = defaultdict(set)
        by_clip: dict[tuple[int, int, int], set[Box]] = defaultdict(set)
        scans = select(Image.id, Image.width, Image.height, Image.field, Frame.clip_id, Scan.lines)
        scans = scans.join_from(Case, Frame).join(Image).join(Scan).where(Case.study_id == study.id)
        for image_id, width, height, field, clip_id, lines in session.connection().execute(scans):
            self._own[image_id] = list(map(box_of, lines))
            if legible := [box_of(line) for line in lines if line["legible"]]:
                by_layout[Layout(width, height, Box(*field))].update(legible)
                if clip_id:
                    by_clip[clip_id, width, height].update(legible)
        self._by_clip = {clip: merged(boxes) for clip, boxes in by_clip.items()}
        self._drawn: dict[int, list[Mask]] = defaultdict(list)
        layouts = [layout.numbers for layout in by_layout]
        self._of_layouts = [
            [Mask(box, "spread") for box in merged(boxes)] for boxes in by_layout.values()
        ]
        # A mask on one image holds in every study that has the image.
        drawn = (DrawnMask.study_id == study.id) | DrawnMask.image_id.is_not(None)
        for row in session.scalars(select(DrawnMask).where(drawn).order_by(DrawnMask.id)):
            mask = Mask(Box(*row.box), "drawn", row.code)
            if row.image_id:
                self._drawn[row.image_id].append(mask)
            else:
                layouts.append(row.layout)
                self._of_layouts.append([mask])
        self._layouts = np.array(layouts, int).reshape(-1, 6)
        self._spread: dict[Layout, list[Mask]] = {}

    def scanned(self, image_id: int) -> bool:
        return image_id in self._own

    def on(self, image_id: int, layout: Layout, clip_id: int | None) -> Iterator[Mask]:
        """Those that reach into the field."""
        if layout not in self._spread:
            near = np.flatnonzero(alike(self._layouts, layout)).tolist()
            masks = [mask for place in near for mask in self._of_layouts[place]]
            found = merged(mask.box for mask in masks if not mask.code)
            self._spread[layout] = [Mask(box, "spread") for box in found]
            self._spread[layout] += [mask for mask in masks if mask.code]
        filmed = self._by_clip.get((clip_id or 0, layout.width, layout.height), ())
        every = (
            *self._spread[layout],
            *(Mask(box, "spread") for box in filmed),
            *(Mask(box, "found") for box in self._own.get(image_id, ())),
            *self._drawn.get(image_id, ()),
        )
        return (mask for mask in every if mask.box.within(layout.field))


def covering(earlier: Iterable[Box], more: Iterable[Box], field: Box) -> tuple[Box, ...]:
    """The earlier boxes, and the parts in the field of those others that none of them covers."""
    boxes = list(earlier)
    inside = filter(None, (box.within(field) for box in more))
    for box in sorted(inside, key=lambda box: (-box.width * box.height, box)):
        if not any(box.joined(other) == other for other in boxes):
            boxes.append(box)
    return tuple(sorted(boxes))
