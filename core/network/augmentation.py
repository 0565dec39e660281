"""The views of the training frames: readers' boxes, balancing, and the 21 transforms."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from polypdesk.core.network.examples import Example, Pixels, Source
from polypdesk.core.pixels.picture import Box

_BOX_MARGIN = 0.15  # share of a box's size that is added on each side
_SMALLEST_BOX = 16  # pixels

Transform = Callable[[Image.Image], Image.Image]


def _transposed(method: Image.Transpose) -> Transform:
    return lambda image: image.transpose(method)


def _turned(degrees: float) -> Transform:
    return lambda image: image.rotate(degrees, Image.Resampling.BILINEAR)


def _warp(zoom: float, shear: float, right: float, down: float, image: Image.Image) -> Image.Image:
    side = image.width
    edge = side * (1 - 1 / zoom) / 2
    matrix = (1 / zoom, shear, edge - side * (shear / 2 + right), 0, 1 / zoom, edge - side * down)
    return image.transform(image.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)


TRANSFORMS: dict[str, Transform] = {
    **{method.name.lower(): _transposed(method) for method in Image.Transpose},
    "turn_left": _turned(15),
    "turn_right": _turned(-15),
    "zoom_in": partial(_warp, 1.25, 0, 0, 0),
    "zoom_out": partial(_warp, 0.85, 0, 0, 0),
    "shear": partial(_warp, 1, 0.15, 0, 0),
    "shift_right": partial(_warp, 1, 0, 0.1, 0),
    "shift_down": partial(_warp, 1, 0, 0, 0.1),
    "brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.8),
    "more_contrast": lambda image: ImageEnhance.Contrast(image).enhance(1.2),
    "less_contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.8),
    "more_colour": lambda image: ImageEnhance.Color(image).enhance(1.2),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(1)),
    "sharpen": lambda image: ImageEnhance.Sharpness(image).enhance(2),
}
_NAMES = tuple(TRANSFORMS)


@dataclass(frozen=True)
class View:
    """One picture that the network is shown. `frame` indexes the examples."""

    frame: int
    source: Source
    transforms: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "+".join(self.transforms)

    def pixels(self, size: int) -> Pixels:
        image = Image.fromarray(self.source.pixels(size))
        for name in self.transforms:
            image = TRANSFORMS[name](image)
        return np.array(image)


def training_views(
    examples: Sequence[Example], frames: Sequence[int], *, augment: bool
) -> list[View]:
    """The views of these frames, which must all be on the training side of the split."""
    views = [View(frame, examples[frame].source) for frame in frames]
    views += [View(frame, closer) for frame in frames if (closer := _boxed(examples[frame]))]
    if not augment:
        return views
    by_class = defaultdict(list)
    for view in views:
        by_class[examples[view.frame].label].append(view)
    largest = max(map(len, by_class.values()))
    for members in by_class.values():
        for copy in range(largest - len(members)):
            lap, member = divmod(copy, len(members))
            views.append(replace(members[member], transforms=(_NAMES[lap % len(_NAMES)],)))
    return views + [
        replace(view, transforms=(*view.transforms, name)) for view in views for name in _NAMES
    ]


def _boxed(example: Example) -> Source | None:
    """The reader's box with a margin, within the crop."""
    if (box := example.box) is None:
        return None
    left, top, right, bottom = example.source.crop.corners
    wider, taller = round(box.width * _BOX_MARGIN), round(box.height * _BOX_MARGIN)
    x, y = max(left, box.x - wider), max(top, box.y - taller)
    width = min(right, box.x + box.width + wider) - x
    height = min(bottom, box.y + box.height + taller) - y
    if min(width, height) < _SMALLEST_BOX:
        return None
    return replace(example.source, crop=Box(x, y, width, height))
