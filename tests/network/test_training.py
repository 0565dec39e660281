from dataclasses import replace

import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors.numpy import load_file, save_file

from polypdesk.core.errors import Refused
from polypdesk.core.network import weights as finding
from polypdesk.core.network.predictor import Predictor
from polypdesk.core.network.recipe import DEFAULT, PAPER, RECIPES, WEIGHTS
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.network.timing import forecast
from polypdesk.core.network.trunk import Trunk
from polypdesk.core.pixels.picture import Box
from tests.network.conftest import TINY, made_up, unloadable

END_TO_END = replace(TINY, frozen=False, split="80:20", epochs=2, patience=1, learning_rate=1e-4)


class Cancelled(BaseException):
    pass


def top(probabilities):
    return max(probabilities, key=probabilities.get)


def test_it_learns_and_offers_only_the_classes_seen(saved):
    _, trained = saved
    assert trained.card.classes == ("hyperplastic", "serrated", "adenoma")
    assert {case: top(p) for case, p in trained.cases.items()} == {
        each.case: each.label for each in made_up()
    }
    assert all(sum(frame.values()) == pytest.approx(1) for frame in trained.frames)
    assert [(each.fold, each.epoch) for each in trained.curves] == [
        (fold, epoch) for fold in range(5) for epoch in range(1, 5)
    ]


@pytest.mark.parametrize("patience", [None, 1])
def test_a_folds_own_labels_and_boxes_never_reach_its_scores(run, patience):
    examples, recipe = made_up(), replace(TINY, patience=patience, epochs=2)
    changed = [
        replace(each, label="adenoma", box=Box(5, 5, 20, 20)) if each.fold == 2 else each
        for each in examples
    ]
    before, after = run(examples, recipe=recipe), run(changed, recipe=recipe)
    same = [a == b for a, b in zip(before.frames, after.frames, strict=True)]
    assert same == [each.fold == 2 for each in examples]


def test_cached_features_spare_the_pictures_and_give_the_same_result(run, saved):
    examples = [replace(each, source=unloadable(each.source)) for each in made_up()]
    assert run(examples).frames == saved[1].frames


@pytest.mark.parametrize(
    "recipe", [replace(TINY, split="80:20"), END_TO_END], ids=["frozen", "end to end"]
)
def test_a_cancelled_training_resumes_to_the_same_result(run, recipe, tmp_path):
    examples, seen = made_up(frames=1), []

    def cancel(progress):
        if progress.stage == "training" and progress.done > 0.6:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(examples, recipe=recipe, work=tmp_path / "work", out=tmp_path / "m", progress=cancel)
    assert not (tmp_path / "m").exists()
    resumed = run(examples, recipe=recipe, work=tmp_path / "work", progress=seen.append)
    straight = run(examples, recipe=recipe)
    assert (resumed.frames, resumed.curves) == (straight.frames, straight.curves)
    assert min(each.done for each in seen if each.stage == "training") >= 0.4
    assert seen[-1].curves == straight.curves


def test_checkpoints_of_other_labels_are_not_resumed(run, tmp_path):
    recipe, examples = replace(TINY, split="80:20"), made_up()
    swap = {"adenoma": "serrated", "serrated": "adenoma"}
    swapped = [replace(each, label=swap.get(each.label, each.label)) for each in examples]
    assert top(run(examples, recipe=recipe, work=tmp_path).cases[5]) == "adenoma"
    assert top(run(swapped, recipe=recipe, work=tmp_path).cases[5]) == "serrated"


def test_end_to_end_trains_the_trunk_and_scores_a_fifth(run, weights, tmp_path):
    examples = made_up(frames=1)
    trained = run(examples, recipe=END_TO_END, out=tmp_path / "model")
    assert [frame is not None for frame in trained.frames] == [e.fold == 0 for e in examples]
    before = load_file(next(weights.iterdir()))["conv1.weight"]
    after = load_file(tmp_path / "model" / "model.safetensors")["trunk.0.body.conv1.weight"]
    assert 0 < np.abs(after - before).max() < 0.01
    predictor = Predictor(tmp_path / "model")
    served = predictor.predict(examples[0].source, fold=0).probabilities
    assert served == pytest.approx(trained.frames[0], abs=1e-3)
    with pytest.raises(Refused, match="trained on"):
        predictor.predict(examples[1].source, fold=1)


