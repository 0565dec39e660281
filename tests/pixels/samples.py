"""Generated frames, videos and DICOM files."""

import io
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from polypdesk.core.pixels.picture import Box

HD_FIELD = Box(560, 40, 1248, 1000)


def textured_frame(seed=0, size=(320, 240)):
    """Sharp, well-lit, mucosa-coloured texture. Frames of different seeds are not alike."""
    random = np.random.default_rng(seed)
    shade = np.zeros(size[::-1], np.float32)
    for cells, weight in ((6, 0.13), (16, 0.08), (48, 0.05), (140, 0.04)):
        noise = Image.fromarray(random.standard_normal((cells, cells), np.float32))
        shade += weight * np.asarray(noise.resize(size, Image.Resampling.BICUBIC))
    pixels = (1 + shade.clip(-0.5, 0.4))[..., None] * np.array([180, 110, 90], np.float32)
    return Image.fromarray(pixels.astype(np.uint8))


def screen(frame, field=HD_FIELD, *, size=(1920, 1080), backdrop="black"):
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


def write_video(
    path,
    frames,
    *,
    rate=10,
    times=None,
    codec="libx264",
    pixel_shape=None,
    rotation=0,
    matrix=None,
    full_range=False,
    options=None,
    container_options=None,
    title=None,
):
    """Encode images into the container that the suffix names, at `rate` or at the given `times`."""
    frames = iter(frames)
    first = next(frames)
    matrix = matrix or ("itu709" if first.height > 576 else "itu601")
    clock = Fraction(1, 1000 if times else rate)
    x264 = {"preset": "veryfast", "crf": "16", "g": "20"}
    x265 = x264 | {"x265-params": "log-level=none"}
    defaults = {"libx264": x264, "libx265": x265}.get(codec, {"qmin": "2", "qmax": "2", "g": "12"})
    with av.open(str(path), "w", container_options=container_options or {}) as container:
        if title:
            container.metadata["title"] = title
        stream = container.add_stream(codec, rate, options=defaults | (options or {}))
        encoder = stream.cctx
        encoder.width, encoder.height = first.size
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.time_base = clock
        encoder.colorspace = {"itu709": 1, "itu601": 6}[matrix]
        encoder.color_range = 2 if full_range or codec == "mjpeg" else 1
        if pixel_shape:
            encoder.sample_aspect_ratio = pixel_shape
        if rotation:
            stream.set_display_rotation(rotation)
        for index, image in enumerate(chain([first], frames)):
            frame = av.VideoFrame.from_image(image).reformat(
                format=encoder.pix_fmt, dst_colorspace=matrix, dst_color_range=encoder.color_range
            )
            frame.pts, frame.time_base = round(times[index] * 1000) if times else index, clock
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def panning(seed, count, size=(320, 240)):
    """Frames of one scene that drifts sideways, as under a live endoscope."""
    width, height = size
    scene = textured_frame(seed, (width + count, height))
    return [scene.crop((shift, 0, shift + width, height)) for shift in range(count)]


def write_dicom(
    path,
    frames,
    *,
    syntax=uid.ExplicitVRLittleEndian,
    photometric="RGB",
    patient="P007",
    date="20240305",
    video=None,
    **tags,
):
    """Images or arrays as an endoscopy object. Given a `video` file, that is its pixel data."""
    pixels = np.stack([np.asarray(frame) for frame in frames])
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.VLEndoscopicImageStorage, uid.generate_uid()
    dataset.PatientID, dataset.PatientName, dataset.StudyDate = patient, "DOE^JANE", date
    if photometric == "YBR_FULL":
        pixels = convert_color_space(pixels, "RGB", photometric)
    dataset.set_pixel_data(
        pixels if len(pixels) > 1 else pixels[0], photometric, 8 * pixels.itemsize
    )
    if video or syntax == uid.JPEGBaseline8Bit:
        pieces = [video.read_bytes()] if video else [encoded(each, quality=95) for each in frames]
        dataset.PixelData = encapsulate(pieces, fragments_per_frame=3 if video else 1)
        dataset["PixelData"].VR = "OB"
        dataset.PhotometricInterpretation = "YBR_PARTIAL_420" if video else "YBR_FULL_422"
    elif syntax.is_compressed:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def pixels_of(data):
    """The RGB values of an encoded picture, in a type that can be subtracted."""
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"), int)
