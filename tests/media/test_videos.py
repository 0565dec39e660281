import datetime as dt

import av
import numpy as np
import pytest
from PIL import Image
from pydantic_core import to_json
from pydicom import uid
from sqlalchemy import select

from polypdesk.core import playback, studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import snapshots
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.intake.placing import CasePer
from polypdesk.core.jobs.kinds import Task
from polypdesk.core.library import cutting, editing, erasure, videos
from polypdesk.core.library.cutting import Cut, Pick
from polypdesk.core.library.editing import Details
from polypdesk.core.report import Watch
from polypdesk.db.tables import Case, Clip, Read
from polypdesk.db.terms import Answer, CaseStatus, Level, Light, Role
from tests.intake.sheets import import_pathology
from tests.media.footage import SIZE, cases_by_name, files_in, frames_of, shown, video
from tests.pixels.samples import panning, textured_frame, write_dicom, write_video
from tests.pixels.test_video import number_on, numbered


def procedure(clinic, study):
    assert clinic.files(study, {"Doe adenoma.mp4": video(96)}).added == 1
    return clinic.all(select(Clip))[0]


def cut(clinic, clip, first, last, moments, user=OPERATOR, **more):
    picks = [Pick(moment=moment, light=Light.DYE) for moment in moments]
    code = cutting.cut(
        clinic.home, user, clip.code, Cut(first=first, last=last, frames=picks, **more)
    )
    return clinic.all(select(Case).filter_by(code=code))[0]


