"""Making exports, and frames with text burnt into them."""

import csv
import itertools

from PIL import Image, ImageDraw

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.exports import dataset
from polypdesk.core.exports.order import Format, Order
from polypdesk.core.pixels.picture import Box
from polypdesk.core.report import Watch
from tests.pixels.samples import encoded, textured_frame

SCREEN, FIELD = (512, 384), Box(128, 32, 352, 320)
NAME, BORN = "QUOKKA ZEBEDEE", "14/03/1953"
# It starts in the black border and runs onto the mucosa.
TEXT = Box(60, 80, 170, 50)
_numbers = itertools.count()


def exported(clinic, study, format=Format.TABLE, **options):
    """The folder, and what the export says of itself."""
    out = clinic.home.path.with_name(f"out-{next(_numbers)}")
    return out, dataset.export(clinic.home, OPERATOR, study, out, Order(format, **options), Watch())


def files_of(out):
    paths = sorted(path for path in out.rglob("*") if path.is_file())
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def captured(seed, *, text=True, glare=False, field=FIELD):
    """A processor's screen. With `glare`, the mucosa behind the text is all but white."""
    image = Image.new("RGB", SCREEN)
    image.paste(textured_frame(seed, field[2:]), field[:2])
    draw = ImageDraw.Draw(image)
    if glare:
        draw.rectangle((field.x, 60, 280, 150), (254, 253, 253))
    if text:
        draw.multiline_text(TEXT[:2], f"{NAME}\n{BORN} 08:15", "white", font_size=18)
    return image


def as_png(seed, **options):
    return encoded(captured(seed, **options), "PNG")
