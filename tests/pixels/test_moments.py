from types import SimpleNamespace

import numpy as np

from polypdesk.core.pixels.video import key_moments


def row(time, quality, *, view=None, usable=True, frozen=False):
    likeness = np.random.default_rng(time if view is None else view).bytes(16)
    return SimpleNamespace(
        time=time, quality=quality, usable=usable, frozen=frozen, likeness=likeness
    )


def test_near_copies_and_unusable_moments_are_skipped():
    rows = [row(0, 0.5), row(1, 0.6, view=0), row(2, 0.9, usable=False), row(3, 0.7)]
    assert key_moments(rows) == [1, 3]


def test_a_freeze_outranks_a_sharper_live_frame():
    assert key_moments([row(0, 0.9), row(1, 0.4, frozen=True)], limit=1) == [1]


def test_key_moments_spread_over_the_stretch():
    chosen = key_moments([row(time, 1 - time / 100) for time in range(61)], limit=3)
    assert chosen == [0, 10, 20]


def test_a_poor_stretch_still_gives_its_best_moment():
    assert key_moments([row(0, 0.1, usable=False), row(1, 0.2, usable=False)]) == [1]
    assert key_moments([]) == []
