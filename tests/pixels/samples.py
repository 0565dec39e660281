"""Generated frames, videos and DICOM files."""

import io

import numpy as np
from PIL import Image, ImageDraw

from polypdesk.core.pixels.picture import Box


def textured_frame(seed=0, size=(320, 240)):
    """Sharp, well-lit, mucosa-coloured texture. Frames of different seeds are not alike."""
    random = np.random.default_rng(seed)
    shade = np.zeros(size[::-1], np.float32)
    for cells, weight in ((6, 0.13), (16, 0.08), (48, 0.05), (140, 0.04)):
        noise = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        shade += weight * np.asarray(noise.resize(size, Image.Resampling.BICUBIC))
    pixels = (1 + shade.clip(-0.5, 0.4))[..., None] * np.array([180, 110, 90], np.float32)
    return Image.fromarray(pixels.astype(np.uint8))


def screen(frame, field=Box(560, 40, 1248, 1000), *, size=(1920, 1080), backdrop="black"):  # noqa: B008
    """A processor's screen: the frame in an octagon at `field`, and a panel of text to its left."""
    image = Image.new("RGB", size, backdrop)
    right, bottom, corner = field.width - 1, field.height - 1, field.height // 6
    mask = Image.new("L", field[2:])
    top_side = [(0, corner), (corner, 0), (right - corner, 0), (right, corner)]
    ImageDraw.Draw(mask).polygon(top_side + [(right - x, bottom - y) for x, y in top_side], 255)
    image.paste(frame.resize(field[2:]), field[:2], mask)
    panel = Image.new("L", (max(0, field.x - size[0] // 80), size[1]))
    lines = ["Name: DOE, JANE MARGARET", "ID: 0071234567", "Born 01/02/1953  F", "CF-HQ190L"] * 3
    ImageDraw.Draw(panel).multiline_text(
        (size[0] // 60, size[1] // 20), "\n".join(lines), 255, font_size=size[1] // 32
    )
    image.paste("white", (0, 0), panel)
    return image


def encoded(image, format="JPEG", **options):
    """The bytes of the image as a file."""
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()
