"""A test that uses `home` runs on both databases, each built by the real migrations."""

import gc
import os
import shutil

import pytest
from argon2 import PasswordHasher
from hypothesis import HealthCheck
from hypothesis import settings as property_settings
from sqlalchemy import Engine, event

from polypdesk.core.accounts import passwords
from polypdesk.core.home import open_home
from polypdesk.core.settings import PREFIX, Settings
from tests.harness import browser as browsers
from tests.harness import forks, postgres
from tests.harness import server as servers
from tests.harness.clinic import Clinic
from tests.harness.server import Server

property_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
property_settings.load_profile("seeded")


class Compiled(dict):
    """SQL compiled once for all the engines of a kind. Each test has an engine of its own."""

    def get(self, key):
        return super().get((key[0].name, *key[1:]))

    def __setitem__(self, key, statement):
        super().__setitem__((key[0].name, *key[1:]), statement)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Count a skipped test as failed.")


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: the database makes no difference to the test")
    config.addinivalue_line("markers", "no_jobs: the server needs no worker")
    for name in [name for name in os.environ if name.startswith(PREFIX)]:
        del os.environ[name]
    servers.launch = forks.Fork
    # A hash states its own cost, so the server checks these as quickly.
    passwords._hasher = PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    shared = {"compiled_cache": Compiled()}
    event.listen(Engine, "engine_connect", lambda opened: opened.execution_options(**shared))


def pytest_collection_finish():
    gc.freeze()  # or each full collection would search all of torch


def pytest_generate_tests(metafunc):
    if "backend" in metafunc.fixturenames:
        one = metafunc.definition.get_closest_marker("sqlite_only")
        metafunc.parametrize("backend", ["sqlite"] if one else ["sqlite", "postgresql"])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome = "failed"
    return report


def _migrated(settings):
    open_home(settings).db.engine.dispose()
    return settings


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.programs():
        pytest.skip(postgres.MISSING)
    with postgres.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_template(postgres_server, tmp_path_factory):
    url = postgres_server.new_database()
    _migrated(Settings(home=tmp_path_factory.mktemp("template"), database_url=url))
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return _migrated(Settings(home=tmp_path_factory.mktemp("template"))).home


@pytest.fixture
def settings(backend, request, tmp_path):
    template, folder = request.getfixturevalue(f"{backend}_template"), tmp_path / "home"
    if backend == "sqlite":
        yield Settings(home=shutil.copytree(template, folder))
        return
    server = request.getfixturevalue("postgres_server")
    url = server.new_database(template)
    yield Settings(home=folder, database_url=url)
    server.drop(url)


@pytest.fixture
def home(settings):
    home = open_home(settings)
    yield home
    home.db.engine.dispose()


@pytest.fixture
def clinic(home):
    return Clinic(home)


@pytest.fixture
def server(home, request):
    """The real server and its worker, on the same data as `home`."""
    options = ["--no-worker"] if request.node.get_closest_marker("no_jobs") else []
    with Server(home.settings, *options) as server:
        yield server


@pytest.fixture(scope="session")
def _chromium():
    if not browsers.executable():
        pytest.skip(browsers.MISSING)
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture
def browser(_chromium):
    yield _chromium
    for context in _chromium.contexts:
        context.close()
