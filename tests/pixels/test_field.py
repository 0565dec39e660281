import numpy as np
import pytest
from PIL import Image, ImageDraw

from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.stills import read_still
from tests.pixels.samples import HD_FIELD, encoded, screen, textured_frame

FRAME = textured_frame(3)


def field_of(image, format="JPEG"):
    return read_still(encoded(image, format)).field


def assert_just_holds(found, field, slack=16):
    margins = (np.array(found.corners) - field.corners) * [-1, -1, 1, 1]
    assert margins.min() >= 0, found
    assert margins.max() <= slack, found


def shaded(frame, light):
    return Image.fromarray((np.asarray(frame) * light[..., None]).astype(np.uint8))


@pytest.mark.parametrize("backdrop", ["black", "#101010", "#404040", "#102060"])
@pytest.mark.parametrize("field", [HD_FIELD, Box(669, 0, 1251, 1080), Box(403, 93, 1011, 877)])
def test_borders_and_the_text_panel_are_left_out(field, backdrop):
    assert_just_holds(field_of(screen(FRAME, field, backdrop=backdrop)), field)


@pytest.mark.parametrize("gap", [40, 0, -80])
def test_an_inset_does_not_pull_the_panel_in(gap):
    image = screen(FRAME)
    image.paste(textured_frame(4, (420, 330)), (HD_FIELD.x - 420 - gap, 700))
    assert_just_holds(field_of(image), HD_FIELD)


def test_a_round_field_is_kept_to_its_rim():
    mask = Image.new("L", (720, 576))
    ImageDraw.Draw(mask).ellipse((150, 30, 669, 549), 255)
    image = Image.composite(FRAME.resize(mask.size), Image.new("RGB", mask.size), mask)
    assert_just_holds(field_of(image), Box(152, 32, 516, 516))


def test_a_dark_lumen_beside_the_panel_is_kept_and_the_text_is_not():
    light = np.tile(np.linspace(-0.4, 1.5, 320).clip(0, 1) ** 2, (240, 1))
    found = field_of(screen(shaded(FRAME, light)))
    assert found.x + found.width >= HD_FIELD.x + HD_FIELD.width
    text = np.asarray(screen(Image.new("RGB", (8, 8))).convert("L")).any(axis=0)
    assert np.flatnonzero(text).max() < found.x <= HD_FIELD.x


def unframed_pictures():
    y, x = np.indices((240, 320))
    grid = np.indices((1080, 1920))
    return {
        "mucosa": FRAME,
        "lumen at an edge": shaded(FRAME, (np.hypot(x, y - 120) / 100 - 1.3).clip(0, 1)),
        "lumen across": shaded(FRAME, (np.abs(x - 220) / 50 - 0.3).clip(0, 1)),
        "checks": Image.fromarray(grid.sum(axis=0) % 2 == 0),
        "grid": Image.fromarray((grid % 16 == 0).any(axis=0)),
        "ramp across": Image.fromarray((x * 0.8).astype(np.uint8)),
        "ramp down": Image.fromarray(y.astype(np.uint8)),
        "noise": Image.fromarray(np.random.default_rng(0).integers(0, 256, (90, 99, 3), np.uint8)),
        "black": Image.new("RGB", (320, 240)),
        "one pixel": Image.new("RGB", (1, 1)),
    }


@pytest.mark.parametrize(
    "image", [pytest.param(image, id=name) for name, image in unframed_pictures().items()]
)
@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_a_picture_without_a_border_comes_back_whole(image, format):
    assert field_of(image, format) == (0, 0, *image.size)
