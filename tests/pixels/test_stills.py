import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.picture import MAX_PIXELS, Box
from polypdesk.core.pixels.stills import digest, from_pixels, read_still
from polypdesk.core.pixels.views import cut, thumbnail
from tests.pixels.samples import encoded, pixels_of, textured_frame

FRAME = textured_frame(1)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def exif(**tags):
    result = Image.Exif()
    result.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return result


@pytest.mark.parametrize("coding", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_loses_its_metadata_and_nothing_else(mode, coding):
    frame = FRAME.convert(mode)
    plain = encoded(frame, **coding)
    tagged = encoded(
        frame, exif=exif(Artist="DOE"), comment="DOE", xmp=b"DOE", icc_profile=SRGB, **coding
    )
    picture = read_still(tagged[:-2] + b"\xff\xfe\x00\x05DOE\xff\xd9DOE")
    assert picture.data == plain
    assert picture.sha256 == read_still(plain).sha256 == digest(picture.data)


def test_a_camera_s_extra_pictures_are_dropped():
    data = encoded(FRAME, "MPO", save_all=True, append_images=[textured_frame(2)])
    assert read_still(data).data == encoded(FRAME)


def test_the_same_pixels_in_any_lossless_format_are_one_picture():
    text = PngImagePlugin.PngInfo()
    text.add_text("patient", "DOE")
    files = [
        encoded(FRAME, "PNG", pnginfo=text, exif=exif(Artist="DOE"), icc_profile=SRGB),
        encoded(FRAME.convert("RGBA"), "PNG"),
        encoded(FRAME, "BMP"),
        encoded(FRAME, "TIFF", description="DOE"),
        encoded(FRAME, "WEBP", lossless=True),
    ]
    (picture,) = {read_still(data) for data in files}
    assert picture == from_pixels(FRAME)
    assert (pixels_of(picture.data) == np.asarray(FRAME)).all()
    assert digest(encoded(FRAME, "PNG", compress_level=9)) == picture.sha256


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_a_rotated_picture_is_stored_upright(format):
    picture = read_still(encoded(FRAME, format, exif=exif(Orientation=6)))
    assert (picture.width, picture.height) == (240, 320)
    assert np.abs(pixels_of(picture.data) - np.rot90(FRAME, -1)).mean() < 4


@pytest.mark.parametrize(("format", "white"), [("PNG", 65535), ("TIFF", 65535), ("TIFF", 4095)])
def test_a_deep_ramp_stays_a_ramp(format, white):
    ramp = np.tile(np.linspace(0, white, 256).round().astype(np.uint16), (40, 1))
    picture = read_still(encoded(Image.fromarray(ramp), format))
    assert pixels_of(picture.data)[0, :, 0].tolist() == list(range(256))


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [("CMYK", "JPEG", {}), ("P", "PNG", {}), ("RGB", "JPEG", {"keep_rgb": True})],
)
def test_other_colour_codings_keep_their_colours(mode, format, options):
    source = FRAME.quantize() if mode == "P" else FRAME.convert(mode)
    picture = read_still(encoded(source, format, **options))
    assert picture.format == "png"
    assert np.abs(pixels_of(picture.data) - np.asarray(FRAME)).mean() < 4


def test_a_foreign_profile_is_applied():
    swapped = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    profile = swapped.replace("sRGB".encode("utf-16-be"), "Swap".encode("utf-16-be"))
    picture = read_still(encoded(FRAME, icc_profile=profile))
    assert np.abs(pixels_of(picture.data) - np.asarray(FRAME)[..., ::-1]).mean() < 4


def test_what_was_transparent_stays_hidden():
    image = FRAME.convert("RGBA")
    image.paste((255, 255, 255, 0), (0, 0, 50, 50))
    assert not pixels_of(read_still(encoded(image, "PNG")).data)[:50, :50].any()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_a_truncated_file_is_refused(format):
    data = encoded(FRAME, format)
    with pytest.raises(Refused, match="truncated"):
        read_still(data[: len(data) // 2])


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP"])
def test_pages_are_never_dropped(format):
    with pytest.raises(Refused, match="several pages"):
        read_still(encoded(FRAME, format, save_all=True, append_images=[textured_frame(2)]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), (b"a,b\n", "not a JPEG"), (encoded(FRAME, "GIF"), "not a")],
    ids=["empty", "text", "gif"],
)
def test_other_files_are_refused(data, cause):
    with pytest.raises(Refused, match=cause):
        read_still(data)


@pytest.mark.parametrize("rows", [MAX_PIXELS // 1000 + 1, 10**7])
def test_a_huge_picture_is_refused_by_its_header(rows):
    data = encoded(FRAME, "PNG")
    header = b"IHDR" + struct.pack(">II", 1000, rows) + data[24:29]
    with pytest.raises(Refused, match="million pixels"):
        read_still(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_cutting_changes_no_pixel(format):
    data = encoded(FRAME, format)
    part = cut(data, Box(13, 7, 201, 150))
    assert (pixels_of(part) == pixels_of(data)[7:157, 13:214]).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_thumbnail_shows_only_the_field(format):
    image = Image.new("RGB", (1001, 701), "blue")
    image.paste("red", (380, 80, 1001, 701))
    small = pixels_of(thumbnail(encoded(image, format), Box(401, 401, 600, 300), size=100))
    assert small.shape == (50, 100, 3)
    assert small[..., 2].max() < 20
