from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageFilter

from polypdesk.core.errors import Refused
from polypdesk.core.pixels.likeness import NEAR, distance
from polypdesk.core.pixels.picture import Box
from polypdesk.core.pixels.video import frames_at, key_moments, scan, write_stretch
from tests.pixels.samples import panning, pixels_of, screen, textured_frame, write_video

SMALL = (160, 128)
WHOLE = Box(0, 0, *SMALL)
CONTAINERS = [
    ("mp4", "libx264"),
    ("mkv", "libx264"),
    ("ts", "libx264"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("mp4", "libx265"),
    ("m2ts", "libx264"),
    ("mov", "mjpeg"),
    ("ts", "mpeg2video"),
    ("mpg", "mpeg2video"),
    ("m2v", "mpeg2video"),
    ("wmv", "wmv2"),
]


def scanned(path):
    return scan(path, progress=lambda share: None)


def numbered(count):
    """Each frame shows its number in binary along the top."""
    frames = panning(0, count, SMALL)
    for number, frame in enumerate(frames):
        for bit in range(8):
            frame.paste(
                "white" if number >> bit & 1 else "maroon", (20 * bit, 0, 20 * bit + 20, 16)
            )
    return frames


def number_on(pixels):
    return sum(int(pixels[8, 20 * bit + 10, 1] > 128) << bit for bit in range(8))


def played(path):
    with av.open(path) as container:
        return [
            (frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)
        ]


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS)
def test_the_frames_taken_are_the_frames_scanned(tmp_path, suffix, codec):
    frames = [textured_frame(seed, SMALL) for seed in range(15) for _ in range(5)]
    path = write_video(tmp_path / f"a.{suffix}", frames, rate=25, codec=codec)
    result = scanned(path)
    assert result.seconds == pytest.approx(3, abs=0.15)
    moments = result.moments[::-1]
    assert [int(moment.time) for moment in moments][-3:] == [2, 1, 0]
    pictures = frames_at(path, [moment.time for moment in moments], result.field)
    for moment, picture in zip(moments, pictures, strict=True):
        assert distance(moment.likeness, picture.likeness) <= NEAR


@pytest.mark.parametrize(("suffix", "codec"), [c for c in CONTAINERS if c != ("avi", "libx264")])
def test_any_frame_can_be_taken_by_its_time(tmp_path, suffix, codec):
    path = write_video(tmp_path / f"a.{suffix}", numbered(70), rate=25, codec=codec)
    wanted = [69, 0, 1, 19, 20, 23, 24, 41, 41]
    pictures = frames_at(path, [number / 25 for number in wanted], WHOLE)
    assert [number_on(pixels_of(picture.data)) for picture in pictures] == wanted


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_times_match_pixels_at_a_variable_rate_and_a_late_start(tmp_path, suffix):
    times = (7 + np.cumsum(np.random.default_rng(0).choice([0.02, 0.04, 0.3], 60))).tolist()
    path = write_video(tmp_path / f"a.{suffix}", numbered(60), times=times)
    found = [moment.time for moment in scanned(path).moments]
    numbers = [number_on(pixels_of(picture.data)) for picture in frames_at(path, found, WHOLE)]
    assert len(found) >= 6
    assert found == pytest.approx([times[number] - times[0] for number in numbers], abs=0.001)


def test_key_moments_skip_poor_seconds_and_find_the_freeze(tmp_path):
    faults = [
        lambda frame: frame,
        lambda frame: frame.filter(ImageFilter.GaussianBlur(5)),
        lambda frame: ImageEnhance.Brightness(frame).enhance(0.15),
        lambda frame: ImageEnhance.Brightness(frame).enhance(3),
        lambda frame: Image.blend(frame, Image.new("RGB", frame.size, (220, 10, 10)), 0.8),
    ]
    frames = [fault(each) for seed, fault in enumerate(faults) for each in panning(seed, 10)]
    for live in panning(8, 20, (90, 70)):
        frames.append(textured_frame(9))
        frames[-1].paste(live, (0, 170))
    shares = []
    moments = scan(write_video(tmp_path / "a.mp4", frames), progress=shares.append).moments
    assert [moment.usable for moment in moments] == [True] + [False] * 4 + [True] * 2
    assert [moment.frozen for moment in moments if moment.usable] == [False, True, True]
    assert key_moments(moments) in ([0, 5], [0, 6])
    assert shares == sorted(shares)
    assert (len(shares), shares[-1]) == (8, 1)


def test_the_field_outlasts_a_black_start_and_a_menu(tmp_path):
    field, size = Box(200, 20, 400, 320), (640, 360)
    frames = [Image.new("RGB", size)] * 2 + [textured_frame(99, size)] * 2
    frames += [screen(textured_frame(seed), field, size=size) for seed in range(10)]
    result = scanned(write_video(tmp_path / "a.mp4", frames, rate=2, options={"g": "2"}))
    assert result.field == pytest.approx(field, abs=4)
    assert pixels_of(result.moments[-1].thumbnail).shape[:2] == pytest.approx((256, 320), abs=3)


