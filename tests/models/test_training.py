import json
from dataclasses import replace

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.jobs import ledger, run
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.library import erasure
from polypdesk.core.models import automatic, exhibits, experiments, orders, readiness, registry
from polypdesk.core.models.advice import advice
from polypdesk.core.reading.protocol import Preset
from polypdesk.core.report import Watch
from polypdesk.db.tables import Case, Job, Model
from polypdesk.db.terms import JobState, Role
from tests.harness.server import polypdesk
from tests.models.trained import TINY, labelled, trained_study


@pytest.fixture
def settings(settings, weights):
    return settings.model_copy(update={"weights": weights})


def trainings(clinic):
    return clinic.all(select(Job).filter_by(kind=Kind.TRAINING).order_by(Job.id))


def test_home_says_which_labels_are_lacking_but_not_from_masked_cases(clinic):
    study = clinic.study()
    labelled(clinic, study, range(6), ["serrated"])
    labelled(clinic, study, range(3), ["hyperplastic"])
    assert "needs 2 more hyperplastic cases with" in clinic.do(advice, OPERATOR, study)
    reader = clinic.user("reader", study, role=Role.ADMIN)
    assert "5 more adenoma cases and 5 more hyperplastic" in clinic.do(advice, reader, study)
    assert clinic.do(advice, clinic.user("annotator", study), study) is None
    with pytest.raises(Refused, match="2 more hyperplastic"):
        clinic.do(orders.ask, OPERATOR, study, Kind.TRAINING)
    labelled(clinic, study, range(3, 5), ["hyperplastic"])
    assert clinic.do(readiness.shortfall, reader, study) is None


@pytest.mark.sqlite_only
def test_the_seed_draws_the_folds_of_new_groups_and_of_no_others(clinic):
    def folds(study, seed):
        clinic.do(orders.prepare, OPERATOR, study, seed=seed)
        return clinic.all(select(Case.fold).filter_by(study_id=study.id).order_by(Case.id))

    one, other = clinic.study("One"), clinic.study("Other")
    labelled(clinic, one, range(15))
    labelled(clinic, other, range(15))
    assert folds(one, 1) == folds(one, 2) != folds(other, 2)


def test_just_me_retrains_after_new_labels_and_never_repeats_a_failure(clinic, home):
    alone, team = clinic.study("Alone", Preset.JUST_ME), clinic.study("Team")
    labelled(clinic, team, range(15))
    started = []

    def label_and_look(seeds):
        if seeds:
            labelled(clinic, alone, seeds)
        automatic.start_what_is_due(home)
        started.append(len(trainings(clinic)))

    label_and_look(range(9))
    label_and_look(range(9, 15))
    label_and_look([])
    clinic.do(ledger.fail, trainings(clinic)[0].id, 1, "No weights.")
    label_and_look([])
    assert "last training failed. No weights." in clinic.do(advice, OPERATOR, alone)
    clinic.do(automatic.set_interval, OPERATOR, alone, 3)
    label_and_look(range(15, 17))
    label_and_look([17])
    assert started == [0, 1, 1, 1, 1, 2]
    assert {job.study_id for job in trainings(clinic)} == {alone.id}


@pytest.mark.sqlite_only
def test_a_cancelled_job_resumes_on_its_own_snapshot(clinic, home, monkeypatch):
    from polypdesk.core.network.fitting import Fitter

    study = clinic.study()
    labelled(clinic, study, range(15), ["hyperplastic", "adenoma"])
    job = clinic.do(orders.ask, OPERATOR, study, Kind.TRAINING, TINY)
    with pytest.raises(Refused, match="under way"):
        clinic.do(orders.ask, OPERATOR, study, Kind.TRAINING, TINY)
    fit, fits = Fitter.fit, []

    def watched(self, planned, checkpoint, report):
        fits.append(checkpoint.exists())
        if len(fits) == 4:
            assert {point.fold for point in orders.live_curves(home, job)} == {0, 1}
            clinic.do(ledger.cancel, OPERATOR, job)
        return fit(self, planned, checkpoint, report)

    monkeypatch.setattr(Fitter, "fit", watched)
    monkeypatch.setattr(run, "REPORT_SECONDS", 0)
    run.run(home, job.id, 1)
    assert (clinic.now(job).state, clinic.all(select(Model))) == (JobState.CANCELLED, [])
    assert any("Expected to take about" in line for line in clinic.now(job).log)

    labelled(clinic, study, range(15, 18))
    clinic.do(ledger.retry, OPERATOR, job)
    run.run(home, job.id, 2)
    assert fits[4:] == [True] * 3 + [False] * 7
    [model] = clinic.all(select(Model))
    assert (model.live, model.metrics["cases"]) == (True, 15)
    assert model.classes == list(registry.card(home, model).classes) == ["hyperplastic", "adenoma"]
    assert not list(home.path.glob("cache/checkpoints/*/*/"))


@pytest.mark.sqlite_only
def test_an_erasure_during_training_leaves_no_model_and_no_features(clinic, home):
    from polypdesk.core.models.training import Training

    study = clinic.study()
    case = labelled(clinic, study, range(15))[0]
    training = Training(home, OPERATOR, study, clinic.do(orders.prepare, OPERATOR, study, TINY))

    def erase_once(done):
        if done > 0.5 and clinic.all(select(Case).filter_by(id=case.id)):
            erasure.erase(home, OPERATOR, study, case=case.code)

    with pytest.raises(Refused, match="erased"):
        training.experiment(erase_once)
    assert not clinic.all(select(Model))
    assert len(list(registry.feature_store(home).folder.glob("*/*"))) == 14


@pytest.mark.sqlite_only
def test_experiments_share_one_table_and_go_on_past_bad_weights(clinic, home, tiny_model):
    study, _ = trained_study(clinic, tiny_model)
    recipes = (
        replace(TINY, name="no weights", architecture="vgg16"),
        replace(TINY, name="sgd", optimiser="sgd", split="80:20"),
        TINY,
    )
    (home.settings.weights / "vgg16.tv_in1k.safetensors").write_bytes(b"cut short")
    order = clinic.do(orders.prepare, OPERATOR, study, *recipes)
    report = experiments.run(home, OPERATOR, study, order, Watch())
    two = replace(order, recipes=recipes[:2])
    assert "without no weights" in experiments.estimate(home, OPERATOR, study, two)[1]
    (home.settings.weights / "vgg16.tv_in1k.safetensors").unlink()
    assert (report.added, report.duplicates) == (1, 1)
    assert [each.file for each in report.refused] == ["no weights"]
    compared = clinic.do(experiments.compared, OPERATOR, study)
    table = clinic.do(exhibits.comparison, OPERATOR, compared)
    assert [row[:2] for row in table.rows] == [["default", 30], ["sgd", 6]]
    assert len(clinic.do(registry.versions, OPERATOR, study)) == 1


@pytest.mark.sqlite_only
def test_the_command_prints_its_contract_or_one_line(clinic, settings, weights):
    study = clinic.study()
    labelled(clinic, study, range(10), ["hyperplastic", "adenoma"])
    command = "train", "--study", "Pilot", "--seed", 3, "--epochs", 1, "--json"
    refused = polypdesk(settings, *command, "--recipe", "other")
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (1, "", 1)

    trained = polypdesk(settings, *command, weights=weights)
    assert trained.returncode == 0, trained.stderr
    printed, [model] = json.loads(trained.stdout), clinic.all(select(Model))
    assert (printed["model"], model.seed, printed["cases"]["n"]) == (model.code, 3, 10)
    assert all(printed["cases"][key] > 0.85 for key in ("accuracy", "balanced_accuracy", "auc"))
