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
from polypdesk.core.home import locate_home, open_home
from polypdesk.core.masking.scanning import count_unscanned
from polypdesk.core.settings import Settings
from polypdesk.db.migrate import revisions, upgrade
from polypdesk.db.tables import Assignment, Base, Image, Read, Scan
from tests.harness.clinic import Clinic
from tests.harness.server import polypdesk


@pytest.fixture
def empty(backend, request, tmp_path):
    """Settings whose database has no tables yet."""
    url = backend == "postgresql" and request.getfixturevalue("postgres_server").new_database()
    return Settings(home=tmp_path / "home", database_url=url or None)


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


def test_commands_that_start_together_migrate_once(empty):
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda n: polypdesk(empty, "study", "add", f"s{n}"), range(3)))
    assert [run.stderr for run in runs] == [""] * 3


def test_a_new_file_is_waited_for_while_another_process_sets_it_up(tmp_path):
    other = sqlite3.connect(tmp_path / "polypdesk.sqlite", check_same_thread=False)
    other.execute("BEGIN IMMEDIATE")
    threading.Timer(0.3, other.close).start()
    with open_home(Settings(home=tmp_path)).db.read() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"


def test_an_upgrade_keeps_every_read_and_has_pictures_searched_again(empty):
    clinic = Clinic(home := locate_home(empty))
    with home.db.rebuild() as connection:
        upgrade(connection, "0001")
    clinic.cases(study := clinic.study(), 3)
    reader = clinic.user("reader", study)
    for assignment in clinic.lease(reader, study).assignments[:2]:
        clinic.answer(reader, assignment)
    with home.db.write() as session:
        session.add_all(Scan(image_id=each, lines=[]) for each in session.scalars(select(Image.id)))

    def state():
        with home.db.read() as session:
            tables = Assignment.__table__, Read.__table__
            rows = [session.execute(select(each).order_by(each.c.id)).all() for each in tables]
            return rows, count_unscanned(session, OPERATOR, study)

    rows, unscanned = state()
    assert (list(map(len, rows)), unscanned) == ([3, 2], 0)
    open_home(empty).db.engine.dispose()
    assert state() == (rows, 3)
    home.db.engine.dispose()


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
