import math

import numpy as np
import pytest

from benchmarks.coverage import cusum_passes
from polypdesk.core.statistics.learning import lc_cusum, learning_curve


def test_the_score_follows_its_recursion():
    right = np.random.default_rng(0).random(200) < 0.8
    expected = [0]
    for answer in right:
        expected.append(max(0, expected[-1] + math.log(0.9 / 0.8 if answer else 0.1 / 0.2)))
    assert lc_cusum(right).scores == pytest.approx(expected[1:], abs=1e-9)


def test_early_mistakes_only_delay_the_pass():
    assert lc_cusum([True] * 31).reached_at is None
    assert lc_cusum([True] * 40).reached_at == 32
    assert lc_cusum([False] * 10 + [True] * 40).reached_at == 42


def test_few_inadequate_readers_pass_however_long_they_go_on_and_most_adequate_ones_do():
    assert cusum_passes(0.2, reads=1000, readers=4000) < 0.06
    assert cusum_passes(0.1, reads=300, readers=1000) > 0.9


def test_the_curve_forgets_reads_beyond_its_window():
    assert learning_curve([0, 0, 1, 1, 1], window=3) == pytest.approx([0, 0, 1 / 3, 2 / 3, 1])


def test_no_reads_give_empty_curves():
    assert len(learning_curve([])) == len(lc_cusum([]).scores) == 0
