"""Folds, views, the store, calibration and rankings: all that needs no network."""

import os
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from polypdesk.core.network.augmentation import TRANSFORMS, View, training_views
from polypdesk.core.network.calibration import case_probabilities, fit_temperature, softmax
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.network.folds import assign_folds
from polypdesk.core.network.plan import plan
from polypdesk.core.network.ranking import contradictions, informativeness
from polypdesk.core.network.recipe import PAPER
from polypdesk.core.network.store import FeatureStore
from polypdesk.core.pixels.picture import Box
from tests.network.conftest import made_up, picture

TOKENS = np.arange(512, dtype=np.float16).reshape(4, 128)


@pytest.mark.parametrize("seed", range(10))
def test_folds_stay_fixed_and_stratified_as_a_study_grows(seed):
    random = np.random.default_rng(seed)
    labels, folds = {}, {}
    for _ in range(6):
        for label in random.choice(CLASSES, random.integers(1, 30), p=[0.1, 0.3, 0.1, 0.5]):
            labels[len(labels)] = [str(label)]
        before, folds = folds, assign_folds(labels, folds, seed=seed)
        assert before.items() <= folds.items()
        assert folds.keys() == labels.keys()
        counts = Counter((labels[group][0], fold) for group, fold in folds.items())
        assert all(np.ptp([counts[name, fold] for fold in range(5)]) <= 1 for name in CLASSES)


def test_a_large_group_has_a_fold_to_itself():
    labels = {0: ["adenoma"] * 10} | {group: ["adenoma"] for group in range(1, 41)}
    folds = assign_folds(labels, {})
    assert list(folds.values()).count(folds[0]) == 1


def test_augmentation_balances_then_multiplies_by_22():
    examples = [each for each in made_up() if each.label == "adenoma" or each.case < 2]
    views = training_views(examples, range(len(examples)), augment=True)
    assert set(Counter(examples[view.frame].label for view in views).values()) == {10 * 22}


def test_the_21_transforms_all_differ():
    source = picture("adenoma", 0)
    views = [View(0, source), *(View(0, source, (name,)) for name in TRANSFORMS)]
    assert len({view.pixels(96).tobytes() for view in views}) == 22


def test_augmentation_and_boxes_come_after_the_split():
    examples = [replace(each, box=Box(30, 10, 40, 20)) for each in made_up()]
    for each in plan(examples, replace(PAPER, split="five-folds")):
        trained, checked, scored = (
            {examples[view.frame].fold for view in views}
            for views in (each.trial.training, each.trial.validation, each.scored)
        )
        assert sorted([*trained, *checked, *scored]) == [0, 1, 2, 3, 4]
        for view in each.trial.validation + each.scored:
            assert view == View(view.frame, examples[view.frame].source)
        crops = {view.source.crop for view in each.trial.training}
        assert crops == {Box(0, 0, 48, 40), Box(24, 7, 24, 26)}


def test_the_store_tells_trunks_crops_and_masks_apart_and_erases_them_all(tmp_path):
    store, one, other = FeatureStore(tmp_path), picture("adenoma", 0), picture("adenoma", 1)
    keys = [("a", one), ("b", one), ("a", replace(one, crop=Box(1, 1, 9, 9)))]
    keys += [("a", replace(one, masks="text")), ("a", other)]
    for number, key in enumerate(keys):
        store.put(*key, TOKENS + number)
    assert [store.get(*key)[0, 0] for key in keys] == [0, 1, 2, 3, 4]
    store.erase([one.image, "0" * 64])
    assert [store.has(*key) for key in keys] == [False] * 4 + [True]
    assert not list(tmp_path.rglob(one.image))


def test_the_store_drops_what_was_used_longest_ago(tmp_path):
    store, sources = FeatureStore(tmp_path, limit=5000), [picture("adenoma", n) for n in range(5)]
    for age, source in enumerate(sources[:4]):
        store.put("a", source, TOKENS)
        os.utime(next(tmp_path.glob(f"*/{source.image}/*")), (age, age))
    store.get("a", sources[0])
    store.put("a", sources[4], TOKENS)
    assert [store.has("a", source) for source in sources] == [True, False, True, True, True]


def test_a_damaged_entry_is_a_miss(tmp_path):
    store, source = FeatureStore(tmp_path), picture("adenoma", 0)
    store.put("a", source, TOKENS)
    path = next(tmp_path.glob("*/*/*"))
    path.write_bytes(path.read_bytes()[:200])
    assert store.get("a", source) is None


@pytest.mark.parametrize("temperature", [0.5, 3])
def test_calibration_finds_the_temperature(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (2000, 3)).astype(np.float32)
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    found = fit_temperature(logits * temperature, labels, np.arange(2000))
    assert found == pytest.approx(temperature, rel=0.1)


def test_a_case_averages_its_frames_logits():
    frames = softmax([[3, 0, 0], [0, 1, 0]])
    assert case_probabilities(frames) == pytest.approx(softmax([1.5, 0.5, 0]))


def test_the_audit_puts_confident_contradictions_first():
    chances = {case: {"serrated": p, "adenoma": 1 - p} for case, p in enumerate([0.6, 0.1, 0.9, 1])}
    labels = {0: "adenoma", 1: "adenoma", 2: "adenoma", 3: "normal", 4: "adenoma"}
    queue = contradictions(chances, labels)
    assert [(each.case, each.suggested) for each in queue] == [(2, "serrated"), (0, "serrated")]


def test_a_close_call_is_the_most_informative():
    rows = [(0.45, 0.45, 0.1), (0.5, 0.25, 0.25), (0, 0, 1)]
    scores = [informativeness(dict(zip(CLASSES[1:], row, strict=True))) for row in rows]
    assert scores == pytest.approx([1, 0.75, 0])
