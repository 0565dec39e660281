import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypdesk.core.models.figures import Figures


def guesses(seed, cases=60, skill=0.0):
    random = np.random.default_rng(seed)
    label = random.choice(3, cases, p=[0.3, 0.2, 0.5])
    weights = random.integers(1, 6, (cases, 3)) + skill * np.eye(3)[label]
    return Figures(label, np.arange(cases) // 2, weights / weights.sum(axis=1, keepdims=True))


@given(st.integers(0, 1000))
def test_the_area_is_the_chance_of_ranking_a_pair_rightly(seed):
    figures = guesses(seed, skill=1)
    for category, roc in figures.rocs.items():
        score, has = figures.probabilities[:, category], figures.label == category
        pairs = np.sign(score[has, None] - score[~has]) / 2 + 0.5
        assert roc.area == pytest.approx(pairs.mean())


def test_balanced_accuracy_gives_each_class_the_same_weight():
    label = np.array([0] * 8 + [1] * 2)
    figures = Figures(label, np.arange(10), np.tile([0.9, 0.1], (10, 1)))
    assert (figures.accuracy.overall.value, figures.balanced.value) == (0.8, 0.5)
    assert figures.calibration_error == pytest.approx(0.1)
    assert not figures.above_chance


def test_guessing_is_seldom_called_better_than_chance_and_skill_is():
    assert np.mean([guesses(seed).above_chance for seed in range(300)]) < 0.05
    assert all(guesses(seed, skill=3).above_chance for seed in range(20))


def test_one_case_of_a_rare_class_does_not_hold_back_a_good_model():
    label = np.array([0] * 40 + [1] * 40 + [2])
    assert Figures(label, np.arange(81), np.eye(3)[label % 2]).above_chance


def test_many_cases_of_few_patients_prove_less():
    label = np.repeat([0, 1], 50)
    calls = np.eye(2)[np.where(np.arange(100) % 50 < 10, 1 - label, label)]
    assert Figures(label, np.arange(100), calls).above_chance
    assert not Figures(label, np.arange(100) // 10, calls).above_chance
