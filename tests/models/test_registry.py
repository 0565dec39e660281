import numpy as np
import pytest
from sqlalchemy import select, update

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import groups
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.library import erasure
from polypdesk.core.models import exhibits, files, promotion, registry, scores, sources
from polypdesk.core.models.readers import beside_readers
from polypdesk.core.reading import blinding
from polypdesk.db.tables import Case, Image, Model, Score, Snapshot
from polypdesk.db.terms import Answer, Level, Role, Source
from tests.models.trained import TINY, add_model, labelled, trained_study


def live(clinic, study):
    model = clinic.do(registry.live_model, study)
    return model and model.version


def wrong_on(count):
    def alter(cases):
        turned = {
            case: dict(
                zip(each, [*list(each.values())[1:], next(iter(each.values()))], strict=True)
            )
            for case, each in list(cases.items())[:count]
        }
        return cases | turned

    return alter


def same_patient(clinic, study, *cases):
    for case in cases:
        clinic.do(lambda _, fresh: setattr(fresh, "patient", f"p{cases[0].id}"), case)
    clinic.do(groups.regroup, study)


def test_a_model_goes_live_above_chance_and_stays_until_one_is_no_worse(clinic, tiny_model):
    study = clinic.study()
    labelled(clinic, study, range(30))
    assert (
        "not clearly above chance"
        in add_model(clinic, tiny_model, study, alter=wrong_on(20)).verdict
    )
    assert live(clinic, study) is None
    add_model(clinic, tiny_model, study, alter=wrong_on(2))
    assert live(clinic, study) == 2
    worse = add_model(clinic, tiny_model, study, alter=wrong_on(4))
    assert "version 2 has a higher" in worse.verdict
    assert add_model(clinic, tiny_model, study, alter=wrong_on(2)).live

    reviewer = clinic.user("reviewer", role=Role.REVIEWER)
    with pytest.raises(Forbidden):
        clinic.do(promotion.promote, reviewer, worse)
    clinic.do(promotion.promote, OPERATOR, worse)
    history = [live(clinic, study)]
    for _ in range(3):
        back = clinic.do(promotion.roll_back, OPERATOR, study)
        # By which the Models page knows to show it, and not the newest.
        assert back is None or back.went_live_at > max(clinic.all(select(Model.created_at)))
        history.append(live(clinic, study))
    assert history == [3, 4, 2, None]
    with pytest.raises(Refused, match="nothing to roll back"):
        clinic.do(promotion.roll_back, OPERATOR, study)


def test_a_case_gets_the_head_that_held_its_group_out_or_none(clinic, home, tiny_model):
    study, model = trained_study(clinic, tiny_model)
    old = clinic.all(select(Case).order_by(Case.id))
    new, joined = labelled(clinic, study, [1000, 1001])
    [twin] = labelled(clinic, clinic.study("Other"), [3])
    first, second = old[0], next(case for case in old if case.fold != old[0].fold)
    same_patient(clinic, study, first, second)
    same_patient(clinic, study, old[-1], joined)

    heads = clinic.do(registry.heads, home, model, clinic.all(select(Case.id)))
    assert heads == {case.id: case.fold for case in old if case not in (first, second)} | {
        new.id: None,
        joined.id: old[-1].fold,
        twin.id: next(case.fold for case in old if case.name == twin.name),
    }


def test_figures_leave_out_the_cases_ahead_of_a_reader(clinic, tiny_model):
    study, model = trained_study(clinic, tiny_model)
    reader = clinic.user("reader", study, role=Role.ADMIN)
    read = clinic.lease(reader, study).assignments[:2]
    for assignment in read:
        clinic.answer(reader, assignment)
    found = clinic.do(scores.visible, reader, model, study.id)
    assert set(found.rows.case_id) == {each.case_id for each in read}
    assert "28 cases that you have yet to read" in exhibits.cautions(model, found)[0]
    assert clinic.do(exhibits.history, reader, [model]).rows[0][3] == 2
    with pytest.raises(Forbidden):
        clinic.do(scores.visible, clinic.user("annotator", study), model, study.id)


def test_readers_are_compared_on_the_cases_that_they_read(clinic, tiny_model):
    study, model = trained_study(clinic, tiny_model)
    clinic.read(clinic.user("expert", study), study, Answer.ADENOMA)
    novice = clinic.user("novice", study, Level.NOVICE)
    clinic.answer(novice, clinic.lease(novice, study).assignments[0])
    rows = clinic.do(scores.visible, OPERATOR, model, study.id).rows
    table = clinic.do(beside_readers, OPERATOR, rows).rows
    assert [row[:2] for row in table] == [
        ["Model, on the experts' cases", 30],
        ["Experts", 30],
        ["Model, on the novices' cases", 1],
        ["Novices", 1],
    ]
    assert [row[3].value for row in table[:2]] == ["100.0%", "33.3%"]


