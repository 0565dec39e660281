"""Scan a video for its best moments, and take frames and stretches out of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import av
import numpy as np

from polypdesk.core.pixels.display import DEINTERLACE, Display, filtered, is_interlaced
from polypdesk.core.pixels.field import common_field
from polypdesk.core.pixels.moments import SAMPLE_GAP, Moment, judging_step, key_moments, moments_of
from polypdesk.core.pixels.picture import Box, Picture
from polypdesk.core.pixels.preview import Preview
from polypdesk.core.pixels.recording import SAME_TIME, Recording, open_recording
from polypdesk.core.pixels.stills import from_pixels
from polypdesk.core.pixels.stretch import write_stretch

__all__ = ["Moment", "Scan", "frames_at", "key_moments", "scan", "write_stretch"]

_GLIMPSES = 48  # the most key frames in which the field is looked for
_FEWEST_GLIMPSES = 4
_HEAVY = 30_000_000  # pixels a second beyond which decoding every frame is too slow
_REORDERED = 0.5  # seconds by which a frame may leave the decoder out of turn


@dataclass(frozen=True)
class Scan:
    """Sizes and the field are in upright, square pixels."""

    seconds: float
    width: int
    height: int
    field: Box
    moments: list[Moment]


def scan(path: Path, *, progress: Callable[[float], None], thumbnails: Path | None = None) -> Scan:
    """Read the whole video. `progress` gets the share done, once per second of video.

    Given a folder for `thumbnails`, they go there by number instead of staying in memory.
    """
    moments: list[Moment] = []
    with open_recording(path) as recording:
        display = Display(recording)
        whole = Box(0, 0, display.width, display.height)
        field = common_field(_glimpses(recording, display)) or whole
        for moment in moments_of(_samples(recording, display, progress), field):
            if thumbnails:
                (thumbnails / f"{len(moments)}.jpg").write_bytes(moment.thumbnail)
            moments.append(replace(moment, thumbnail=b"") if thumbnails else moment)
        seconds = recording.verified_seconds()
    progress(1.0)
    return Scan(seconds, display.width, display.height, field, moments)


def frames_at(path: Path, times: Sequence[float], field: Box) -> list[Picture]:
    """The frame on show at each time, in the order asked. Pictures are whole, with this field."""
    pictures = {}
    with open_recording(path) as recording:
        display = Display(recording)
        for time in sorted(set(times)):
            pictures[time] = from_pixels(display.image(_frame_at(recording, time)), field=field)
    return [pictures[time] for time in times]


def _glimpses(recording: Recording, display: Display) -> Iterator[Preview]:
    """Lit frames from all over the recording."""
    step = judging_step(min(display.width, display.height))
    seen: set[int | None] = set()

    def if_lit(frame: av.VideoFrame | None) -> Iterator[Preview]:
        if frame is not None and frame.pts not in seen:
            preview = display.preview(frame, step)
            if np.asarray(preview.image).mean() > 10:  # a black frame shows no layout
                seen.add(frame.pts)
                yield preview

    seconds = recording.stated_seconds
    count = min(_GLIMPSES, int(seconds) + 1)
    for index in range(count):
        yield from if_lit(recording.glimpse(seconds * index / count))
    if len(seen) < _FEWEST_GLIMPSES:
        for frame in islice(_spaced(recording, recording.frames(), 0.4), _GLIMPSES):
            yield from if_lit(frame)
            if len(seen) >= _FEWEST_GLIMPSES:
                break


def _samples(
    recording: Recording, display: Display, progress: Callable[[float], None]
) -> Iterator[tuple[float, Preview]]:
    if recording.reorders_reliably and display.width * display.height * recording.rate > _HEAVY:
        recording.stream.cctx.skip_frame = "NONREF"
    step = judging_step(min(display.width, display.height))
    seconds, reported = recording.stated_seconds, -1
    for frame in _spaced(recording, recording.frames(), SAMPLE_GAP):
        time = recording.time_of(frame)
        if int(time) > reported:
            reported = int(time)
            progress(min(1.0, time / seconds) if seconds else 0.0)
        yield time, display.preview(frame, step)


def _spaced(
    recording: Recording, frames: Iterable[av.VideoFrame], gap: float
) -> Iterator[av.VideoFrame]:
    due = 0.0
    for frame in frames:
        if (time := recording.time_of(frame)) >= due:
            due = time + gap
            yield frame


def _frame_at(recording: Recording, time: float) -> av.VideoFrame:
    """Deinterlacing needs the frames on either side as well."""
    slack = 0 if recording.reorders_reliably else _REORDERED
    before = found = after = previous = None
    for frame in recording.frames(time - 2 / recording.rate - slack):
        shown = recording.time_of(frame)
        if found is None or recording.time_of(found) < shown <= time + SAME_TIME:
            before, found, after = previous, frame, None
        elif after is None:
            after = frame
        if after is not None and shown > time + slack:
            break
        previous = frame
    assert found is not None  # a recording yields a frame or refuses
    if not is_interlaced(found):
        return found
    neighbours = [frame for frame in (before, found, after) if frame is not None]
    return list(filtered(neighbours, [DEINTERLACE]))[before is not None]