@pytest.mark.parametrize("options", [{}, {"flags": "+ildct+ilme"}], ids=["unflagged", "flagged"])
def test_interlaced_motion_shows_no_combing(tmp_path, options):
    fields = np.full((40, 128, 160, 3), 60, np.uint8)
    for index, field in enumerate(fields):
        field[:, 3 * index : 3 * index + 30] = 220
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    path = write_video(tmp_path / "a.mp4", map(Image.fromarray, woven), options=options)
    write_stretch(path, tmp_path / "b.mp4", start=0.5, end=1.5, field=WHOLE)

    def combing(pixels):
        return np.abs(np.diff(pixels[8:-8].astype(int), axis=0)).mean()

    assert combing(played(path)[10][1]) > 4
    assert all(combing(pixels_of(each.data)) < 1 for each in frames_at(path, [0, 1, 1.9], WHOLE))
    assert all(combing(pixels) < 1 for _, pixels in played(tmp_path / "b.mp4"))


@pytest.mark.parametrize(
    ("rotation", "size"), [(0, (320, 128)), (90, (128, 320)), (-90, (128, 320))]
)
def test_pixels_come_out_square_and_upright(tmp_path, rotation, size):
    frame = textured_frame(0, SMALL)
    path = write_video(tmp_path / "a.mp4", [frame] * 3, pixel_shape=Fraction(2), rotation=rotation)
    expected = np.asarray(frame.resize((320, 128)).rotate(rotation, expand=True), int)
    result = scanned(path)
    assert (result.width, result.height) == size
    assert np.abs(pixels_of(frames_at(path, [0], result.field)[0].data) - expected).mean() < 4
    write_stretch(path, tmp_path / "b.mp4", start=0, end=1, field=result.field)
    assert np.abs(played(tmp_path / "b.mp4")[0][1] - expected).mean() < 5
    assert scanned(tmp_path / "b.mp4").width == size[0]


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", ["itu601", "itu709"])
def test_colours_follow_the_video_s_range_and_matrix(tmp_path, matrix, full_range):
    colour = (220, 60, 40)
    frames = [Image.new("RGB", SMALL, colour)] * 2
    path = write_video(tmp_path / "a.mp4", frames, matrix=matrix, full_range=full_range)
    write_stretch(path, tmp_path / "b.mp4", start=0, end=1, field=WHOLE)
    for video in (path, tmp_path / "b.mp4"):
        assert np.abs(pixels_of(frames_at(video, [0], WHOLE)[0].data) - colour).max() <= 6


@pytest.mark.parametrize(("suffix", "codec"), CONTAINERS)
def test_a_stretch_is_cropped_anonymous_and_ready_to_stream(tmp_path, suffix, codec):
    path = write_video(
        tmp_path / f"a.{suffix}", numbered(70), rate=25, codec=codec, title="JANE DOE"
    )
    out = tmp_path / "out.mp4"
    write_stretch(path, out, start=1, end=2, field=Box(0, 0, 160, 101))
    times, frames = zip(*played(out), strict=True)
    numbers = [number_on(pixels) for pixels in frames]
    assert numbers == list(range(numbers[0], numbers[0] + 25))
    assert numbers[0] == pytest.approx(25, abs=2 if (suffix, codec) == ("avi", "libx264") else 0)
    assert times == pytest.approx(np.arange(25) / 25, abs=0.001)
    assert frames[0].shape == (100, 160, 3)
    data = out.read_bytes()
    assert data.index(b"moov") < data.index(b"avc1", 40) < data.index(b"mdat")
    assert b"JANE DOE" not in data


def test_a_stretch_past_the_end_is_refused(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(5))
    with pytest.raises(Refused, match="holds no frame"):
        write_stretch(path, tmp_path / "b.mp4", start=5, end=6, field=WHOLE)


@pytest.mark.parametrize(
    ("suffix", "layout"),
    [
        ("mp4", {}),
        ("mp4", {"movflags": "faststart"}),
        ("avi", {}),
        ("mkv", {}),
        ("wmv", {}),
        ("ts", {}),
        ("m2ts", {}),
    ],
)
def test_a_truncated_video_is_refused(tmp_path, suffix, layout):
    path = write_video(
        tmp_path / f"a.{suffix}", numbered(60), codec="mpeg4", container_options=layout
    )
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 - 7])
    with pytest.raises(Refused, match="truncated"):
        scanned(path)


@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_a_corrupt_video_is_refused(tmp_path, codec):
    path = write_video(tmp_path / "a.mp4", numbered(60), codec=codec)
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = np.random.default_rng(0).bytes(third)
    path.write_bytes(data)
    with pytest.raises(Refused, match="damaged"):
        scanned(path)


def test_recordings_pasted_together_are_refused(tmp_path):
    path = write_video(tmp_path / "a.ts", numbered(50))
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(Refused, match="runs backwards"):
        scanned(path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.ts\n#EXT-X-ENDLIST\n"),
    ],
    ids=["concat", "hls"],
)
def test_a_playlist_cannot_reach_another_file(tmp_path, name, text):
    write_video(tmp_path / "a.ts", numbered(10))
    (tmp_path / name).write_text(text)
    with pytest.raises(Refused, match="not MP4"):
        scanned(tmp_path / name)
