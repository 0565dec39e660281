import numpy as np
import pytest

from benchmarks.coverage import POPULATIONS, simulate
from polypdesk.core.statistics import reads as reads_module
from polypdesk.core.statistics.agreement import agreement, coincidences, difference, ordinal_alpha
from polypdesk.core.statistics.pairs import reader_pairs, repeats
from polypdesk.core.statistics.reads import Reads
from tests.statistics import tables
from tests.statistics.tables import table


def test_fleiss_1971():
    found = agreement(tables.FLEISS)
    assert found.fleiss_kappa.value == pytest.approx(0.4302445, abs=5e-8)
    assert found.krippendorff_alpha.value == pytest.approx(0.4334098, abs=5e-8)
    by_category = [each.value for each in found.by_category]
    assert by_category == pytest.approx([0.245, 0.245, 0.520, 0.471, 0.566], abs=5e-4)


def test_krippendorff_2011():
    assert agreement(tables.KRIPPENDORFF).krippendorff_alpha.value == pytest.approx(
        0.743421, abs=5e-7
    )
    assert ordinal_alpha(tables.KRIPPENDORFF) == pytest.approx(0.815388, abs=5e-7)
    pairs = coincidences(tables.KRIPPENDORFF)
    assert pairs[0] == pytest.approx([7, 4 / 3, 1 / 3, 1 / 3, 0])
    assert pairs.sum(axis=0) == pytest.approx([9, 13, 10, 5, 3])


def test_gwet_with_missing_reads():
    found = agreement(tables.GWET_FOUR)
    assert found.raw.value == pytest.approx(0.8181818, abs=5e-8)
    assert (found.gwet_ac1.value, found.ac1_se) == pytest.approx((0.77544, 0.14295), abs=5e-6)
    assert (found.fleiss_kappa.value, found.fleiss_se) == pytest.approx(
        (0.76117, 0.15302), abs=5e-6
    )
    assert (found.raw.n, found.counts.cases) == (11, 12)


def test_gwet_six_raters():
    found = agreement(tables.GWET_SIX)
    assert (found.gwet_ac1.value, found.ac1_se) == pytest.approx((0.4448007, 0.0841876), abs=5e-8)
    assert (found.fleiss_kappa.value, found.fleiss_se) == pytest.approx(
        (0.4139265, 0.0811929), abs=5e-8
    )
    assert found.krippendorff_alpha.value == pytest.approx(0.4204384, abs=5e-8)


def test_gwet_abstractors():
    pair = reader_pairs(tables.GWET_ABSTRACTORS)[0, 1]
    assert pair.kappa.value == pytest.approx(0.7964094, abs=5e-8)
    assert pair.table.tolist() == [[13, 0, 0], [0, 20, 7], [0, 4, 56]]
    assert agreement(tables.GWET_ABSTRACTORS).gwet_ac1.value == pytest.approx(0.8493305, abs=5e-8)


def test_one_answer_throughout_has_no_kappa():
    found = agreement(table("111*6 2..", categories=4))
    assert found.raw.value == found.gwet_ac1.value == 1
    for estimate in (found.fleiss_kappa, found.krippendorff_alpha, found.by_category[0]):
        assert estimate.value is None
        assert "do not vary" in estimate.reason
    assert "Nobody gave" in found.by_category[1].reason


@pytest.mark.parametrize(
    "reads", [Reads.of([], [], [], categories=2), table("1. .2", categories=2)]
)
def test_no_overlap_says_so(reads):
    found = agreement(reads)
    for estimate in (found.raw, *found.by_category, difference(reads, reads).gwet_ac1):
        assert estimate.value is None
        assert "read twice" in estimate.reason
    assert ordinal_alpha(reads) is None


def test_one_patient_gives_a_value_without_an_interval():
    kappa = agreement(table("11 22 12 22", categories=2, group=[3] * 4)).fleiss_kappa
    assert (kappa.value, kappa.low, kappa.high) == (pytest.approx(7 / 15), None, None)
    assert "two patients" in kappa.reason


def test_perfect_agreement_is_surer_on_more_cases():
    few, many = (agreement(table(f"11*{n} 22*{n}", categories=2)).fleiss_kappa for n in (3, 50))
    assert few.low < 0.5 < 0.9 < many.low < 1


def test_a_rare_answer_never_shared_leaves_room_for_agreement():
    kappa = agreement(table("11*97 12*2 21", categories=2)).by_category[1]
    assert kappa.value < 0 < 0.3 < kappa.high


def test_copies_of_a_patients_case_add_no_certainty():
    once = agreement(table("11*12 22*12 12*6", categories=2)).fleiss_kappa
    copies = table("11*60 22*60 12*30", categories=2, group=np.arange(150) // 5)
    copied = agreement(copies).fleiss_kappa
    assert (copied.value, copied.low, copied.high) == pytest.approx(
        (once.value, once.low, once.high)
    )


def test_a_repeat_is_never_taken_for_another_reader():
    for statistic in (agreement, coincidences, reader_pairs):
        with pytest.raises(ValueError, match="more than one read"):
            statistic(tables.ANAESTHETISTS)


def test_a_pair_rests_on_the_cases_both_read():
    pairs = reader_pairs(table("11. 22. 12. 1.. ..2", categories=2, group=[0, 0, 1, 2, 3]))
    assert (pairs[0, 1].cases, pairs[0, 1].groups) == (3, 2)
    assert (pairs[0, 1].raw.value, pairs[0, 1].kappa.value) == pytest.approx((2 / 3, 0.4))
    assert (pairs[0, 2].cases, pairs[0, 2].kappa.value) == (0, None)


def test_a_reader_is_compared_with_their_own_first_read():
    first = table("12 21 11 22", categories=2, readers=[5, 9])
    again = table("1 2 2 .", categories=2, readers=[5])
    found = repeats(first, again)
    assert list(found) == [5]
    assert found[5].table.tolist() == [[1, 1], [0, 1]]


def test_pairing_narrows_a_difference_between_sets_that_move_together():
    together = table("1111*20 2222*20 1212*15 1112*3", categories=2)
    apart = table("1111*5 1112*18 1211*15 2222*20", categories=2)
    found = [
        difference(r.where(r.reader < 2), r.where(r.reader >= 2)).raw for r in (together, apart)
    ]
    assert [each.value for each in found] == pytest.approx([3 / 58, 3 / 58])
    assert found[0].high - found[0].low < (found[1].high - found[1].low) / 2


def test_a_difference_needs_one_study():
    with pytest.raises(ValueError, match="share their cases"):
        difference(tables.FLEISS, tables.GWET_SIX)


def test_pooling_groups_keeps_the_value_and_nearly_the_interval(monkeypatch):
    def kappa():
        reads, _ = simulate(POPULATIONS["moderate agreement"], 8000, np.random.default_rng(0))
        return agreement(reads).fleiss_kappa

    pooled = kappa()
    monkeypatch.setattr(reads_module, "MAX_BLOCKS", 8000)
    exact = kappa()
    assert pooled.value == pytest.approx(exact.value)
    assert pooled.high - pooled.low == pytest.approx(exact.high - exact.low, rel=0.05)
