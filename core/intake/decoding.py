"""Turning each incoming file into pictures on disk. This is the slow part, and holds no lock."""

import datetime as dt
import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from polypdesk.core import images
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.files import READ_ERRORS, Incoming
from polypdesk.core.intake.report import Report, Watch
from polypdesk.core.pixels.kinds import kind_of
from polypdesk.core.pixels.picture import Picture
from polypdesk.core.pixels.stills import read_still

if TYPE_CHECKING:
    from polypdesk.core.pixels.video import Scan

MAX_STILL_BYTES = 256 * 2**20
# A video up to this long is one case. A longer one is a procedure, to be cut by hand.
SHORT_CLIP_SECONDS = 90
KEY_FRAMES = 6
SECONDS_A_LOOSE_FRAME = 10
THREADS = min(8, 2 * (os.cpu_count() or 1))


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
        self._one_video = threading.Lock()
        self._progress: dict[int, float] = {}

    def decode_all(self, files: Sequence[Incoming], report: Report) -> list[Decoded]:
        decoded = []
        pool = ThreadPoolExecutor(THREADS)
        try:
            futures = [pool.submit(self._decode, number, file) for number, file in enumerate(files)]
            for number, (file, future) in enumerate(zip(files, futures, strict=True)):
                while True:
                    done = (number + self._progress.get(number, 0)) / len(files)
                    self.watch.step(0.95 * done, "Reading the files")
                    try:
                        decoded.append(future.result(timeout=0.5))
                    except TimeoutError:
                        continue
                    except Refused as error:
                        report.refuse(file.name, error)
                    break
        finally:
            pool.shutdown(cancel_futures=True)
        return decoded

    def _decode(self, number: int, file: Incoming) -> Decoded:
        decoded, place = Decoded(file), self.scratch / str(number)
        if file.suffix == ".zip":
            raise Refused("It is a zip within a zip. Unpack it first.")
        head = _read(file, 512)
        kind = kind_of(head, file.name)
        if kind == "still":
            data = _read(file, MAX_STILL_BYTES + 1)
            if len(data) > MAX_STILL_BYTES:
                raise Refused(f"A still is at most {MAX_STILL_BYTES // 2**20} MiB.")
            decoded.pictures.append((images.stage(self.home, read_still(data), place), None))
            return decoded
        place.mkdir()
        video: Path | None = _copy(file, place / "source")
        if kind == "dicom":
            from polypdesk.core.pixels.dicom import read_dicom

            dicom = read_dicom(place / "source", scratch=place)
            (place / "source").unlink()
            decoded.patient, decoded.date, video = dicom.patient, dicom.date, dicom.video
            self._stage(decoded, place, dicom.pictures, [None] * len(dicom.pictures))
        if video:
            # A video's decoder uses every core, and much memory.
            with self._one_video:
                self._scan(number, decoded, video)
        return decoded

    def _scan(self, number: int, decoded: Decoded, path: Path) -> None:
        from polypdesk.core.pixels import video

        with path.open("rb") as stream:
            sha256 = hashlib.file_digest(stream, "sha256").hexdigest()
            os.fsync(stream.fileno())
        place = path.parent
        if sha256 in self.known_clips:
            decoded.clip = StagedClip(sha256, None, place)
            path.unlink()
            return
        scan = video.scan(path, progress=lambda done: self._progress.update({number: done}))
        folder = place / "clip"
        (folder / "moments").mkdir(parents=True)
        source = path.replace(folder / "source")
        for index, moment in enumerate(scan.moments):
            (folder / "moments" / f"{index}.jpg").write_bytes(moment.thumbnail)
        decoded.clip = StagedClip(sha256, scan, folder)
        if self.loose_frames:
            limit = max(KEY_FRAMES, int(scan.seconds / SECONDS_A_LOOSE_FRAME))
        elif scan.seconds <= SHORT_CLIP_SECONDS or self.is_one_case(decoded.file):
            limit = KEY_FRAMES
        else:
            return
        times = [scan.moments[at].time for at in video.key_moments(scan.moments, limit=limit)]
        for start in range(0, len(times), KEY_FRAMES):
            batch = times[start : start + KEY_FRAMES]
            self._stage(decoded, place, video.frames_at(source, batch, scan.field), batch)

    def _stage(
        self, decoded: Decoded, place: Path, pictures: list[Picture], times: Sequence[float | None]
    ) -> None:
        for picture, time in zip(pictures, times, strict=True):
            staged = images.stage(self.home, picture, place / picture.sha256)
            decoded.pictures.append((staged, time))


def _read(file: Incoming, most: int) -> bytes:
    try:
        with file.open() as stream:
            # In pieces, because read(most) would set aside that much memory for every file.
            pieces = []
            while most > 0 and (piece := stream.read(min(most, 2**20))):
                pieces.append(piece)
                most -= len(piece)
            return b"".join(pieces)
    except READ_ERRORS as error:
        raise Refused(f"It cannot be read: {_cause(error)}.") from None


def _copy(file: Incoming, target: Path) -> Path:
    try:
        with file.open() as source, target.open("wb") as copy:
            shutil.copyfileobj(source, copy, 2**20)
    except READ_ERRORS as error:
        raise Refused(f"It cannot be copied: {_cause(error)}.") from None
    return target


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or "the zip is damaged, or packed in an unusual way"