def test_each_option_learns_without_the_probe_and_in_its_own_way(run):
    recipe, losses = replace(TINY, split="80:20", probe=False), set()
    for change in ({}, {"optimiser": "sgd"}, {"optimiser": "rmsprop"}, {"ablation": "fc"}):
        curves = run(made_up(), recipe=replace(recipe, **change)).curves
        assert curves[-1].validation_loss < curves[0].validation_loss
        losses.add(curves[-1].loss)
    assert len(losses) == 4


@pytest.mark.parametrize(
    ("name", "shape"),
    [("resnet50", (3, 2048)), ("inceptionv3", (1, 2048)), ("ablate-stages", (3, 2049))],
)
def test_other_trunks_give_a_grid_of_tokens(name, shape):
    layout = Trunk(replace(RECIPES[f"frozen-{name}"], size=96), None).layout()
    assert (layout.grid, layout.channels) == shape


def test_the_papers_experiments_are_all_there():
    recipes = [each for each in RECIPES.values() if each.name.startswith("paper-")]
    assert len({each.architecture for each in recipes}) == 8
    assert len({each.optimiser for each in recipes}) == 3
    assert len({each.ablation for each in recipes}) == 7
    assert all(RECIPES[each.name.replace("paper", "frozen")].frozen for each in recipes)
    assert (PAPER.size, PAPER.learning_rate, PAPER.epochs, PAPER.frozen) == (512, 1e-4, 50, False)


def test_missing_weights_are_refused_by_name_and_a_folder_rules_out_downloads(
    run, monkeypatch, tmp_path
):
    def offline(*args, **options):
        asked.append(options)
        raise LocalEntryNotFoundError("offline")

    asked = []
    monkeypatch.setattr(finding, "hf_hub_download", offline)
    with pytest.raises(Refused, match=r"resnet50\.a1_in1k are not on this machine"):
        run(made_up(), weights=tmp_path)
    assert asked == [{"local_files_only": True}]
    with pytest.raises(Refused, match="could not be downloaded"):
        run(made_up(), weights=None)


def test_weights_of_another_network_are_refused(run, tmp_path):
    save_file({"other": np.zeros(3, np.float32)}, tmp_path / f"{WEIGHTS['crp-vit']}.safetensors")
    with pytest.raises(Refused, match="does not hold the weights"):
        run(made_up(), weights=tmp_path)


def test_too_little_to_learn_from_is_refused(run):
    with pytest.raises(Refused, match="two classes"):
        run([each for each in made_up() if each.label == "adenoma"])
    with pytest.raises(Refused, match="3 folds"):
        run([each for each in made_up() if each.fold < 2])
    with pytest.raises(ValueError, match="more than one fold"):
        run([replace(each, group=0) for each in made_up()])


def test_the_forecast_counts_what_is_not_cached(saved, store, weights, monkeypatch):
    monkeypatch.setattr("polypdesk.core.network.timing._seconds", lambda work: 1.0)
    monkeypatch.setattr("polypdesk.core.network.timing.extraction_batch", lambda trunk: 1)
    estimate = forecast(made_up(cases=17), recipe=TINY, store=store, weights=weights)
    assert estimate.seconds > estimate.stages["features"] == 4


def test_the_pretrained_trunk_learns(run):
    examples, recipe = made_up(frames=1), replace(DEFAULT, size=96, split="80:20")
    trained = run(examples, recipe=recipe, weights=None)
    assert {case: top(p) for case, p in trained.cases.items()} == {
        each.case: each.label for each in examples if each.fold == 0
    }


def test_a_baseline_trains_and_is_served(run, tmp_path):
    examples = made_up(cases=9, frames=1)
    recipe = replace(RECIPES["frozen-resnet50"], size=96, split="80:20", epochs=2)
    trained = run(examples, recipe=recipe, out=tmp_path / "model")
    served = Predictor(tmp_path / "model").predict(examples[0].source, fold=0)
    assert served.probabilities == pytest.approx(trained.frames[0], abs=0.01)


def test_augmented_views_are_cached_and_erased_with_their_image(run, tmp_path):
    examples, store = made_up(cases=4, frames=1), FeatureStore(tmp_path)
    run(examples, recipe=replace(TINY, split="80:20", augment=True, epochs=1), store=store)
    folders = [next(tmp_path.glob(f"*/{each.source.image}")) for each in examples]
    assert [len(list(folder.iterdir())) for folder in folders] == [1, 22, 22, 22]
    store.erase(each.source.image for each in examples)
    assert not list(tmp_path.glob("*/*"))
