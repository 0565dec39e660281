import json
import struct

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core import images
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.image_cache import SHELVES, ImageCache
from polypdesk.core.intake import files, orders, uploads
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.intake.placing import CasePer
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Case, Clip, Frame, Read
from polypdesk.db.terms import Answer, Level, Light, Source
from tests.harness.clinic import jpeg
from tests.harness.server import polypdesk
from tests.media.footage import cases_by_name, files_in, frames_of, image_of, shown, video, zipped
from tests.pixels.samples import HD_FIELD, encoded, pixels_of, screen, textured_frame


def test_rotation_depth_and_ink_are_settled_once_in_the_stored_pixels(clinic):
    upright, exif = textured_frame(1), Image.Exif()
    exif[0x0112] = 6
    ramp = np.tile(np.linspace(0, 65535, 256).astype(np.uint16), (64, 1))
    contents = {
        "turned.JPG": encoded(upright.rotate(90, expand=True), exif=exif, quality=98),
        "ramp.tif": encoded(Image.fromarray(ramp), "TIFF"),
        "ink.jpg": encoded(textured_frame(2).convert("CMYK"), quality=98),
    }
    assert clinic.files(clinic.study(), contents).added == 3
    frames = {name: frames_of(clinic, case)[0] for name, case in cases_by_name(clinic).items()}
    for name, wanted in {"turned": upright, "ink": textured_frame(2)}.items():
        assert np.abs(shown(clinic, frames[name]) - np.asarray(wanted)).mean() < 3
    for frame in frames.values():
        image = image_of(clinic, frame)
        stored = clinic.home.image(image.sha256, image.format).read_bytes()
        assert np.array_equal(pixels_of(stored), shown(clinic, frame))
    assert shown(clinic, frames["ramp"])[0, :, 0].tolist() == list(range(256))


def test_a_truncated_jpeg_is_named_while_fifty_import_and_a_rerun_changes_nothing(clinic, tmp_path):
    for number in range(50):
        (tmp_path / f"{number}.jpg").write_bytes(jpeg(number))
    (tmp_path / "cut.jpg").write_bytes(jpeg(50)[:3000])
    command = ("import", "frames", *tmp_path.glob("*.jpg"), "--study", "Pilot", "--json")
    for added, duplicates in (50, 0), (0, 50):
        result = polypdesk(clinic.home.settings, *command)
        report = json.loads(result.stdout)
        assert (report["added"], report["duplicates"]) == (added, duplicates)
        [refusal] = report["refused"]
        assert refusal["file"] == "cut.jpg"
        assert "truncated" in refusal["reason"]
        assert result.returncode != 0
        assert len(result.stderr.splitlines()) == 1
    assert len(cases_by_name(clinic)) == len(files_in(clinic.home, "images")) == 50
    for name, case in cases_by_name(clinic).items():
        [frame] = frames_of(clinic, case)
        assert np.array_equal(shown(clinic, frame), pixels_of(jpeg(int(name))))
    assert not files_in(clinic.home, "scratch", "arrivals")


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_any_name_imports_as_a_case_of_its_own_and_traces_to_its_source(clinic, packed):
    names = ["décran.jpg", "용종.png", "a#b%20.png", "a/001.jpg", "b/001.jpg", "b/001.png"]
    contents = {name: jpeg(number) for number, name in enumerate(names)}
    contents |= {"Thumbs.db": b"x", "a/.DS_Store": b"x", "a/._001.jpg": b"x"}
    contents |= {"$RECYCLE.BIN/1/$R1.jpg": jpeg(7), "a/@eaDir/001.jpg/thumb.jpg": jpeg(8)}
    contents |= {".Trash-1000/files/2.jpg": jpeg(10), "SHA256SUMS": b"x"}
    study = clinic.study()
    report = clinic.files(study, {"set.zip": zipped(contents)} if packed else contents)
    assert (report.added, report.new_cases, report.refused) == (6, 6, [])
    prefix = "frames/set/" if packed else "frames/"
    frames = {frame.file.removeprefix(prefix): frame for frame in clinic.all(select(Frame))}
    for name in names:
        assert np.array_equal(shown(clinic, frames[name]), pixels_of(contents[name]))
    assert clinic.files(study, {"a/001.jpg": jpeg(9)}).new_cases == 1


