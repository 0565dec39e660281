import numpy as np
import pytest

from polypdesk.core.statistics.reads import MAX_BLOCKS, Counts, Reads


def test_a_subset_keeps_its_groups_and_counts_only_what_is_left():
    reads = Reads.of([0, 1, 2, 2], [7, 7, 7, 40], [0, 1, 1, 0], categories=2, group=[90, 90, 5])
    subset = reads.where(reads.reader == 40)
    assert reads.counts() == Counts(cases=3, reads=4, readers=2, groups=2)
    assert subset.counts() == Counts(cases=1, reads=1, readers=1, groups=1)
    assert subset.block.tolist() == reads.block.tolist()


def test_pooling_is_repeatable_and_never_splits_a_group():
    group = np.repeat(np.arange(3 * MAX_BLOCKS), 2)
    first, second = (Reads.of([], [], [], categories=2, group=group) for _ in range(2))
    assert (first.block == second.block).all()
    assert (first.block[::2] == first.block[1::2]).all()
    assert np.bincount(first.block).tolist() == [6] * MAX_BLOCKS


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reader": [0, 1]}, "same length"),
        ({"category": [2]}, "from 0 to 1"),
        ({"category": [-1]}, "from 0 to 1"),
        ({"category": [0.5]}, "integers"),
        ({"case": [1]}, "index into group"),
        ({"categories": 1}, "two categories"),
    ],
)
def test_malformed_reads_are_refused(change, message):
    sound = {"case": [0], "reader": [0], "category": [0], "categories": 2, "group": [0]}
    with pytest.raises(ValueError, match=message):
        Reads.of(**sound | change)


def test_indices_are_not_taken_for_a_mask():
    with pytest.raises(ValueError, match="one boolean for each read"):
        Reads.of([0, 1], [0, 0], [0, 1], categories=2).where(np.array([0, 1]))
