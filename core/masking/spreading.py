"""Which masks a frame gets: its own, and those of the frames from the same clip or screen layout.

A processor writes its text in the same places on every frame. White text on bright mucosa escapes
the detector, but is found on another frame, where the mucosa behind it is dark.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.masking.columns import Columns
from polypdesk.core.pixels.picture import Box
from polypdesk.db.tables import Case, DrawnMask, Frame, Image, Scan, Study

# Of the picture's size: how far an edge of the field may lie from the same edge on another frame.
SLACK = 0.03
# A find that could not be read spreads once it recurs in one place on this share of the frames.
RECURRING = 0.02

T = TypeVar("T")


class Layout(NamedTuple):
    width: int
    height: int
    field: Box

    @property
    def numbers(self) -> list[int]:
        return [self.width, self.height, *self.field]


class Standing(NamedTuple):
    """A frame's masks, as far as they reach into its field."""

    found: tuple[Box, ...]
    # From other frames, and not yet trimmed.
    spread: tuple[Box, ...]
    # By their codes.
    drawn: dict[str, Box]


def box_of(line: dict[str, int]) -> Box:
    return Box(line["x"], line["y"], line["width"], line["height"])


class _ByLayout(Generic[T]):
    """Things, each under the `Layout.numbers` of a frame."""

    def __init__(self, things: list[tuple[list[int], T]]) -> None:
        self._things = [thing for _, thing in things]
        layouts = np.array([numbers for numbers, _ in things], int).reshape(-1, 6)
        self._sizes = layouts[:, :2]
        self._edges = np.hstack([layouts[:, 2:4], layouts[:, 2:4] + layouts[:, 4:6]])

    def like(self, layout: Layout) -> list[T]:
        """Those of this picture size, and of this field but for one edge at most.

        One edge may differ, because a field that fades into darkness has no edge to find there.
        """
        near = abs(self._edges - layout.field.corners) <= SLACK * np.tile(layout[:2], 2)
        same = (self._sizes == layout[:2]).all(axis=1) & (near.sum(axis=1) >= 3)
        return [self._things[place] for place in np.flatnonzero(same).tolist()]


def merged(finds: Mapping[Box, int]) -> dict[Box, int]:
    """Fewer boxes that cover all of these: finds of one line become the box around them.

    The weights of the finds add up.
    """
    lines: dict[Box, int] = {}
    for box, weight in sorted(finds.items()):
        for line in lines:
            shared, both = box.within(line), box.joined(line)
            if shared and (both in (box, line) or shared.height >= 0.7 * both.height):
                box, weight = both, weight + lines.pop(line)
                break
        lines[box] = lines.get(box, 0) + weight
    return lines


class _Finds:
    """What was found on some frames that have a clip or a layout in common."""

    def __init__(self) -> None:
        self.frames = 0
        self.legible: dict[Box, int] = {}
        self.unread: dict[Box, int] = {}

    def add(self, lines: list[dict[str, int]]) -> None:
        self.frames += 1
        for line in lines:
            finds, box = self.legible if line["legible"] else self.unread, box_of(line)
            finds[box] = finds.get(box, 0) + 1

    def tidy(self) -> None:
        self.legible, self.unread = merged(self.legible), merged(self.unread)


def _spreading(alike: list[_Finds]) -> list[Box]:
    legible: Counter[Box] = Counter()
    unread: Counter[Box] = Counter()
    for finds in alike:
        legible.update(finds.legible)
        unread.update(finds.unread)
    often = max(2, RECURRING * sum(finds.frames for finds in alike))
    legible.update(box for box, count in merged(unread).items() if count >= often)
    return list(merged(legible))


def _legible(lines: list[dict[str, int]]) -> list[Box]:
    return [box_of(line) for line in lines if line["legible"]]


class Masks:
    """A study's masks as they stand."""

    def __init__(self, session: Session, study: Study) -> None:
        self._lines: dict[int, list[dict[str, int]]] = {}
        self._columns: dict[tuple[int, int], Columns] = defaultdict(Columns)
        by_layout: dict[tuple[Layout, int | None], _Finds] = defaultdict(_Finds)
        by_clip: dict[tuple[int, int, int], _Finds] = defaultdict(_Finds)
        scans = select(Image.id, Image.width, Image.height, Image.field, Frame.clip_id, Scan.lines)
        scans = scans.join_from(Case, Frame).join(Image).join(Scan).where(Case.study_id == study.id)
        rows = session.connection().execute(scans.order_by(Frame.id))
        # The frames with most text come first, since a column is known by its first frame.
        for image_id, width, height, field, clip_id, lines in sorted(
            rows, key=lambda r: -len(r[5])
        ):
            if image_id not in self._lines:
                self._lines[image_id] = lines
                column = self._columns[width, height].place(_legible(lines))
                by_layout[Layout(width, height, Box(*field)), column].add(lines)
                if clip_id:
                    by_clip[clip_id, width, height].add(lines)
        self._by_clip = {clip: _spreading([finds]) for clip, finds in by_clip.items()}
        for finds in by_layout.values():
            finds.tidy()
        self._finds = _ByLayout(
            [(layout.numbers, (column, finds)) for (layout, column), finds in by_layout.items()]
        )
        self._spread: dict[tuple[Layout, frozenset[int]], list[Box]] = {}
        self._drawn: dict[int | None, list[DrawnMask]] = defaultdict(list)
        # A mask on one image holds in every study that has the image.
        drawn = (DrawnMask.study_id == study.id) | DrawnMask.image_id.is_not(None)
        for mask in session.scalars(select(DrawnMask).where(drawn).order_by(DrawnMask.id)):
            self._drawn[mask.image_id].append(mask)
        self._drawn_on_layouts = _ByLayout([(mask.layout, mask) for mask in self._drawn[None]])

    def scanned(self, image_id: int) -> bool:
        return image_id in self._lines

    def on(self, image_id: int, layout: Layout, clip_id: int | None) -> Standing:
        lines, size = self._lines.get(image_id, []), (layout.width, layout.height)
        foreign = self._columns[size].ruled_out(_legible(lines))
        if (layout, foreign) not in self._spread:
            alike = [finds for column, finds in self._finds.like(layout) if column not in foreign]
            self._spread[layout, foreign] = _spreading(alike)
        spread = self._spread[layout, foreign] + self._by_clip.get((clip_id or 0, *size), [])
        drawn = self._drawn_on_layouts.like(layout) + self._drawn.get(image_id, [])
        reaches = layout.field.within
        return Standing(
            tuple(filter(reaches, map(box_of, lines))),
            tuple(filter(reaches, dict.fromkeys(spread))),
            {mask.code: Box(*mask.box) for mask in drawn if reaches(Box(*mask.box))},
        )


def covering(earlier: Iterable[Box], more: Iterable[Box], field: Box) -> tuple[Box, ...]:
    """The earlier boxes, and the parts in the field of those others that none of them covers."""
    boxes = list(earlier)
    inside = filter(None, (box.within(field) for box in more))
    for box in sorted(inside, key=lambda box: (-box.width * box.height, box)):
        if not any(box.joined(other) == other for other in boxes):
            boxes.append(box)
    return tuple(sorted(boxes))
