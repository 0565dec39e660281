"""Turning each incoming file into pictures on disk. This is the slow part, and holds no lock."""

import datetime as dt
import errno
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

from polypdesk.core import images
from polypdesk.core.cores import THREADS
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.files import READ_ERRORS, Incoming
from polypdesk.core.pixels.kinds import kind_of
from polypdesk.core.pixels.picture import Picture
from polypdesk.core.pixels.stills import Still, checked
from polypdesk.core.report import Report, Watch

if TYPE_CHECKING:
    from polypdesk.core.pixels.video import Scan

MAX_STILL_BYTES = 256 * 2**20
# A video up to this long is one case. A longer one is a procedure, to be cut by hand.
SHORT_CLIP_SECONDS = 90
KEY_FRAMES = 6
SECONDS_A_LOOSE_FRAME = 10
VIDEOS_AT_ONCE = 2
PIECE = 2**20
# A thread takes small files in runs, and each step for a whole run: its code then stays in cache.
RUN_FILES, RUN_BYTES = 8, 4 * 2**20
RUNS_A_STEP = 12


@dataclass(frozen=True)
class StagedClip:
    sha256: str
    # None if the study already has this video.
    scan: "Scan | None"
    folder: Path


@dataclass(slots=True)
class Decoded:
    file: Incoming
    # Each picture, with its time in the clip.
    pictures: list[tuple[images.Staged, float | None]] = field(default_factory=list)
    clip: StagedClip | None = None
    patient: str | None = None
    date: dt.date | None = None
    refusal: str | None = None


