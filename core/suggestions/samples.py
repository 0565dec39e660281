"""The pictures to classify in one loose file: a still, or moments of a video."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from polypdesk.core.errors import Refused
from polypdesk.core.intake.decoding import KEY_FRAMES, MAX_STILL_BYTES
from polypdesk.core.pixels.kinds import kind_of
from polypdesk.core.pixels.picture import Box, Picture
from polypdesk.core.pixels.stills import read_still

MOST_MOMENTS = 120


@dataclass(frozen=True)
class Sample:
    picture: Picture
    time: float | None
    # Whether it counts towards the verdict: those that an import would take do.
    key: bool


@dataclass
class Loose:
    """A file that has been looked through. `hashes` and `likenesses` are what it is known by."""

    stills: list[Picture] = field(default_factory=list)
    hashes: set[str] = field(default_factory=set)
    likenesses: list[bytes] = field(default_factory=list)
    video: tuple[Path, Box] | None = None
    times: list[float] = field(default_factory=list)
    key_times: list[float] = field(default_factory=list)

    def samples(self, *, key_only: bool) -> Iterator[Sample]:
        """A video's come a few at a time, so that its length costs no memory."""
        yield from (Sample(picture, None, True) for picture in self.stills)
        if self.video:
            from polypdesk.core.pixels.video import frames_at

            (path, box), times = self.video, self.key_times if key_only else self.times
            for start in range(0, len(times), KEY_FRAMES):
                some = times[start : start + KEY_FRAMES]
                for time, picture in zip(some, frames_at(path, some, box), strict=True):
                    yield Sample(picture, time, time in self.key_times)


def look_through(path: Path, name: str, *, scratch: Path, longest: float | None = None) -> Loose:
    """`longest` is a limit on a video's length, in seconds."""
    with path.open("rb") as file:
        kind = kind_of(file.read(512), name)
    loose, video = Loose(), path if kind == "video" else None
    if kind == "still":
        if path.stat().st_size > MAX_STILL_BYTES:
            raise Refused(f"It is no video, and a still is at most {MAX_STILL_BYTES >> 20} MiB.")
        loose.stills = [read_still(path.read_bytes())]
    elif kind == "dicom":
        from polypdesk.core.pixels.dicom import read_dicom

        dicom = read_dicom(path, scratch=scratch)
        loose.stills, video = dicom.pictures, dicom.video
    loose.hashes = {picture.sha256 for picture in loose.stills}
    loose.likenesses = [picture.likeness for picture in loose.stills]
    if video:
        _scan(loose, video, scratch, longest)
    return loose


def _scan(loose: Loose, path: Path, scratch: Path, longest: float | None) -> None:
    from polypdesk.core.pixels import video
    from polypdesk.core.pixels.recording import open_recording

    with open_recording(path) as recording:
        if longest and recording.stated_seconds > longest:
            raise Refused(
                f"This page takes a video of at most {longest / 60:g} minutes. "
                "Import it, or run polypdesk predict."
            )
    with TemporaryDirectory(dir=scratch) as thumbnails:
        scan = video.scan(path, progress=lambda _: None, thumbnails=Path(thumbnails))
    with path.open("rb") as file:
        loose.hashes.add(hashlib.file_digest(file, "sha256").hexdigest())
    loose.likenesses += [moment.likeness for moment in scan.moments]
    loose.video = path, scan.field
    keys = video.key_moments(scan.moments, limit=KEY_FRAMES)
    loose.key_times = [scan.moments[at].time for at in keys]
    usable = [moment.time for moment in scan.moments if moment.usable]
    places = np.linspace(0, len(usable) - 1, min(len(usable), MOST_MOMENTS - KEY_FRAMES))
    loose.times = sorted({*loose.key_times, *(usable[round(at)] for at in places.tolist())})
