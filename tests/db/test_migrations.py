import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select, text

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.home import open_home
from polypdesk.core.masking.scanning import count_unscanned
from polypdesk.core.settings import Settings
from polypdesk.db.migrate import revisions, upgrade
from polypdesk.db.tables import Base, Image, Scan
from tests.harness.server import polypdesk


def test_the_migrations_build_exactly_the_tables(home):
    with home.db.read() as session:
        context = MigrationContext.configure(session.connection())
        assert compare_metadata(context, Base.metadata) == []


def test_file_names_give_the_revisions_that_alembic_knows():
    config = Config()
    config.set_main_option("script_location", "polypdesk.db:migrations")
    known = [each.revision for each in ScriptDirectory.from_config(config).walk_revisions()]
    assert known[::-1] == revisions()


def test_a_database_from_a_newer_version_is_refused(home):
    with home.db.write() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(Refused, match="newer Polypdesk"):
        open_home(home.settings)


def test_commands_that_start_together_migrate_once(backend, request, tmp_path):
    url = backend == "postgresql" and request.getfixturevalue("postgres_server").new_database()
    settings = Settings(home=tmp_path / "home", database_url=url or None)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda n: polypdesk(settings, "study", "add", f"s{n}"), range(3)))
    assert [run.stderr for run in runs] == [""] * 3


def test_a_new_file_is_waited_for_while_another_process_sets_it_up(tmp_path):
    other = sqlite3.connect(tmp_path / "polypdesk.sqlite", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    with open_home(Settings(home=tmp_path)).db.read() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"


def test_an_upgrade_has_pictures_searched_again_by_the_new_finder(clinic, home):
    clinic.cases(study := clinic.study(), 1)
    with home.db.write() as session:
        session.add(Scan(image_id=session.scalar(select(Image.id)), lines=[]))
        session.execute(text("UPDATE alembic_version SET version_num = '0001'"))
    assert clinic.do(count_unscanned, OPERATOR, study) == 0
    with home.db.rebuild() as connection:
        upgrade(connection, "0002")
    assert clinic.do(count_unscanned, OPERATOR, study) == 1


@pytest.mark.parametrize("url", ["mysql://a:secret@b/c", "not a url", "postgresql://a:secret@b:x"])
def test_a_wrong_database_url_is_explained_without_its_password(tmp_path, url):
    with pytest.raises(Refused, match="must look like postgresql://") as refusal:
        open_home(Settings(home=tmp_path, database_url=url))
    assert "secret" not in str(refusal.value)


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    (tmp_path / "polypdesk.sqlite").write_text("a letter" * 100)
    with pytest.raises(Refused, match="Cannot open the database: file is not a database"):
        open_home(Settings(home=tmp_path))
    assert (tmp_path / "polypdesk.sqlite").read_text() == "a letter" * 100
