"""Open a video file, and decode it with one clock whether read through or entered midway."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Disposition

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.stills import check_size

SAME_TIME = 0.0005  # seconds of rounding that a stored time may have suffered

_DAMAGED = "The video is damaged; copy it again from the recorder."

# Playlists and concatenation scripts are formats too, and would open other files or addresses.
_ONLY_THIS_FILE = {
    "format_whitelist": "mov,avi,mpegts,mpeg,mpegvideo,asf,matroska",
    "protocol_whitelist": "none",
}
_UNREADABLE = (
    "The video is truncated, damaged, or not MP4, MOV, AVI, MPEG-TS, WMV or MKV; "
    "copy or export it again."
)
_WMV_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MOST_DAMAGE = 0.05  # share of the frames; a long recording is not refused for one glitch
_MOST_MISSING = 0.5  # seconds by which a video may fall short of its stated length
_MOST_DISORDER = 2.0  # seconds by which the clock may step back


class Recording:
    """The picture stream of an open file. Times are seconds from its first frame."""

    def __init__(self, container: InputContainer) -> None:
        streams = [
            stream
            for stream in container.streams.video
            if stream.cctx and not stream.disposition & Disposition.attached_pic
        ]
        if not streams:
            raise Refused("The file holds no video that can be decoded.")
        self._container = container
        self.stream = max(streams, key=lambda stream: stream.cctx.width * stream.cctx.height)
        check_size(self.stream.cctx.width, self.stream.cctx.height)
        self.stream.cctx.thread_type = "AUTO"
        self.time_base = self.stream.time_base or Fraction(1, av.time_base)
        rate = self.stream.guessed_rate or self.stream.average_rate or Fraction(25)
        self.rate = Fraction(rate.numerator, rate.denominator)
        self._origin = self.stream.start_time or 0
        self._clock = -math.inf
        self._reached = 0.0
        self._file_reached = 0.0
        self._packets = 0
        self._damaged = 0
        if self.stream.start_time is None:  # a bare stream, as DICOM may hold
            self._origin = next(self.frames()).pts or 0

    @property
    def stated_seconds(self) -> float:
        """The length according to the header, or zero."""
        if self.stream.duration:
            return float(self.stream.duration * self.time_base)
        return (self._container.duration or 0) / av.time_base

    @property
    def reorders_reliably(self) -> bool:
        """AVI stores no display times, so those of H.264's reordered frames are guesses."""
        return self._container.format.name != "avi"

    def time_of(self, frame: av.VideoFrame) -> float:
        return self._time(frame.pts or 0)

    def frames(self, start: float = 0) -> Iterator[av.VideoFrame]:
        """Sound frames, from the last key frame at or before `start` to the end."""
        lead = 0.0
        while True:
            # Some formats land after the time asked for, or between key frames.
            from_top = start - lead <= 0
            self._seek(start - lead)
            frames = self._decode()
            first = next(frames, None)
            if first is not None and (from_top or self.time_of(first) <= start):
                yield first
                yield from frames
                return
            if from_top:
                raise Refused(_DAMAGED)
            lead = 2 * lead + 1

    def glimpse(self, time: float) -> av.VideoFrame | None:
        """Any key frame near this time, at the cost of decoding only that frame."""
        self._seek(time)
        self.stream.cctx.skip_frame = "NONKEY"
        try:
            for packet in self._container.demux(self.stream):
                if packet.is_keyframe:
                    return next(iter(packet.decode() or self.stream.decode(None)), None)
        except av.FFmpegError:
            return None
        finally:
            self.stream.cctx.skip_frame = "DEFAULT"
        return None

    def verified_seconds(self) -> float:
        """After reading through: the length found, unless much was damaged or missing."""
        promised, reached = self.stated_seconds, self._reached
        match self._container.format.name:
            case "avi":
                promised = float(self.stream.frames * self.time_base)
            case "matroska,webm" | "asf":  # the stated length is that of the longest stream
                reached = self._file_reached
            case "mpegts" | "mpeg" | "mpegvideo":  # these state none; it was an estimate
                promised = 0
        if promised - reached > _MOST_MISSING:
            raise Refused(
                f"The video is truncated: it ends after {self._reached:.1f} of {promised:.1f} "
                "seconds; copy it again from the recorder."
            )
        if self._damaged > _MOST_DAMAGE * self._packets:
            raise Refused(_DAMAGED)
        return self._reached

    def _time(self, stamp: int) -> float:
        return float((stamp - self._origin) * self.time_base)

    def _seek(self, time: float) -> None:
        if time <= 0 and self._container.format.name in ("mpegts", "mpeg", "mpegvideo"):
            # These seek by decoding time, which starts before the first frame's display time.
            self._container.seek(0, unsupported_byte_offset=True)
        else:
            stamp = self._origin + round(max(0, time) / self.time_base)
            self._container.seek(stamp, stream=self.stream)

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Leaves out whatever depends on damaged data, which is all until the next key frame."""
        self._clock = -math.inf
        self._reached = self._file_reached = 0.0
        self._packets = self._damaged = 0
        started = sound = False
        for packet in self._container.demux():
            self._follow_clock(packet)
            if packet.stream_index != self.stream.index:
                continue
            try:
                frames = self.stream.decode(packet)
            except av.FFmpegError:
                frames, sound = [], False
            for frame in frames:
                sound = (sound or frame.key_frame) and not frame.is_corrupt
                started = started or frame.key_frame
                if frame.pts is None:
                    frame.pts = frame.dts
                if sound and frame.pts is not None and frame.pts >= self._origin:
                    yield frame
            self._packets += 1
            self._damaged += started and not sound

    def _follow_clock(self, packet: "av.Packet[av.stream.Stream]") -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        if stamp is None or packet.time_base is None:
            return
        end = stamp + (packet.duration or 0)
        self._file_reached = max(self._file_reached, float(end * packet.time_base))
        if packet.stream_index == self.stream.index:
            now = self._clock if packet.dts is None else self._time(packet.dts)
            if now < self._clock - _MOST_DISORDER:
                raise Refused(
                    "The video's clock runs backwards, as when recordings are pasted together; "
                    "import the parts one by one."
                )
            self._clock = now
            self._reached = max(self._reached, self._time(end))


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Decoding errors inside the block become refusals."""
    if not (size := path.stat().st_size):
        raise Refused("The file is empty.")
    with path.open("rb") as file:
        head = file.read(4096)
        file.seek(max(0, size - 4096))
        if _stated_wmv_size(head) > size or _ends_within_a_packet(head, file.read()):
            raise Refused("The video is truncated; copy it again from the recorder.")
        file.seek(0)
        try:
            container = av.open(file, "r", container_options=_ONLY_THIS_FILE)
        except (av.FFmpegError, OSError) as error:
            raise Refused(_UNREADABLE) from error
        with container:
            try:
                yield Recording(container)
            except (av.InvalidDataError, av.error.EOFError, av.error.PermissionError) as error:
                raise Refused(_DAMAGED) from error


def _stated_wmv_size(head: bytes) -> int:
    """FFmpeg hides the length of a WMV that is smaller than it should be, so we ask the header."""
    _, _, properties = head.partition(_WMV_PROPERTIES)
    still_recording = int.from_bytes(properties[72:76], "little") & 1
    return 0 if still_recording else int.from_bytes(properties[24:32], "little")


def _ends_within_a_packet(head: bytes, tail: bytes) -> bool:
    """MPEG-TS states no length, but is made of whole packets, each with a sync byte."""
    for length, lead in ((188, 0), (192, 4)):  # the second has a time stamp before each packet
        if head[lead::length].startswith(b"GGGG"):
            return tail[lead - length :: -length][:2] != b"GG"
    return False
