import numpy as np
import pytest
from scipy import stats

from polypdesk.core.statistics.accuracy import NO_REFERENCE, accuracy
from polypdesk.core.statistics.reads import Counts
from polypdesk.core.statistics.thresholds import pivi, soda_leave_in_place, soda_resect_and_discard
from tests.statistics.tables import table


def diagnostic(*, found, missed, cleared, overcalled):
    reads = table(f"2*{found} 1*{missed} 1*{cleared} 2*{overcalled}", categories=2)
    return accuracy(reads, [1] * (found + missed) + [0] * (cleared + overcalled)).by_category[1]


def test_each_measure_has_its_own_denominator():
    found = diagnostic(found=8, missed=2, cleared=15, overcalled=5)
    measures = found.sensitivity, found.specificity, found.ppv, found.npv
    assert [each.value for each in measures] == [8 / 10, 15 / 20, 8 / 13, 15 / 17]
    assert [each.n for each in measures] == [10, 20, 13, 17]


def test_confusion_within_the_positive_set_is_no_miss():
    found = accuracy(table("3 2 1 1 3", categories=3), [1, 2, 2, 0, NO_REFERENCE], positive={1, 2})
    assert found.confusion.tolist() == [[1, 0, 0], [0, 0, 1], [1, 1, 0]]
    assert (found.overall.value, found.positive.sensitivity.value) == (1 / 4, 2 / 3)
    assert found.counts == Counts(cases=4, reads=4, readers=1, groups=4)


@pytest.mark.parametrize(
    ("right", "wrong", "tolerance"), [(5, 0, 1e-9), (0, 5, 1e-9), (400, 100, 3e-4)]
)
def test_independent_cases_get_wilsons_interval(right, wrong, tolerance):
    found = diagnostic(found=right, missed=wrong, cleared=1, overcalled=1).sensitivity
    wilson = stats.binomtest(right, right + wrong).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(wilson), abs=tolerance)


def test_the_interval_follows_from_leaving_out_each_patient():
    right = np.array([1, 1, 1, 0, 0, 1, 1, 0, 1, 1, 1, 1, 0, 0])
    group = np.array([0, 0, 0, 1, 1, 2, 3, 3, 4, 4, 4, 4, 5, 5])
    found = accuracy(table("2*14", categories=2, group=group), right).overall
    variance = 5 / 6 * sum((right[group != g].mean() - right.mean()) ** 2 for g in range(6))
    size = right.var() / variance
    for limit in (found.low, found.high):
        score = abs(right.mean() - limit) / np.sqrt(limit * (1 - limit) / size)
        assert score == pytest.approx(stats.t.ppf(0.975, 5))


def test_an_empty_denominator_says_why():
    found = accuracy(table("1 1", categories=2), [0, 0]).by_category[1]
    assert (found.sensitivity.value, found.ppv.value, found.specificity.value) == (None, None, 1)
    assert "never given" in found.ppv.reason


@pytest.mark.parametrize("reference", [[0], [0, 2], [0, -2]])
def test_a_malformed_reference_is_refused(reference):
    with pytest.raises(ValueError, match="for each case"):
        accuracy(table("1 2", categories=2), reference)


def test_pivi_is_met_at_exactly_ninety_percent_but_not_by_the_lower_bound():
    verdict = pivi(diagnostic(found=9, missed=3, cleared=27, overcalled=9))
    assert (verdict.met, verdict.met_by_lower_bound) == (True, False)
    assert pivi(diagnostic(found=9, missed=4, cleared=27, overcalled=0)).met is False
    assert pivi(diagnostic(found=9, missed=5, cleared=200, overcalled=9)).met_by_lower_bound


def test_soda_asks_more_sensitivity_to_leave_a_polyp_in_place():
    found = diagnostic(found=85, missed=15, cleared=80, overcalled=20)
    assert (soda_resect_and_discard(found).met, soda_leave_in_place(found).met) == (True, False)
    unspecific = diagnostic(found=99, missed=1, cleared=79, overcalled=21)
    assert soda_resect_and_discard(unspecific).met is soda_leave_in_place(unspecific).met is False


def test_there_is_no_verdict_without_the_figures():
    verdict = soda_leave_in_place(diagnostic(found=9, missed=0, cleared=0, overcalled=0))
    assert (verdict.met, verdict.met_by_lower_bound) == (None, None)
    assert "another kind" in verdict.reason
