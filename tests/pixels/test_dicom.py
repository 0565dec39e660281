import datetime
from pathlib import Path

import numpy as np
import pydicom.data
import pytest
from PIL import Image
from pydicom import dcmread, uid

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.dicom import read_dicom
from polypdesk.core.pixels.video import frames_at, scan
from tests.pixels.samples import panning, pixels_of, textured_frame, write_dicom, write_video

SIZE = (160, 128)
FRAMES = [textured_frame(seed, SIZE) for seed in range(3)]
RAMP = np.tile(np.arange(256, dtype=np.uint8), (32, 1))


def read(path):
    return read_dicom(path, scratch=path.parent / "scratch")


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize(
    ("syntax", "photometric", "error"),
    [
        (uid.ImplicitVRLittleEndian, "RGB", 0),
        (uid.DeflatedExplicitVRLittleEndian, "RGB", 0),
        (uid.RLELossless, "RGB", 0),
        (uid.JPEG2000Lossless, "RGB", 0),
        (uid.JPEGLSLossless, "RGB", 0),
        (uid.ExplicitVRLittleEndian, "YBR_FULL", 1),
        (uid.JPEGBaseline8Bit, "RGB", 3),
    ],
)
def test_every_frame_comes_out_in_rgb(tmp_path, syntax, photometric, error, count):
    dicom = read(
        write_dicom(tmp_path / "a", FRAMES[:count], syntax=syntax, photometric=photometric)
    )
    assert (dicom.patient, dicom.date, dicom.video) == ("P007", datetime.date(2024, 3, 5), None)
    for picture, frame in zip(dicom.pictures, FRAMES[:count], strict=True):
        assert np.abs(pixels_of(picture.data) - np.asarray(frame)).mean() <= error


def test_lossless_jpeg_is_read(tmp_path):
    bundled = Path(pydicom.data.__file__).parent / "test_files"
    jpeg, rle = (
        read_dicom(bundled / name, scratch=tmp_path).pictures
        for name in ("SC_rgb_jpeg_gdcm.dcm", "SC_rgb_rle.dcm")
    )
    assert jpeg == rle


@pytest.mark.parametrize(
    ("pixels", "photometric", "expected"),
    [
        (RAMP, "MONOCHROME2", RAMP),
        (RAMP, "MONOCHROME1", 255 - RAMP),
        (RAMP.astype(np.uint16) * 16, "MONOCHROME2", RAMP),
    ],
)
def test_a_monochrome_ramp_stays_a_ramp(tmp_path, pixels, photometric, expected):
    (picture,) = read(write_dicom(tmp_path / "a", [pixels], photometric=photometric)).pictures
    assert (pixels_of(picture.data)[..., 0] == expected).all()


def test_a_palette_is_applied(tmp_path):
    tables = {"Red": RAMP[0], "Green": RAMP[0] // 2, "Blue": 255 - RAMP[0]}
    tags = {}
    for colour, table in tables.items():
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (table.astype("<u2") * 257).tobytes()
    path = write_dicom(tmp_path / "a", [RAMP], photometric="PALETTE COLOR", **tags)
    assert (list(tables.values()) == pixels_of(read(path).pictures[0].data)[0].T).all()


def test_a_file_with_no_preamble_patient_or_date_is_read(tmp_path):
    path = write_dicom(tmp_path / "a", FRAMES[:1], patient="", date="")
    dataset = dcmread(path)
    dataset.preamble = None
    del dataset.file_meta
    dataset.save_as(path, implicit_vr=True, little_endian=True)
    dicom = read(path)
    assert (dicom.patient, dicom.date) == (None, None)
    assert (pixels_of(dicom.pictures[0].data) == np.asarray(FRAMES[0])).all()


def test_a_cine_is_reduced_to_its_key_frames(tmp_path):
    frames = [each for each in (FRAMES[0], Image.new("RGB", SIZE), FRAMES[1]) for _ in range(20)]
    pictures = read(write_dicom(tmp_path / "a", frames, FrameTime=100)).pictures
    assert np.array_equal([pixels_of(picture.data) for picture in pictures], FRAMES[:2])


@pytest.mark.parametrize(
    ("name", "codec", "syntax"),
    [
        ("a.mp4", "libx264", uid.MPEG4HP41),
        ("a.ts", "libx264", uid.MPEG4HP41),
        ("a.m2v", "mpeg2video", uid.MPEG2MPML),
    ],
)
def test_an_encapsulated_video_can_be_scanned(tmp_path, name, codec, syntax):
    frames = panning(0, 50, SIZE)
    video = write_video(tmp_path / name, frames, rate=25, codec=codec, options={"bf": "2"})
    dicom = read(write_dicom(tmp_path / "a", frames[:1], syntax=syntax, video=video))
    assert (dicom.pictures, dicom.video.parent) == ([], tmp_path / "scratch")
    result = scan(dicom.video, progress=lambda share: None)
    assert result.seconds == pytest.approx(2, abs=0.1)
    (picture,) = frames_at(dicom.video, [1.2], result.field)
    errors = [np.abs(pixels_of(picture.data) - np.asarray(frame)).mean() for frame in frames]
    assert np.argmin(errors) == 30


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.MPEG4HP41])
def test_a_truncated_file_is_refused(tmp_path, syntax):
    video = write_video(tmp_path / "a.mp4", FRAMES) if syntax == uid.MPEG4HP41 else None
    path = write_dicom(tmp_path / "a", FRAMES, syntax=syntax, video=video)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(Refused, match="truncated"):
        read(path)


@pytest.mark.parametrize(
    ("tags", "cause"),
    [({"Rows": None}, "no picture"), ({"Rows": 60000, "Columns": 60000}, "million pixels")],
)
def test_a_header_is_enough_to_refuse(tmp_path, tags, cause):
    with pytest.raises(Refused, match=cause):
        read(write_dicom(tmp_path / "a", FRAMES[:1], **tags))


def test_twelve_bit_jpeg_is_refused_as_such(tmp_path):
    path = write_dicom(tmp_path / "a", FRAMES[:1], syntax=uid.JPEGBaseline8Bit, BitsStored=12)
    with pytest.raises(Refused, match="12 bits"):
        read(path)
