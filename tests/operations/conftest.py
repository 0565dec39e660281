import pytest

from polypdesk.core.settings import Settings


@pytest.fixture
def new_settings(request, tmp_path):
    """Makes the settings of a home that does not exist yet, on the named database."""

    def make(backend, name="restored"):
        url = backend == "postgresql" and request.getfixturevalue("postgres_server").new_database()
        return Settings(home=tmp_path / name, database_url=url or None)

    return make
