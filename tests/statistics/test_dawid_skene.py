import numpy as np
import pytest

from polypdesk.core.statistics.dawid_skene import dawid_skene
from tests.statistics.tables import ANAESTHETISTS, PATHOLOGISTS, from_grid, table

# The error rates of Dawid and Skene 1979 in hundredths, as a third party computed them.
ERROR_RATES = {
    1: [[89, 11, 0, 0], [7, 88, 5, 0], [0, 34, 66, 0], [0, 0, 56, 44]],
    2: [[83, 17, 0, 0], [5, 63, 31, 0], [0, 0, 100, 0], [0, 0, 0, 100]],
    3: [[100, 0, 0, 0], [11, 79, 11, 0], [0, 40, 20, 40], [0, 0, 67, 33]],
    4: [[94, 6, 0, 0], [5, 84, 10, 0], [0, 0, 80, 20], [0, 0, 33, 67]],
    5: [[100, 0, 0, 0], [16, 73, 11, 0], [0, 21, 79, 0], [0, 0, 33, 67]],
}


def test_dawid_and_skene_1979():
    fit = dawid_skene(ANAESTHETISTS)
    assert fit.converged
    assert fit.prevalence == pytest.approx([0.40, 0.42, 0.11, 0.07], abs=0.005)
    for reader, rates in ERROR_RATES.items():
        assert np.array(fit.errors[reader]) == pytest.approx(np.array(rates) / 100, abs=0.01)


def test_holmquist_1967():
    assert dawid_skene(PATHOLOGISTS).log_likelihood == pytest.approx(-317.2568, abs=5e-5)


def test_known_error_rates_are_recovered_despite_missing_reads():
    rng = np.random.default_rng(0)
    truth, slips = rng.random((20_000, 1)) < 0.3, [0.05, 0.1, 0.2, 0.3]
    answers = truth ^ (rng.random((20_000, 4)) < slips)
    fit = dawid_skene(from_grid(np.where(rng.random((20_000, 4)) < 0.2, -1, answers), categories=2))
    assert fit.prevalence[1] == pytest.approx(0.3, abs=0.02)
    assert [fit.errors[reader][0][1] for reader in range(4)] == pytest.approx(slips, abs=0.02)


def test_nothing_is_claimed_about_what_was_never_checked():
    fit = dawid_skene(table("111.*3 222.*3 ...1*4", categories=3))
    assert list(fit.errors) == [0, 1, 2]
    assert fit.errors[0] == ((1, 0, 0), (0, 1, 0), None)


@pytest.mark.parametrize(("text", "reason"), [("11 12 22", "three readers"), ("111*5", "not vary")])
def test_a_model_that_cannot_be_fitted_says_why(text, reason):
    fit = dawid_skene(table(text, categories=2))
    assert (fit.prevalence, fit.errors) == (None, {})
    assert reason in fit.reason


def test_stopping_early_is_reported():
    assert not dawid_skene(PATHOLOGISTS, max_steps=2).converged
