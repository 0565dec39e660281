import pytest


@pytest.fixture
def study(clinic):
    return clinic.study(experts=1, novices=0, quorum=1)


@pytest.fixture
def reader(clinic, study):
    return clinic.user("reader", study)
