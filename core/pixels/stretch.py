"""Write part of a video in a form that browsers play and readers may see."""

import heapq
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, takewhile
from pathlib import Path

import av
import numpy as np

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.display import DEINTERLACE, Display, Filter, filtered, is_interlaced
from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.recording import SAME_TIME, Recording, open_recording


def write_stretch(path: Path, out: Path, *, start: float, end: float, field: Box) -> None:
    """Write a silent H.264 MP4 of the field. `out` appears only once it is complete."""
    partial = out.with_name(out.name + ".part")
    with open_recording(path) as recording:
        display = Display(recording)
        if end <= start or start >= (recording.stated_seconds or math.inf):
            raise Refused("The stretch holds no frame; choose one that lies within the video.")
        glimpses = (recording.glimpse(time) for time in np.linspace(start, end, 5).tolist())
        frames = _between(recording, start, end)
        interlaced = any(frame is not None and is_interlaced(frame) for frame in glimpses)
        filters = [DEINTERLACE] * interlaced + _for_browsers(display, field)
        try:
            _encode(filtered(frames, filters), partial, recording.rate)
            partial.replace(out)
        finally:
            partial.unlink(missing_ok=True)


def _between(recording: Recording, start: float, end: float) -> Iterator[av.VideoFrame]:
    """From the frame on show at `start`, stamped from zero."""
    frames = recording.frames(start)
    if not recording.reorders_reliably:
        frames = _restamped(frames)
    opening, following = next(frames), []
    for frame in frames:
        if recording.time_of(frame) > start + SAME_TIME:
            following.append(frame)
            break
        opening = frame
    latest = opening.pts = 0
    yield opening
    for frame in takewhile(lambda each: recording.time_of(each) < end, chain(following, frames)):
        stamp = round((recording.time_of(frame) - start) / recording.time_base)
        if stamp > latest:
            latest = frame.pts = stamp
            yield frame


def _restamped(frames: Iterable[av.VideoFrame], depth: int = 8) -> Iterator[av.VideoFrame]:
    """Deal out in order the stamps of frames that arrive in order but with them shuffled."""
    waiting: list[av.VideoFrame] = []
    stamps: list[int] = []
    for frame in chain(frames, [None]):
        if frame is not None:
            waiting.append(frame)
            heapq.heappush(stamps, frame.pts or 0)
        while len(waiting) > (0 if frame is None else depth):
            waiting[0].pts = heapq.heappop(stamps)
            yield waiting.pop(0)


def _for_browsers(display: Display, field: Box) -> list[Filter]:
    width, height = display.unturned
    return [
        ("scale", f"{width}:{height}:out_color_matrix=bt709:out_range=tv"),
        ("format", "yuv420p"),
        *display.turning,
        # Subsampled colour needs even sides.
        ("crop", f"{field.width & ~1}:{field.height & ~1}:{field.x}:{field.y}"),
        ("setsar", "1"),
        ("sidedata", "mode=delete"),  # captions, time codes and the rotation just applied
    ]


def _encode(frames: Iterator[av.VideoFrame], out: Path, rate: Fraction) -> None:
    first = next(frames)
    options = {"movflags": "+faststart", "fflags": "+bitexact"}
    with av.open(f"file:{out}", "w", format="mp4", container_options=options) as container:
        # A key frame every second or two lets the viewer scrub.
        stream = container.add_stream(
            "libx264", rate, options={"preset": "ultrafast", "crf": "21", "g": "50"}
        )
        encoder = stream.cctx
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, "yuv420p"
        encoder.thread_type = "AUTO"
        encoder.time_base = first.time_base or 1 / rate
        encoder.colorspace, encoder.color_range = first.colorspace, first.color_range
        for frame in chain([first], frames):
            frame.pict_type = av.video.frame.PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
