"""Lines of text in one picture, by RapidOCR. What they say is never kept.

The detector alone takes pit patterns and reflections for text, and would black out lesions. So
each find is also given to the recogniser, and one that it cannot read must be shaped like a line.
It misses pale text on glare, so the bright parts are searched again with their contrast raised.

A picture is searched once, so a change that finds more needs a migration that empties `scans`.
"""

import math
import os
import threading
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from polypdesk.core.pixels.picture import Box

# The longer side, in pixels, at which the detector looks.
SMALLEST, LARGEST = 512, 1600
# Of the field's size: what is also looked at around it, so that a line that it cuts is seen whole.
SURROUND = 0.15
# Of the field's height: the tallest find that is masked though it could not be read.
TALLEST_UNREAD = 0.07
# Of the field's size: the rim in which a lone letter, such as a patient's sex, is taken for one.
RIM = 0.2
# Of 255: the brightness that counts as glare, and the grey levels that are stretched to search it.
GLARE = 215
HIGHLIGHTS = [min(255, max(0, 4 * (level - 190))) for level in range(256)]

_THREAD = threading.local()


class Line(NamedTuple):
    box: Box
    # Read with confidence, which a reflection hardly ever is.
    legible: bool


def engine() -> Any:
    """One for each thread, since a call sets its options on the engine."""
    if not hasattr(_THREAD, "engine"):
        _THREAD.engine = _load()
    return _THREAD.engine


def _load() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when ONNX Runtime is imported
    from rapidocr import RapidOCR

    # Given no path, RapidOCR downloads a model that it finds missing or altered.
    models = files("rapidocr") / "models"
    return RapidOCR(
        params={
            "Global.log_level": "critical",
            "Global.use_cls": False,
            "Global.use_preprocess_img": False,
            "Det.model_path": str(models / "PP-OCRv6_det_small.onnx"),
            "Det.limit_type": "max",
            "Det.limit_side_len": LARGEST,
            "Rec.model_path": str(models / "PP-OCRv6_rec_small.onnx"),
            # A shorter line is padded to this width, and takes as long as one that fills it.
            "Rec.rec_img_shape": [3, 48, 160],
            # More threads spin while they wait, and take the cores of the people reading.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,
            "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
        }
    )


def find_text(picture: Image.Image, field: Box) -> list[Line]:
    """The lines that reach into the field, with a margin, in the picture's own pixels."""
    picture, lines = picture.convert("RGB"), []
    around = _around(field, field, picture)
    longer = max(around.width, around.height)
    scale = min(max(longer, SMALLEST), LARGEST) / longer
    middle = field.grown(-round(RIM * field.width), -round(RIM * field.height))
    for box in _finds(picture, around, scale):
        if mask := _mask(box, picture, field):
            letters, score = _read(picture.crop(box.corners))
            lone_letter = letters and score >= 0.9 and not box.within(middle)
            if _legible(letters, score):
                lines.append(Line(mask, legible=True))
            elif _small(box, field) and (
                box.width >= 2.5 * box.height or _lettered(letters, score) or lone_letter
            ):
                lines.append(Line(mask, legible=False))
    return lines + list(_in_glare(picture, field, scale, [line.box for line in lines]))


def _in_glare(picture: Image.Image, field: Box, scale: float, known: list[Box]) -> Iterator[Line]:
    """Reflections abound here, so only what has letters counts."""
    grey, cell = picture.convert("L"), max(1, round(16 / scale))
    glare = grey.reduce(cell, field.corners).point(lambda level: level >= GLARE).getbbox()
    if glare is None:
        return
    left, top, right, bottom = (edge * cell for edge in glare)
    region = _around(Box(field.x + left, field.y + top, right - left, bottom - top), field, picture)
    stretched = grey.point(HIGHLIGHTS).convert("RGB")
    for box in _finds(stretched, region, scale):
        # Its own edge is padding, which need not be covered.
        new = not any(box.grown(-3, -3).joined(other) == other for other in known)
        if new and (mask := _mask(box, picture, field)):
            letters, score = _read(stretched.crop(box.corners))
            if _legible(letters, score) or (_small(box, field) and _lettered(letters, score)):
                yield Line(mask, _legible(letters, score))


def _legible(letters: int, score: float) -> bool:
    return letters >= 3 and score >= 0.8


def _lettered(letters: int, score: float) -> bool:
    return letters >= 2 and score >= 0.6


def _small(box: Box, field: Box) -> bool:
    return min(box.width, box.height) <= max(TALLEST_UNREAD * field.height, 20)


def _around(part: Box, field: Box, picture: Image.Image) -> Box:
    whole = Box(0, 0, *picture.size)
    grown = part.grown(round(SURROUND * field.width), round(SURROUND * field.height))
    return grown.within(whole) or whole


def _mask(find: Box, picture: Image.Image, field: Box) -> Box | None:
    """None outside the field. The detector often stops a letter short, on bright mucosa."""
    margin = math.ceil(0.35 * min(find.width, find.height))
    mask = find.grown(margin, 1).within(Box(0, 0, *picture.size))
    return mask if mask and mask.within(field) else None


def _finds(picture: Image.Image, region: Box, scale: float) -> Iterator[Box]:
    # The network takes multiples of 32.
    width, height = (max(32, 32 * round(side * scale / 32)) for side in region[2:])
    seen = picture.resize((width, height), Image.Resampling.BICUBIC, region.corners)
    found = engine()(seen, use_det=True, use_rec=False).boxes
    for corners in () if found is None else found:
        placed = corners * (region.width / width, region.height / height) + region[:2]
        x, y = np.floor(placed.min(axis=0)).astype(int).tolist()
        right, bottom = np.ceil(placed.max(axis=0)).astype(int).tolist()
        if right > x and bottom > y:
            yield Box(x, y, right - x, bottom - y)


def _read(patch: Image.Image) -> tuple[int, float]:
    """How many letters and digits the recogniser sees, and how sure it is."""
    upright = patch.height < 2 * patch.width
    best = 0, 0.0
    for turned in [patch] if upright else [patch.rotate(turn, expand=True) for turn in (90, 270)]:
        read = engine()(turned, use_det=False, use_rec=True)
        if read.txts and read.scores[0] > best[1]:
            best = sum(map(str.isalnum, read.txts[0])), float(read.scores[0])
    return best
