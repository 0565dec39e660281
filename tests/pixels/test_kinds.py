import pytest

from polypdesk.core.pixels.kinds import kind_of
from tests.pixels.samples import encoded, panning, textured_frame, write_dicom, write_video


@pytest.mark.parametrize("suffix", ["mp4", "mov", "avi", "ts", "m2ts", "wmv", "mkv"])
def test_a_video_is_known_without_its_name(tmp_path, suffix):
    path = write_video(tmp_path / f"a.{suffix}", panning(0, 2, (64, 48)), codec="mpeg4")
    assert kind_of(path.read_bytes()[:512], "recording") == "video"


def test_content_outranks_the_name(tmp_path):
    frame = textured_frame()
    assert kind_of(write_dicom(tmp_path / "a", [frame]).read_bytes()[:512], "a.jpg") == "dicom"
    assert kind_of(encoded(frame)[:512], "a.mp4") == "still"


@pytest.mark.parametrize(("name", "kind"), [("a.MP4", "video"), ("a.dcm", "dicom"), ("a", "still")])
def test_unknown_content_goes_to_the_reader_that_its_name_suggests(name, kind):
    assert kind_of(b"nothing known", name) == kind
