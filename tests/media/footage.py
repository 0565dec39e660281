"""Generated videos, and ways to look at what an import left."""

import io
import os
import tempfile
from functools import cache
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from sqlalchemy import select

from polypdesk.core import images
from polypdesk.db.tables import Case, Frame, Image
from tests.pixels.samples import panning, pixels_of, write_video

SIZE = (160, 120)


@cache
def video(seconds, seed=0, rate=5):
    """An MP4 whose scene changes every two seconds."""
    scenes = (panning(1000 * (seed + 1) + n, 2 * rate, SIZE) for n in range(seconds // 2))
    with tempfile.TemporaryDirectory() as folder:
        frames = (frame for scene in scenes for frame in scene)
        return write_video(Path(folder, "video.mp4"), frames, rate=rate).read_bytes()


def zipped(contents):
    buffer = io.BytesIO()
    with ZipFile(buffer, "w", ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def cases_by_name(clinic):
    return {case.name: case for case in clinic.all(select(Case))}


def frames_of(clinic, case):
    kept = select(Frame).filter_by(case_id=case.id, dropped=False)
    return clinic.all(kept.order_by(Frame.time, Frame.id))


def image_of(clinic, frame):
    return clinic.all(select(Image).filter_by(id=frame.image_id))[0]


def shown(clinic, frame):
    """The pixels that a reader gets."""
    return pixels_of(images.view(clinic.home, image_of(clinic, frame))[0])


def files_in(home, *folders):
    """Unlike rglob, os.walk bears with a folder that a job removes meanwhile."""
    walked = (step for name in folders for step in os.walk(home.path / name))
    return [Path(folder, file) for folder, _, files in walked for file in files]
