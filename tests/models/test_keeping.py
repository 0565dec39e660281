"""Models through damage, backups and reruns."""

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.home import open_home
from polypdesk.core.intake.report import Watch
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.library import editing
from polypdesk.core.models import registry, scores, testing
from polypdesk.core.operations.backup import back_up
from polypdesk.core.operations.check import check
from polypdesk.core.operations.restore import restore
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Frame, Job
from polypdesk.db.terms import JobState
from tests.harness.clinic import Clinic
from tests.models.trained import labelled, trained_study

pytestmark = pytest.mark.sqlite_only


def restored(home, tmp_path):
    back_up(home, OPERATOR, tmp_path / "backup", Watch())
    restore(settings := Settings(home=tmp_path / "restored"), tmp_path / "backup", Watch())
    return Clinic(open_home(settings))


def test_what_a_file_manager_leaves_does_not_spoil_a_backup(clinic, home, tiny_model, tmp_path):
    _, model = trained_study(clinic, tiny_model)
    for name in ".DS_Store", "card (copy).json", "onnx/.nfs0001":
        (registry.folder(home, model) / name).touch()
    checked = check(restored(home, tmp_path).home, Watch())
    assert (checked.models, checked.problems) == (1, [])


def test_suggestions_that_were_due_are_made_after_a_restore(clinic, home, tiny_model, tmp_path):
    trained_study(clinic, tiny_model)
    queued = select(Job.kind).filter_by(state=JobState.QUEUED)
    assert restored(home, tmp_path).all(queued) == [Kind.PREDICT]


def test_check_finds_a_model_that_cannot_predict(clinic, home, tiny_model):
    _, model = trained_study(clinic, tiny_model)
    head = next(registry.folder(home, model).glob("onnx/head*"))
    whole = head.read_bytes()
    for left in None, b"", whole[:100]:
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
        [row] = clinic.do(scores.visible, OPERATOR, model, other.id).rows
        calls.append(max(row.probabilities, key=row.probabilities.get))
    assert calls == ["adenoma", "hyperplastic"]
