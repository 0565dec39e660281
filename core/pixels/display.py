"""Turn decoded frames into what a player would show: upright, square pixels, no combing."""

from collections.abc import Iterable, Iterator, Sequence

import av
import numpy as np
from av.filter import Graph
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from polypdesk.core.pixels.preview import Preview
from polypdesk.core.pixels.recording import Recording
from polypdesk.core.pixels.stills import check_size

Filter = tuple[str, str]

DEINTERLACE: Filter = ("bwdif", "mode=send_frame:deint=all")

_UNSPECIFIED_MATRIX = 2
_FAITHFUL = Interpolation.BICUBIC | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_TURNS: dict[int, list[Filter]] = {
    0: [],
    90: [("transpose", "cclock")],
    180: [("hflip", ""), ("vflip", "")],
    270: [("transpose", "clock")],
}
_BLOCK = 16
_COMBED_SHARE, _STRIPED_SHARE = 0.005, 0.03  # of the blocks


class Display:
    """The geometry of a video, fixed by its first frame."""

    def __init__(self, recording: Recording) -> None:
        first = next(recording.frames())
        shape = float(recording.stream.sample_aspect_ratio or 1)
        # Stretch, never squeeze, so that no recorded detail is lost.
        self.unturned = round(first.width * max(shape, 1)), round(first.height / min(shape, 1))
        check_size(*self.unturned)
        self._angle = round(first.rotation / 90) % 4 * 90
        self.width, self.height = self.unturned[::-1] if self._angle % 180 else self.unturned
        self.turning = _TURNS[self._angle]
        self._scaler = VideoReformatter()

    def image(self, frame: av.VideoFrame) -> Image.Image:
        return self._rgb(frame, 1, _FAITHFUL)

    def preview(self, frame: av.VideoFrame, step: int) -> Preview:
        return Preview(self._rgb(frame, step, Interpolation.AREA), step, self.width, self.height)

    def _rgb(self, frame: av.VideoFrame, step: int, method: Interpolation) -> Image.Image:
        size = width, height = -(-self.unturned[0] // step), -(-self.unturned[1] // step)
        plane = self._scaler.reformat(
            with_matrix(frame),
            width,
            height,
            "rgb24",
            interpolation=method,
            src_color_range=frame.color_range,
            threads=1,
        ).planes[0]
        image = Image.frombytes("RGB", size, bytes(plane), "raw", "RGB", plane.line_size)
        return image.rotate(self._angle, expand=True) if self._angle else image


def with_matrix(frame: av.VideoFrame) -> av.VideoFrame:
    """Where no colour matrix is named, assume what players do: BT.709 for HD, else BT.601."""
    if frame.colorspace == _UNSPECIFIED_MATRIX and not frame.format.is_rgb:
        bt709, bt601 = 1, 6
        frame.colorspace = bt709 if frame.height > 576 else bt601
    return frame


def is_interlaced(frame: av.VideoFrame) -> bool:
    """By its flag or, since capture cards often set none, by its combing."""
    if frame.interlaced_frame:
        return True
    rows, columns = (frame.height - 4) // _BLOCK, frame.width // _BLOCK
    if not rows or not columns:
        return False
    grey = frame.to_ndarray(format="gray").astype(np.int16)
    grey = grey[: rows * _BLOCK + 4, : columns * _BLOCK]

    def bends(above: np.ndarray, below: np.ndarray) -> np.ndarray:
        """By block row, pair of lines, field, block column and pixel."""
        bend: np.ndarray = above + below - 2 * grey[2:-2]
        return bend.reshape(rows, _BLOCK // 2, 2, columns, _BLOCK)

    near = bends(grey[1:-3], grey[3:-1])
    rough, rough_in_field = (
        np.abs(each).mean(axis=(1, 2, 4)) for each in (near, bends(grey[:-4], grey[4:]))
    )
    # Only in a comb is a line more like the next but one than like the next.
    combed = rough > 1.5 * rough_in_field + 4
    # Fine texture hides that, but not that the lines go up and down in strict turn.
    alternation = np.abs((near[:, :, 0] - near[:, :, 1]).mean(axis=1)).mean(axis=2) / 2
    striped = alternation > np.maximum(0.8 * rough, 4)
    return bool(combed.mean() > _COMBED_SHARE or striped.mean() > _STRIPED_SHARE)


def filtered(frames: Iterable[av.VideoFrame], filters: Sequence[Filter]) -> Iterator[av.VideoFrame]:
    """Run frames through a chain of FFmpeg filters."""
    graph = Graph()
    first = None
    for frame in map(with_matrix, frames):
        if first is None:
            first = frame
            source = graph.add(
                "buffer",
                video_size=f"{frame.width}x{frame.height}",
                pix_fmt=frame.format.name,
                time_base=str(frame.time_base),
                pixel_aspect="1/1",
                colorspace=str(frame.colorspace),
                range=str(frame.color_range),
            )
            chain = [graph.add(name, options or None) for name, options in filters]
            graph.link_nodes(source, *chain, graph.add("buffersink")).configure()
        # A broadcast stream may change size midway, and a graph cannot.
        graph.vpush(frame.reformat(first.width, first.height, first.format.name))
        yield from _ready(graph)
    if first is not None:
        graph.vpush(None)
        yield from _ready(graph)


def _ready(graph: Graph) -> Iterator[av.VideoFrame]:
    while True:
        try:
            yield graph.vpull()
        except (av.error.BlockingIOError, av.error.EOFError):
            return
