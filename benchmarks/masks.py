"""Made-up names and dates are written on real frames, which are then exported. What still shows?

Each ink is a study of its own, with one font, size and place, as one processor would write. Every
third frame is overexposed. It needs the DejaVu fonts.
"""

import argparse
import random
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from sqlalchemy import select

from benchmarks.filling import empty_clinic
from polypdesk.core.exports.order import Format
from polypdesk.core.masking import scanning
from polypdesk.core.pixels.picture import Box
from polypdesk.db.tables import Case, Frame
from polypdesk.db.tables import Image as Stored
from tests.exports.making import exported
from tests.harness.clinic import Clinic
from tests.pixels.samples import encoded

INKS = ("white", "gainsboro", "darkgray", "yellow", "lime", "cyan", "black", "#ffffff80")
FONTS = ("DejaVuSansMono", "DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansCondensed", "DejaVuSans")
SIZES = (12, 16, 22)
NAMES = ("QUOKKA Zebedee", "Bilby, A.", "Numbat-Dunnart Nora", "WOMBAT W")
FRAMES_AN_INK = 9
# A line shows if this share of its ink is left, and differs by so many levels from the mucosa.
SHARE, LEVELS = 0.02, 8


def key_frames(clips: Path, nth: int) -> Iterator[Image.Image]:
    for path in sorted(clips.iterdir()):
        with av.open(path) as video:
            video.streams.video[0].codec_context.skip_frame = "NONKEY"
            yield list(islice(video.decode(video=0), nth + 1))[-1].to_image()


def trial(
    clinic: Clinic, frames: list[Image.Image], ink: str, font: ImageFont.FreeTypeFont, seed: int
) -> tuple[int, float]:
    """The number of lines that show, and the seconds that the search took."""
    chance, study, files, inked = random.Random(seed), clinic.study(ink), {}, {}
    x, y = chance.randrange(100, 380), chance.randrange(60, 440)
    for number, frame in enumerate(frames):
        clean = frame if number % 3 else frame.point(lambda level: min(255, level * 3 // 2))
        written, inked[str(number)] = clean.copy(), []
        born = f"{chance.randint(1, 28):02}/03/{chance.randint(1930, 1999)}"
        for row, text in enumerate((chance.choice(NAMES), born, f"ID {chance.getrandbits(20)}")):
            before = np.asarray(written, int)
            ImageDraw.Draw(written, "RGBA").text((x, y + 1.4 * font.size * row), text, ink, font)
            inked[str(number)].append(abs(np.asarray(written) - before).max(axis=2) >= LEVELS)
        files[f"{number}.jpg"] = encoded(written, quality=80)
    clinic.files(study, files)
    listing = select(Case.name, Frame.code, Stored.field, Stored.id).join_from(Case, Frame)
    with clinic.home.db.read() as session:
        rows = session.execute(listing.join(Stored).where(Case.study_id == study.id)).all()
    started = time.process_time()
    scanning.scan(clinic.home, [row.id for row in rows], lambda _: None)
    seconds, showing = time.process_time() - started, 0
    out, _ = exported(clinic, study, Format.BLIND)
    for name, code, field, _ in rows:
        left, top, right, bottom = Box(*field).corners
        unmasked = np.asarray(Image.open(out / "images" / f"{code}.png")).any(axis=2)
        for line in inked[name]:
            showing += (line[top:bottom, left:right] & unmasked).sum() > SHARE * line.sum()
    return showing, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="A folder of colonoscopy videos, 768x576 or so.")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    frames, spent = cycle(key_frames(given.clips, given.seed)), 0.0
    with empty_clinic("sqlite") as clinic:
        for seed, ink in enumerate(INKS, given.seed * len(INKS)):
            name, size = FONTS[seed % len(FONTS)], SIZES[seed % len(SIZES)]
            font = ImageFont.truetype(f"{name}.ttf", size)
            showing, seconds = trial(clinic, list(islice(frames, FRAMES_AN_INK)), ink, font, seed)
            spent += seconds
            print(f"{ink}, {name} {size}: {showing} of {3 * FRAMES_AN_INK} lines show (target 0)")
    print(f"The search takes {spent / len(INKS) / FRAMES_AN_INK:.2f} s of one core a frame")
