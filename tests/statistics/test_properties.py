from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from polypdesk.core.statistics.accuracy import accuracy
from polypdesk.core.statistics.agreement import agreement, difference
from polypdesk.core.statistics.dawid_skene import dawid_skene
from polypdesk.core.statistics.pairs import reader_pairs
from tests.statistics.tables import from_grid

K = 3
quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)


@st.composite
def studies(draw):
    """Answers (cases, 4 readers) with gaps, each case's group, and a reference with gaps."""
    cases = draw(st.integers(1, 12))
    answer = st.integers(-1, K - 1)
    group = draw(arrays(int, cases, elements=st.integers(0, 6), fill=st.nothing()))
    return (
        draw(arrays(int, (cases, 4), elements=answer)),
        group,
        draw(arrays(int, cases, elements=answer)),
    )


def estimates(grid, group, truth, *, readers=(0, 1, 2, 3), classes=(0, 1, 2)):
    """Every figure, under the given names for readers and classes, in a fixed order."""
    rename = np.array([*classes, -1])
    reads = from_grid(rename[grid], categories=K, readers=readers, group=group)
    panel, scored = agreement(reads), accuracy(reads, rename[truth])
    experts = np.isin(reads.reader, readers[:2])
    gap = difference(reads.where(experts), reads.where(~experts))
    found = [*vars(gap).values(), scored.overall]
    found += [panel.raw, panel.fleiss_kappa, panel.krippendorff_alpha, panel.gwet_ac1]
    for category in classes:
        found += [panel.by_category[category], *vars(scored.by_category[category]).values()]
    for pair in reader_pairs(reads.where(experts)).values():
        found += [pair.kappa, pair.raw]
    return found


@quick
@given(studies(), st.permutations([3, 8, 20, 21]), st.permutations(range(K)), st.data())
def test_names_and_order_change_nothing(study, readers, classes, data):
    grid, group, truth = study
    order = data.draw(st.permutations(range(len(grid))))
    renamed = estimates(
        grid[order], 50 - group[order], truth[order], readers=readers, classes=classes
    )
    for before, after in zip(estimates(*study), renamed, strict=True):
        assert astuple(after) == pytest.approx(astuple(before), abs=1e-7)


@quick
@given(studies())
def test_every_figure_has_a_real_interval_or_a_reason(study):
    for found in estimates(*study):
        if found.reason:
            assert found.low is found.high is None
            assert found.value is None or np.isfinite(found.value)
        else:
            assert found.low <= found.value <= found.high
            assert 0.01 < found.high - found.low < np.inf


@quick
@given(studies())
def test_perfect_agreement_gives_one(study):
    grid, _, truth = study
    rows = np.where(grid >= 0, np.maximum(truth, 0)[:, None], -1)
    reads = from_grid([[0] * 4, [1] * 4, *rows], categories=K)
    found = agreement(reads)
    kappas = [pair.kappa for pair in reader_pairs(reads).values()]
    for each in (found.raw, found.fleiss_kappa, found.krippendorff_alpha, found.gwet_ac1, *kappas):
        assert each.low < each.value == each.high == 1


@quick
@given(studies(), st.permutations([3, 8, 20, 21]), st.permutations(range(K)))
def test_names_do_not_change_the_dawid_skene_fit(study, readers, classes):
    grid, rename = study[0], np.array([*classes, -1])
    before = dawid_skene(from_grid(grid, categories=K))
    after = dawid_skene(from_grid(rename[grid], categories=K, readers=readers))
    assert after.log_likelihood == pytest.approx(before.log_likelihood, abs=1e-4)
