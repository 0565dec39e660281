"""Models through damage, backups, reruns and changes to their cases."""

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.home import open_home
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.library import editing
from polypdesk.core.models import registry, scores, testing
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.operations.backup import back_up
from polypdesk.core.operations.check import check
from polypdesk.core.operations.restore import restore
from polypdesk.core.report import Watch
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Case, Frame, Job
from polypdesk.db.terms import JobState
from tests.harness.clinic import Clinic
from tests.models.trained import labelled, trained_study

pytestmark = pytest.mark.sqlite_only


def test_a_model_is_restored_despite_stray_files_and_goes_on_suggesting(
    clinic, home, tiny_model, tmp_path
):
    _, model = trained_study(clinic, tiny_model)
    for name in ".DS_Store", "card (copy).json", "onnx/.nfs0001":
        (registry.folder(home, model) / name).touch()
    back_up(home, OPERATOR, tmp_path / "backup", Watch())
    restore(settings := Settings(home=tmp_path / "restored"), tmp_path / "backup", Watch())
    restored = Clinic(open_home(settings))
    checked = check(restored.home, Watch())
    assert (checked.models, checked.problems) == (1, [])
    assert restored.all(select(Job.kind).filter_by(state=JobState.QUEUED)) == [Kind.PREDICT]


def test_check_finds_a_model_that_cannot_predict(clinic, home, tiny_model):
    _, model = trained_study(clinic, tiny_model)
    head = next(registry.folder(home, model).glob("onnx/head*"))
    whole = head.read_bytes()
    other_head = max(head.parent.glob("head*"), key=lambda path: path != head).read_bytes()
    for left in None, b"", whole[:100], other_head:
        head.unlink(missing_ok=True)  # it is a link to the file that all tests share
        if left is not None:
            head.write_bytes(left)
        [problem] = check(home, Watch()).problems
        assert "ONNX files are missing or damaged" in problem.reason


def test_a_second_test_sees_the_frames_as_they_now_are(clinic, home, tiny_model):
    _, model = trained_study(clinic, tiny_model)
    other = clinic.study("Other")
    [adenoma] = labelled(clinic, other, [1000], ["adenoma"])
    [pale] = labelled(clinic, other, [1001], ["hyperplastic"])
    clinic.histology(pale, "-")
    case = clinic.do(editing.merge, OPERATOR, [adenoma.code, pale.code])
    frames = clinic.all(select(Frame).filter_by(case_id=case.id).order_by(Frame.id))
    calls = []
    for kept in frames:
        tags = {frame.code: (frame.light, None, frame is not kept) for frame in frames}
        clinic.do(editing.tag_frames, OPERATOR, case, tags)
        testing.run(home, OPERATOR, model, other, Watch())
        [call] = clinic.do(scores.visible, OPERATOR, model, other.id).rows.call
        calls.append(CLASSES[call])
    assert calls == ["adenoma", "hyperplastic"]


def test_a_case_keeps_its_head_when_the_trained_frame_is_left_behind(clinic, home, tiny_model):
    study, model = trained_study(clinic, tiny_model)
    old = clinic.all(select(Case).order_by(Case.id))[0]
    better = labelled(clinic, study, [1000, 1001], [old.label])
    case = clinic.do(editing.merge, OPERATOR, [old.code, *(each.code for each in better)])
    trained, one, _ = clinic.all(select(Frame).filter_by(case_id=case.id).order_by(Frame.id))
    clinic.do(editing.tag_frames, OPERATOR, case, {trained.code: (trained.light, None, True)})
    parts = [part.id for part in clinic.do(editing.split, OPERATOR, case, [one.code])]
    assert clinic.do(registry.heads, home, model, parts) == dict.fromkeys(parts, old.fold)