def test_a_manifest_joins_files_into_cases_and_may_come_late(clinic, tmp_path):
    study, manifest = clinic.study(), tmp_path / "list.csv"
    clinic.files(study, {"early.jpg": jpeg(0)})
    manifest.write_text(
        "file,case,patient,light,histology\nwl.jpg,one,007,white light,tubular adenoma\n"
        "nbi.jpg,one,007,NBI,\nearly.jpg,,007,NBI,\nlost.jpg,two,008,,\n"
    )
    contents = {"wl.jpg": jpeg(1), "nbi.jpg": jpeg(2), "early.jpg": jpeg(0)}
    report = clinic.files(study, contents, manifest=manifest)
    assert (report.added, report.duplicates) == (2, 1)
    assert [each.file for each in report.refused] == ["lost.jpg"]
    early, one = (cases_by_name(clinic)[name] for name in ("early", "one"))
    assert [frame.light for frame in frames_of(clinic, one)] == [Light.WHITE, Light.NARROW_BAND]
    assert (one.patient, one.label) == ("007", Answer.ADENOMA)
    assert one.group_id == early.group_id == early.id


def test_a_folder_can_be_one_case_and_grows_when_imported_again(clinic):
    study, contents = clinic.study(), {"a/1.jpg": jpeg(0), "a/2.jpg": jpeg(1), "b/1.jpg": jpeg(2)}
    clinic.files(study, contents, case_per=CasePer.FOLDER)
    clinic.files(study, contents | {"b/2.jpg": jpeg(3)}, case_per=CasePer.FOLDER)
    sizes = {name: len(frames_of(clinic, case)) for name, case in cases_by_name(clinic).items()}
    assert sizes == {"a": 2, "b": 2}


def test_class_folders_mean_only_what_the_admin_says(clinic):
    study = clinic.study()
    contents = {"Adenoma/1.jpg": jpeg(0), "hyperplastic/x/1.jpg": jpeg(1), "misc/1.jpg": jpeg(2)}
    clinic.files(study, contents)
    assert {case.label for case in cases_by_name(clinic).values()} == {None}
    for _ in range(2):
        clinic.files(study, contents, folders="reads", reader="Bo", level=Level.NOVICE)
    assert sorted(clinic.all(select(Read.answer))) == [Answer.ADENOMA, Answer.HYPERPLASTIC]
    report = clinic.files(study, contents, folders="histology")
    assert {name: (c.label, c.source) for name, c in cases_by_name(clinic).items()} == {
        "Adenoma/1": (Answer.ADENOMA, Source.HISTOLOGY),
        "hyperplastic/x/1": (Answer.HYPERPLASTIC, Source.HISTOLOGY),
        "misc/1": (None, Source.NONE),
    }
    assert any("misc/1.jpg" in note for note in report.notes)


def test_near_duplicates_join_one_group(clinic):
    again = encoded(textured_frame(0).resize((400, 300)), quality=60)
    clinic.files(clinic.study(), {"a.jpg": jpeg(0), "b.jpg": again, "c.jpg": jpeg(1)})
    a, b, c = (case for _, case in sorted(cases_by_name(clinic).items()))
    assert (a.group_id, b.group_id, c.group_id) == (a.id, a.id, None)


@pytest.mark.sqlite_only
def test_readers_get_the_field_without_loss_and_erasure_takes_its_copies(clinic):
    home, data = clinic.home, encoded(screen(textured_frame(0)), quality=90)
    clinic.files(clinic.study(), {"screen.jpg": data})
    [frame] = clinic.all(select(Frame))
    image = image_of(clinic, frame)
    x, y, width, height = image.field
    assert np.abs(np.subtract(image.field, HD_FIELD)).max() <= 8
    wanted = pixels_of(data)[y : y + height, x : x + width]
    assert np.array_equal(shown(clinic, frame), wanted)
    [kept] = files_in(home, "cache")
    made = kept.stat().st_ino
    assert np.array_equal(shown(clinic, frame), wanted)
    assert kept.stat().st_ino == made
    kept.write_bytes(kept.read_bytes()[:5000])  # as after a power cut
    assert np.array_equal(shown(clinic, frame), wanted)
    images.thumbnail(home, image)
    images.erase(home, image.sha256, image.format)
    assert not files_in(home, "images", "cache")


