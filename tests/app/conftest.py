"""One server for the tests that only ask it things."""

import pytest

from polypdesk.core.home import open_home
from polypdesk.core.settings import Settings
from polypdesk.db.terms import Role
from tests.harness.clinic import Clinic
from tests.harness.server import Server


@pytest.fixture(scope="module")
def staffed(tmp_path_factory):
    clinic = Clinic(open_home(Settings(home=tmp_path_factory.mktemp("staffed") / "home")))
    study = clinic.study()
    clinic.cases(study, 2)
    for role in Role:
        clinic.user(role.value, study, role=role)
    yield clinic
    clinic.home.db.engine.dispose()


@pytest.fixture(scope="module")
def running(staffed):
    with Server(staffed.home.settings) as server:
        yield server