@dataclass
class Decoder:
    home: Home
    scratch: Path
    watch: Watch
    known_clips: set[str]
    # Whether to take key frames from a video of any length, and whether they are to be cases.
    is_one_case: Callable[[Incoming], bool]
    loose_frames: bool

    def __post_init__(self) -> None:
        # A video's decoder has threads of its own, and needs much memory.
        self._videos = threading.Semaphore(VIDEOS_AT_ONCE)
        self._stopping = threading.Event()
        # The share that is done of each long file, by its number.
        self._progress: dict[int, float] = {}

    def decode_all(self, files: Sequence[Incoming], report: Report) -> list[Decoded]:
        decoded = []
        finished, total = 0, 1 + sum(file.size for file in files)
        # One more than the cores, as each waits now and then for the disk or for the others.
        runs, pool = list(_runs(files)), ThreadPoolExecutor(THREADS + 1)
        try:
            futures = [pool.submit(self._decode_run, files, run) for run in runs]
            for place, (run, future) in enumerate(zip(runs, futures, strict=True)):
                while not future.done():
                    begun = sum(files[at].size * part for at, part in self._progress.copy().items())
                    self.watch.step(0.95 * (finished + begun) / total, "Reading the files")
                    wait(futures[place : place + RUNS_A_STEP], timeout=0.5)
                for number, each in zip(run, future.result(), strict=True):
                    if each.refusal:
                        report.refuse(each.file.name, each.refusal)
                    else:
                        decoded.append(each)
                    self._progress.pop(number, None)
                    finished += each.file.size
        finally:
            self._stopping.set()
            pool.shutdown(cancel_futures=True)
        return decoded

    def _advance(self, number: int, start: float, end: float, done: float) -> None:
        if self._stopping.is_set():
            raise CancelledError
        self._progress[number] = start + (end - start) * done

    def _decode_run(self, files: Sequence[Incoming], run: range) -> list[Decoded]:
        decoded, stills = {number: Decoded(files[number]) for number in run}, {}
        for number, each in decoded.items():
            try:
                stills[number] = self._decode(number, each)
            except Refused as error:
                each.refusal = str(error)
        pictures = {number: still.judged() for number, still in stills.items() if still}
        for number, picture in pictures.items():
            staged = images.stage(self.home, picture, self.scratch / str(number))
            decoded[number].pictures.append((staged, None))
        return list(decoded.values())

    def _decode(self, number: int, decoded: Decoded) -> Still | None:
        """A still is returned, and the pictures of any other file are staged."""
        file, place = decoded.file, self.scratch / str(number)
        if file.suffix == ".zip":
            raise Refused("It is a zip within a zip. Unpack it first.")
        with _reading(file) as stream:
            head = stream.read(512)
            kind = kind_of(head, file.name)
            if kind == "still" and file.size > MAX_STILL_BYTES:
                raise Refused(
                    f"It is no video, and a still is at most {MAX_STILL_BYTES >> 20} MiB."
                )
            data = head + stream.read(file.size) if kind == "still" else b""
        if kind == "still":
            return checked(data)
        place.mkdir()
        video: Path | None = place / "source"
        _copy(file, place / "source", partial(self._advance, number, 0, 0.05))
        if kind == "dicom":
            from polypdesk.core.pixels.dicom import read_dicom

            dicom = read_dicom(place / "source", scratch=place)
            (place / "source").unlink()
            decoded.patient, decoded.date, video = dicom.patient, dicom.date, dicom.video
            self._stage(decoded, place, dicom.pictures, [None] * len(dicom.pictures))
        if video:
            with self._videos:
                self._scan(number, decoded, video)
        return None

    def _scan(self, number: int, decoded: Decoded, path: Path) -> None:
        from polypdesk.core.pixels import video

        hashed, size = hashlib.sha256(), path.stat().st_size
        with path.open("r+b") as stream:
            while piece := stream.read(PIECE):
                hashed.update(piece)
                self._advance(number, 0.05, 0.1, stream.tell() / size)
            os.fsync(stream.fileno())
        sha256, place = hashed.hexdigest(), path.parent
        if sha256 in self.known_clips:
            decoded.clip = StagedClip(sha256, None, place)
            path.unlink()
            return
        folder = place / "clip"
        (folder / "moments").mkdir(parents=True)
        source, progress = path.replace(folder / "source"), partial(self._advance, number, 0.1, 1)
        scan = video.scan(source, progress=progress, thumbnails=folder / "moments")
        decoded.clip = StagedClip(sha256, scan, folder)
        if self.loose_frames:
            limit = max(KEY_FRAMES, int(scan.seconds / SECONDS_A_LOOSE_FRAME))
        elif scan.seconds <= SHORT_CLIP_SECONDS or self.is_one_case(decoded.file):
            limit = KEY_FRAMES
        else:
            return
        times = [scan.moments[at].time for at in video.key_moments(scan.moments, limit=limit)]
        for start in range(0, len(times), KEY_FRAMES):
            self._advance(number, 1, 1, 1)
            batch = times[start : start + KEY_FRAMES]
            self._stage(decoded, place, video.frames_at(source, batch, scan.field), batch)

    def _stage(
        self, decoded: Decoded, place: Path, pictures: list[Picture], times: Sequence[float | None]
    ) -> None:
        for picture, time in zip(pictures, times, strict=True):
            staged = images.stage(self.home, picture, place / picture.sha256)
            decoded.pictures.append((staged, time))


def _runs(files: Sequence[Incoming]) -> Iterator[range]:
    """Of the files' numbers. They are short enough that every thread gets some."""
    longest, start, size = min(RUN_FILES, 1 + len(files) // (8 * THREADS)), 0, 0
    for end, file in enumerate(files, start=1):
        size += file.size
        if end - start == longest or size >= RUN_BYTES or end == len(files):
            yield range(start, end)
            start, size = end, 0


@contextmanager
def _reading(file: Incoming) -> Iterator[IO[bytes]]:
    try:
        with file.open() as stream:
            yield stream
    except READ_ERRORS as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        cause = (
            getattr(error, "strerror", None) or "the zip is damaged, or packed in an unusual way"
        )
        raise Refused(f"It cannot be read: {cause}.") from None


def _copy(file: Incoming, target: Path, progress: Callable[[float], None]) -> None:
    if file.own:
        with suppress(OSError):  # some disks have no links
            return target.hardlink_to(file.own)
    with _reading(file) as source, target.open("wb") as copy:
        while piece := source.read(PIECE):
            copy.write(piece)
            progress(copy.tell() / max(file.size, copy.tell()))
    return None
