import pytest

from tests.review.panel import Panel


@pytest.fixture
def panel(clinic):
    return Panel(clinic)
