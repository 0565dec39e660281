from benchmarks.coverage import POPULATIONS, coverage


def test_intervals_by_patient_cover_where_naive_ones_do_not():
    found = coverage(POPULATIONS["moderate agreement"], 40, studies=400)
    for name, each in found.items():
        assert 0.91 < each.by_patient < 0.99, name
    assert found["Fleiss' kappa"].naive < 0.88
    assert found["accuracy of a level"].naive < 0.88
