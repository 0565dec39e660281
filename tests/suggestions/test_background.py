import pytest
from sqlalchemy import delete, select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.library import editing, erasure
from polypdesk.core.models import promotion
from polypdesk.core.suggestions import stored
from polypdesk.db.tables import Frame, Image, Job, Prediction, Suggestion
from polypdesk.db.terms import Light
from tests.models.trained import add_model
from tests.suggestions.unit import Unit, truth


@pytest.fixture
def unit(clinic, tiny_model):
    return Unit(clinic, tiny_model)


def asked(clinic):
    """How many jobs were queued since the last call."""
    jobs = clinic.all(select(Job).filter_by(kind=Kind.PREDICT))
    clinic.do(lambda session: session.execute(delete(Job)))
    return len(jobs)


def current(unit):
    return unit.clinic.do(stored.current, unit.home, unit.model, list(unit.cases))


def test_a_case_that_was_trained_on_is_predicted_by_the_head_that_held_it_out(clinic, unit):
    new = unit.add("serrated", 1000)
    assert unit.predict().added == 1
    made = {each.case_id: each for each in clinic.all(select(Suggestion))}
    for case in unit.cases.values():
        assert (made[case.id].held_out_fold, made[case.id].label) == (case.fold, truth(case))
        assert sum(made[case.id].probabilities.values()) == pytest.approx(1)
    assert made[new.id].held_out_fold is None
    assert unit.predict().added == 0


def test_one_job_follows_each_change_of_frames(clinic, unit):
    assert asked(clinic) == 1
    pair = [unit.add("adenoma", seed).code for seed in (1000, 1001)]
    assert asked(clinic) == 1
    merged = clinic.do(editing.merge, OPERATOR, pair)
    assert (asked(clinic), unit.predict().added) == (1, 2)
    first, _ = clinic.all(select(Frame.code).filter_by(case_id=merged.id))
    clinic.do(editing.tag_frames, OPERATOR, merged, {first: (Light.UNKNOWN, None, True)})
    assert merged.id not in current(unit)
    assert (asked(clinic), unit.predict().added) == (1, 1)
    clinic.do(editing.tag_frames, OPERATOR, merged, {first: (Light.UNKNOWN, None, False)})
    asked(clinic)
    clinic.do(editing.split, OPERATOR, merged, [first])
    assert (asked(clinic), unit.predict().added) == (1, 2)
    clinic.cases(clinic.study("No model"), 1)
    assert asked(clinic) == 0


def test_a_suggestion_lapses_at_once_when_its_group_changes(clinic, unit):
    new, cases = unit.add("adenoma", 1000), list(unit.cases.values())
    one, other = (next(case for case in cases if case.fold == fold) for fold in (0, 1))
    unit.predict()

    def same_patient(*cases):
        for case in cases:
            clinic.do(editing.edit, OPERATOR, case, case.name, editing.Details(patient="p"))

    same_patient(new, one)
    assert set(unit.cases) - current(unit) == {new.id}
    unit.predict()
    assert clinic.all(select(Suggestion.held_out_fold).filter_by(case_id=new.id)) == [0]
    same_patient(other)
    unit.predict()
    assert set(unit.cases) - current(unit) == {new.id, one.id, other.id}

    erasure.erase(unit.home, OPERATOR, unit.study, patient="p")
    assert len(clinic.all(select(Suggestion))) == len(clinic.all(select(Prediction))) == 28


def test_only_the_live_models_suggestions_are_kept(clinic, unit, tiny_model):
    second = add_model(clinic, tiny_model, unit.study)
    if not second.live:
        clinic.do(promotion.promote, OPERATOR, second)
    assert unit.predict().added == 30
    for table in Suggestion, Prediction:
        assert clinic.all(select(table.model_id)) == [second.id] * 30


@pytest.mark.sqlite_only
def test_a_damaged_file_costs_only_its_own_case(clinic, unit):
    damaged, sound = unit.add("adenoma", 1000), unit.add("adenoma", 1001)
    [image] = clinic.all(select(Image).join(Frame).where(Frame.case_id == damaged.id))
    unit.home.image(image.sha256, image.format).write_bytes(b"")
    assert [each.file for each in unit.predict().refused] == [damaged.code]
    assert sound.id in current(unit)