def test_a_short_clip_is_one_case_that_plays_and_is_not_imported_twice(clinic):
    study, contents = clinic.study(), {"clip.mp4": video(8), "cut.mp4": video(4)[:4000]}
    report = clinic.files(study, contents)
    assert (report.added, [each.file for each in report.refused]) == (1, ["cut.mp4"])
    assert clinic.files(study, contents).duplicates == 1
    [case], [clip] = clinic.all(select(Case)), clinic.all(select(Clip))
    assert {frame.time // 2 for frame in frames_of(clinic, case)} == {0, 1, 2, 3}
    with av.open(playback.stretch(clinic.home, case, clip)) as played:
        assert [stream.cctx.name for stream in played.streams] == ["h264"]
        assert len(list(played.decode())) == 40


def test_each_frame_of_a_case_with_several_videos_plays_its_own(clinic):
    def seconds(case):
        numbers = map(str, range(len(frames_of(clinic, case))))
        played = [playback.behind_frame(clinic.home, case.id, number) for number in numbers]
        lengths = []
        for path in dict.fromkeys(played):
            with av.open(path) as file:
                lengths.append(file.duration / av.time_base)
        return pytest.approx(lengths, abs=0.5)

    study = clinic.study()
    clip = procedure(clinic, study)
    cuts = [cut(clinic, clip, 2, 4, [3]), cut(clinic, clip, 20, 25, [22])]
    merged = clinic.do(editing.merge, OPERATOR, [each.code for each in cuts])
    assert seconds(merged) == [each.end - each.start for each in cuts]
    folders = clinic.study("Folders")
    clinic.files(folders, {"a/1.mp4": video(4), "a/2.mp4": video(8, 1)}, case_per="folder")
    before = set(clinic.home.settings.home.rglob("stretch-*.mp4"))
    playback.prepare_all(Task(clinic.home, OPERATOR, None, Watch(), folders))
    assert len(set(clinic.home.settings.home.rglob("stretch-*.mp4")) - before) == 2
    assert seconds(cases_by_name(clinic)["a"]) == [4, 8]


def test_stored_times_match_the_pixels_at_a_variable_rate(clinic, tmp_path):
    times = np.cumsum(np.random.default_rng(0).choice([0.04, 0.1, 0.4], 40)).round(3)
    path = write_video(tmp_path / "v.mp4", numbered(40), times=(times - times[0]).tolist())
    clinic.files(clinic.study(), {"v.mp4": path.read_bytes()})
    [clip], [case] = clinic.all(select(Clip)), clinic.all(select(Case))
    cut(clinic, clip, 0, 4, range(5), case=case.code)
    frames = frames_of(clinic, case)
    assert len(frames) == 5
    for frame in frames:
        number = number_on(shown(clinic, frame))
        assert frame.time == pytest.approx(times[number] - times[0], abs=0.002)


def test_interlaced_motion_is_stored_without_combing(clinic, tmp_path):
    scene = np.asarray(textured_frame(0, (1000, 240)))
    woven = [scene[:, 16 * n :][:, :320].copy() for n in range(30)]
    for number, pixels in enumerate(woven):
        pixels[1::2] = scene[1::2, 16 * number + 8 :][:, :320]
    path = write_video(tmp_path / "v.ts", map(Image.fromarray, woven), codec="mpeg2video", rate=25)
    clinic.files(clinic.study(), {"v.ts": path.read_bytes()})

    def comb(pixels):
        return np.abs(np.diff(pixels.astype(int), 2, axis=0)).mean()

    frames = frames_of(clinic, clinic.all(select(Case))[0])
    assert (
        max(comb(shown(clinic, frame)) for frame in frames) < 1.2 * comb(scene) < comb(woven[0]) / 2
    )


@pytest.mark.sqlite_only
def test_each_frame_of_a_video_can_be_a_case_and_they_stay_one_group(clinic):
    report = clinic.files(clinic.study(), {"v.mp4": video(8)}, case_per=CasePer.FRAME)
    cases = clinic.all(select(Case))
    assert report.new_cases == report.new_frames == len(cases) >= 4
    assert {case.group_id for case in cases} == {min(case.id for case in cases)}


def test_dicom_brings_patient_and_date_and_no_tag_reaches_the_pixels(clinic, tmp_path):
    movie = write_video(tmp_path / "v.mp4", panning(3, 20, SIZE))
    paths = [
        write_dicom(tmp_path / "IM0001", [textured_frame(0)], syntax=uid.RLELossless),
        write_dicom(tmp_path / "1.2.840.77", [textured_frame(1), textured_frame(2)]),
        write_dicom(tmp_path / "v.dcm", panning(3, 1, SIZE), syntax=uid.MPEG4HP41, video=movie),
        write_dicom(tmp_path / "other", [textured_frame(4)], patient="P008"),
    ]
    clinic.files(clinic.study(), {path.name: path.read_bytes() for path in paths})
    still, several, filmed, other = (
        cases_by_name(clinic)[name] for name in ("IM0001", "1.2.840.77", "v", "other")
    )
    assert (still.patient, still.date) == ("P007", dt.date(2024, 3, 5))
    assert still.group_id == several.group_id == filmed.group_id != other.group_id
    assert len(frames_of(clinic, several)) == 2
    assert np.array_equal(shown(clinic, frames_of(clinic, still)[0]), textured_frame(0))
    stretch = playback.stretch(clinic.home, filmed, clinic.all(select(Clip))[0])
    for path in [stretch, *files_in(clinic.home, "images")]:
        assert b"DOE^JANE" not in path.read_bytes()
        assert b"P007" not in path.read_bytes()


def test_a_procedure_waits_to_be_cut_and_a_cut_can_be_changed_and_withdrawn(clinic):
    study = clinic.study()
    clip = procedure(clinic, study)
    assert not cases_by_name(clinic)
    clinic.do(videos.describe, OPERATOR, clip.code, Details(patient="007"))
    best = clinic.do(cutting.suggest, OPERATOR, clip.code, 10, 15)
    assert {moment // 2 for moment in best} == {5, 6, 7}
    case = cut(clinic, clip, 10, 15, best, details=Details(specimen="2", size_mm=4))
    own = cut(clinic, clip, 90, 95, [95], lesion=False, details=Details(patient="008"))
    assert (case.patient, case.specimen, case.size_mm, own.patient) == ("007", "2", 4, "008")
    assert (int(case.start), int(case.end), own.end) == (10, 16, clip.seconds)

    cut(clinic, clip, 10, 21, [best[0], 20], case=case.code)
    assert [(int(f.time), f.light) for f in frames_of(clinic, case)] == [
        (best[0], Light.DYE),
        (20, Light.DYE),
    ]
    with pytest.raises(Refused, match="already in another case"):
        cut(clinic, clip, 19, 22, [20])
    with pytest.raises(Refused, match="within the stretch"):
        cut(clinic, clip, 30, 32, [40])
    clinic.do(videos.describe, OPERATOR, clip.code, Details(patient="009"))
    assert (clinic.now(case).patient, clinic.now(own).patient) == ("009", "008")
    clinic.do(cutting.withdraw, OPERATOR, clip.code, own.code)
    assert clinic.now(own).status == CaseStatus.EXCLUDED
    [left] = clinic.do(cutting.sheet, OPERATOR, clip.code).cuts
    assert (left["case"], left["first"], left["last"]) == (case.code, 10, 21)


def test_an_admin_who_has_yet_to_read_a_video_gets_neither_its_name_nor_its_patient(clinic):
    study = clinic.study(repeat_share=0)
    admin, clip = clinic.user("ada", study, role=Role.ADMIN), procedure(clinic, study)
    clinic.do(videos.describe, admin, clip.code, Details(patient="P-1"))
    case = cut(clinic, clip, 0, 3, [1], admin, details=Details(patient="P-2"))

    def sent():
        listed = clinic.do(videos.listed, admin, study)
        text = to_json([listed, clinic.do(cutting.sheet, admin, clip.code)]).decode()
        return [word in text for word in ("Doe", "P-1", "P-2")]

    assert sent() == [False] * 3
    assert cut(clinic, clip, 0, 5, [1], admin, case=case.code).patient == "P-2"
    slip = cut(clinic, clip, 20, 25, [21], admin)
    clinic.do(cutting.withdraw, admin, clip.code, slip.code)
    assert clinic.now(slip).status == CaseStatus.EXCLUDED
    [turn] = clinic.read(admin, study)
    assert sent() == [True] * 3
    clinic.answer(admin, turn, Answer.SERRATED)
    assert clinic.all(select(Read.aided).order_by(Read.id)) == [False, True]
    with pytest.raises(Forbidden):
        cut(clinic, clip, 10, 12, [11], clinic.user("rex", role=Role.REVIEWER))


def test_a_waiting_row_with_no_jar_does_not_go_to_whichever_case_is_cut_first(clinic):
    study = clinic.study()
    clip = procedure(clinic, study)
    import_pathology(clinic, study, "patient,jar,histology\nP1,,TA\nP2,1,HP")
    mucosa = cut(clinic, clip, 2, 6, [3], lesion=False, details=Details(patient="P1"))
    in_a_jar = cut(clinic, clip, 10, 12, [11], details=Details(patient="P2", specimen="1"))
    assert (mucosa.label, in_a_jar.label) == (None, "hyperplastic")


def test_an_admin_who_opens_a_clip_under_its_file_name_reads_it_aided(clinic):
    study = clinic.study()
    admin = clinic.user("ada", role=Role.ADMIN)
    clinic.files(study, {"adenoma.mp4": video(8)})
    clinic.do(cutting.sheet, admin, clinic.all(select(Clip.code))[0])
    clinic.do(studies.enrol, OPERATOR, study, admin, Level.EXPERT)
    clinic.read(admin, study)
    assert clinic.all(select(Read.aided)) == [True]


def test_erasing_a_patient_takes_their_video_and_all_that_was_made_from_it(clinic):
    study, home = clinic.study(), clinic.home
    clip = procedure(clinic, study)
    case = cut(clinic, clip, 2, 6, [3], details=Details(patient="P1"))
    playback.stretch(home, case, clip)
    shown(clinic, frames_of(clinic, case)[0])
    erasure.erase(home, OPERATOR, study, patient="P1")
    assert clinic.all(select(Clip)) == clinic.all(select(Case)) == []
    assert [path.name for path in files_in(home, ".") if "sqlite" not in path.name] == []


def test_the_name_of_an_erased_video_goes_from_another_patient_s_case_too(clinic):
    study = clinic.study()
    clip = procedure(clinic, study)
    cut(clinic, clip, 2, 6, [3], details=Details(patient="Doe"))
    other = cut(clinic, clip, 80, 85, [81], details=Details(patient="P2"))
    snapshot = clinic.do(snapshots.freeze, OPERATOR, study)
    erasure.erase(clinic.home, OPERATOR, study, patient="Doe")
    [frozen] = clinic.do(lambda *given: list(snapshots.cases_of(*given)), snapshot)
    assert clinic.now(other).name == frozen.name == "erased video 01m20s lesion"
