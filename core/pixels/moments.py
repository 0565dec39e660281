"""The best frame of each second of a recording, and the few of those worth reading."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from polypdesk.core.pixels.likeness import distance, likeness_of
from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.preview import Preview
from polypdesk.core.pixels.quality import JUDGED_HEIGHT, assess, centre
from polypdesk.core.pixels.views import encode_thumbnail, fit

SAMPLE_GAP = 0.11  # seconds; frames closer together than this are not all judged

_THUMBNAIL_SIZE = 320
_STILL = 1.0  # mean change, in grey levels, within which two frames show the same picture
_FREEZE = 0.4  # seconds for which a picture must stand still
_FAIR = 0.7  # share of the best moment's quality that the other key moments must reach
_APART = 0.5  # seconds between key moments at least
_DISTINCT = 32  # bits of likeness in which key moments differ at least


@dataclass(frozen=True)
class Moment:
    """`time` is in seconds from the first frame, and `thumbnail` a JPEG of the field."""

    time: float
    quality: float
    usable: bool
    frozen: bool
    likeness: bytes
    thumbnail: bytes


class Judged(Protocol):
    """What choosing needs to know of a moment."""

    @property
    def time(self) -> float: ...
    @property
    def quality(self) -> float: ...
    @property
    def usable(self) -> bool: ...
    @property
    def frozen(self) -> bool: ...
    @property
    def likeness(self) -> bytes: ...


class _Candidate(NamedTuple):
    time: float
    quality: float
    usable: bool
    frozen: bool
    image: Image.Image


def judging_step(height: int) -> int:
    """By how much frames of this height are reduced for `moments_of`."""
    return max(1, round(height / JUDGED_HEIGHT))


def moments_of(samples: Iterable[tuple[float, Preview]], field: Box) -> Iterator[Moment]:
    """The best of each second, from times and reduced frames in time order."""
    seconds = groupby(_candidates(samples, field), key=lambda candidate: int(candidate.time))
    return (_moment(max(candidates, key=_merit)) for _, candidates in seconds)


def key_moments(moments: Sequence[Judged], *, limit: int = 6) -> list[int]:
    """Indices, in time order, of the best distinct moments; the least bad if none is usable."""
    ranked = sorted(range(len(moments)), key=lambda index: _merit(moments[index]), reverse=True)
    if not ranked:
        return []
    floor = _FAIR * max((moment.quality for moment in moments if moment.usable), default=0)
    good = [
        i
        for i in ranked
        if moments[i].usable and (moments[i].frozen or moments[i].quality >= floor)
    ]
    times = [moment.time for moment in moments]
    chosen = ranked[:1]
    # Spread over the stretch first: its sharpest seconds tend to be one view.
    for spacing in ((max(times) - min(times)) / (2 * max(1, limit)), _APART):
        for index in good:
            moment = moments[index]
            if len(chosen) < limit and all(
                distance(moment.likeness, moments[other].likeness) >= _DISTINCT
                and (moment.frozen or abs(moment.time - times[other]) >= spacing)
                for other in chosen
            ):
                chosen.append(index)
    return sorted(chosen, key=times.__getitem__)


def _merit(moment: Judged | _Candidate) -> tuple[bool, bool, float]:
    return moment.usable, moment.usable and moment.frozen, moment.quality


def _candidates(samples: Iterable[tuple[float, Preview]], field: Box) -> Iterator[_Candidate]:
    standing: np.ndarray | None = None
    since = 0.0
    for time, preview in samples:
        left, top, right, bottom = (corner / preview.step for corner in field.corners)
        image = preview.image.crop((left, top, right, bottom))
        inner = centre(image)
        # Reduced, since each key frame of a compressed video redraws the fine grain.
        green = np.asarray(inner.getchannel("G").reduce(6), np.int16)
        # Compared with where it came to rest, so that a slow drift is not a freeze.
        if standing is None or _change(standing, green) > _STILL:
            standing, since = green, time
        yield _Candidate(time, *assess(inner), time - since >= _FREEZE, image)


def _change(before: np.ndarray, after: np.ndarray) -> float:
    """The most in any tile but the busiest quarter: a freeze keeps a live inset in one corner."""
    tiles = Image.fromarray(np.abs(after - before).astype(np.float32))
    means = np.asarray(tiles.resize((4, 4), Image.Resampling.BOX))
    return float(np.sort(means, axis=None)[11])


def _moment(best: _Candidate) -> Moment:
    whole = Box(0, 0, *best.image.size)
    likeness = likeness_of(Preview.of(best.image), whole)
    thumbnail = encode_thumbnail(best.image.resize(fit(whole, _THUMBNAIL_SIZE)))
    return Moment(best.time, best.quality, best.usable, best.frozen, likeness, thumbnail)