def test_labels_that_followed_help_are_called_flattering(clinic, tiny_model):
    study, model = trained_study(clinic, tiny_model, quorum=1)
    expert = clinic.user("expert", study, role=Role.REVIEWER)
    helped, alone = clinic.lease(expert, study).assignments[:2]
    clinic.do(blinding.lift_mask, expert, None, [helped.case_id])
    for assignment in helped, alone:
        clinic.answer(expert, assignment)
    assert clinic.do(scores.visible, OPERATOR, model, study.id).aided == 0
    clinic.do(lambda session: session.execute(update(Score).values(source=Source.CONSENSUS)))
    found = clinic.do(scores.visible, OPERATOR, model, study.id)
    assert exhibits.cautions(model, found)[-1].endswith("flatter a model: 1.")
    assert exhibits.headlines(found.rows)[0].name == "Agreement with the labels"


def test_training_takes_an_experts_box_before_a_novices(clinic, home):
    study = clinic.study()
    labelled(clinic, study, [0])
    for name, level, side in (("expert", Level.EXPERT, 40), ("novice", Level.NOVICE, 60)):
        box = {"frame": 0, "x": 8, "y": 8, "width": side, "height": side}
        clinic.read(clinic.user(name, study, level), study, Answer.HYPERPLASTIC, boxes=[box])
    cases = clinic.do(sources.labelled_cases, clinic.do(sources.freeze_labelled, OPERATOR, study))
    [example] = clinic.do(sources.examples_of, home, cases)
    assert example.box == (8, 8, 40, 40)


def test_erasure_takes_features_checkpoints_and_scores_and_marks_the_model(
    clinic, home, tiny_model
):
    study, model = trained_study(clinic, tiny_model)
    store, images = registry.feature_store(home), clinic.all(select(Image).order_by(Image.id))
    pictures = [sources.source_of(home, each.sha256, each.format, each.field) for each in images]
    for picture in pictures:
        store.put("trunk", picture, np.zeros((1, 1), np.float16))
    with pytest.raises(KeyboardInterrupt), files.checkpoints(home, study, TINY, 0) as work:
        raise work.mkdir() or KeyboardInterrupt
    erasure.erase(home, OPERATOR, study, case=clinic.all(select(Case.code))[0])

    left = set(clinic.all(select(Image.sha256)))
    assert {each.image for each in pictures if store.has("trunk", each)} == left
    assert (len(left), len(clinic.all(select(Score))), work.exists()) == (29, 29, False)
    assert clinic.now(model).trained_on_erased
    assert clinic.all(select(Snapshot.altered_by_erasure)) == [True]


@pytest.mark.sqlite_only
def test_old_automatic_models_lose_their_weights_but_not_the_way_back(clinic, home, tiny_model):
    study, _ = trained_study(clinic, tiny_model)
    for errors in (0, 0, 0, 0, *[3] * files.AUTOMATIC_KEPT):
        add_model(clinic, tiny_model, study, automatic=True, alter=wrong_on(errors))
    files.prune(home, study)
    models = clinic.all(select(Model).order_by(Model.id))
    assert [model.version for model in models if not model.has_weights] == [2, 3]
    assert all(registry.folder(home, model).exists() == model.has_weights for model in models)
    with pytest.raises(Refused, match="not kept"):
        clinic.do(promotion.promote, OPERATOR, models[1])


@pytest.mark.sqlite_only
def test_a_reader_study_shows_its_readers_no_figures_until_it_closes(clinic, tiny_model):
    study, model = trained_study(clinic, tiny_model, suggestion="after closing")
    ann, ben = clinic.user("ann", study, role=Role.ADMIN), clinic.user("ben", role=Role.REVIEWER)
    clinic.answer(ann, clinic.lease(ann, study).assignments[0])
    found = clinic.do(scores.visible, ann, model, study.id)
    assert not found.rows
    assert "until reading closes" in exhibits.cautions(model, found)[0]
    assert len(clinic.do(scores.visible, ben, model, study.id).rows) == 30
    clinic.do(studies.set_closed, OPERATOR, study, closed=True)
    assert len(clinic.do(scores.visible, ann, model, study.id).rows) == 30