@pytest.mark.sqlite_only
def test_a_cache_keeps_to_its_budget_and_keeps_nothing_of_an_erased_image(home, tmp_path):
    cache, source = ImageCache("trial", SHELVES * 3100), tmp_path / "ab12.png"
    source.touch()
    for variant in range(10):
        assert cache.get(home, source, str(variant), lambda: bytes(1000)) == bytes(1000)
    assert len(files_in(home, "cache")) == 3
    cache.get(home, source, "late", lambda: source.unlink() or b"pixels")
    assert not files_in(home, "cache")


def test_an_import_that_fails_at_its_commit_leaves_no_row_and_no_file(clinic, tmp_path):
    study = clinic.study()
    clinic.files(study, {"old.jpg": jpeg(0)})
    before = files_in(clinic.home, "images")
    for name, data in {"old.jpg": jpeg(0), "new.jpg": jpeg(1), "clip.mp4": video(4)}.items():
        (tmp_path / name).write_bytes(data)

    class Failing(Watch):
        def finish(self, session, report):
            assert files_in(clinic.home, "clips")
            raise KeyboardInterrupt

    given = files.on_disk([*tmp_path.glob("*.jpg"), tmp_path / "clip.mp4"], Report())
    with pytest.raises(KeyboardInterrupt):
        import_frames(clinic.home, OPERATOR, study, given, FrameOptions(), Report(), Failing())
    assert (len(clinic.all(select(Case))), clinic.all(select(Clip))) == (1, [])
    assert files_in(clinic.home, "images", "clips", "scratch", "arrivals") == before


def claiming(archive, size):
    """The zip, with its one member's unpacked size changed in the directory."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


@pytest.mark.sqlite_only
def test_what_is_past_a_limit_is_refused_by_its_header(clinic):
    one = zipped({"a.jpg": jpeg(1)})
    at = jpeg(2).index(b"\xff\xc0") + 5
    contents = {
        "good.jpg": jpeg(0),
        "vast.jpg": jpeg(2)[:at] + struct.pack(">HH", 7000, 7000) + jpeg(2)[at + 4 :],
        "bomb.zip": claiming(one, 3 * 2**30),
        "heavy.zip": claiming(one, 2**29),
        "cut.zip": one[:-40],
        "outer.zip": zipped({"inner.zip": one}),
        "empty.png": b"",
    }
    report = clinic.files(clinic.study(), contents)
    reasons = {each.file: each.reason for each in report.refused}
    assert report.added == 1
    for file, cause in {
        "vast.jpg": "40 million pixels",
        "bomb.zip": "100 times",
        "heavy/a.jpg": "256 MiB",
        "cut.zip": "damaged",
        "outer/inner.zip": "zip within a zip",
        "empty.png": "empty",
    }.items():
        assert cause in reasons.pop(file)
    assert not reasons


@pytest.mark.sqlite_only
def test_too_many_files_are_refused_before_any_is_read(clinic, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILES", 2)
    with pytest.raises(Refused, match="at most 2 files"):
        clinic.files(clinic.study(), {f"{n}.jpg": jpeg(n) for n in range(3)})


@pytest.mark.sqlite_only
def test_server_folders_are_offered_only_under_the_roots(home, tmp_path):
    root, other = tmp_path / "root", tmp_path / "other"
    for folder in root / "day", other:
        folder.mkdir(parents=True)
        (folder / "a.jpg").write_bytes(jpeg(0))
    (root / "link").symlink_to(other)
    assert orders.server_folders(home, OPERATOR, None) == []
    home.settings.import_roots = [root]
    assert orders.server_folders(home, OPERATOR, root) == [root / "day"]
    order = orders.Order(upload=uploads.begin(home, OPERATOR), server_folder=root)
    found = orders.contents(home, OPERATOR, order)
    assert [file.name for file in found.media] == ["day/a.jpg"]
    assert [each.file for each in found.report.refused] == ["link/a.jpg"]
    for outside in other, root / "link", root / "..":
        with pytest.raises(Forbidden):
            orders.contents(home, OPERATOR, order.model_copy(update={"server_folder": outside}))
