import threading

from sqlalchemy import select, text

from polypdesk.core.home import open_home
from polypdesk.core.settings import Settings
from polypdesk.db import engine
from polypdesk.db.batching import Batcher
from polypdesk.db.tables import Worker, now
from tests.harness.server import until


def test_writes_that_wait_share_a_transaction_and_a_bad_one_fails_alone(clinic):
    go, batches = threading.Event(), []

    def write(session, names):
        batches.append(len(names))
        go.wait()
        session.add_all(Worker(name=name, seen_at=now()) for name in names)
        session.flush()
        return [str(int(name) * 2) for name in names]

    batcher = Batcher(clinic.home.db, write)
    first = batcher.submit("1")
    until(lambda: batches)
    second, bad, third = map(batcher.submit, ("2", "bad", "3"))
    assert not second.cancel()
    go.set()
    assert [each.result() for each in (first, second, third)] == ["2", "4", "6"]
    assert isinstance(bad.exception(), ValueError)
    assert batches[:2] == [1, 3]
    assert sorted(clinic.all(select(Worker.name))) == ["1", "2", "3"]


def test_a_connection_that_postgresql_dropped_is_replaced(postgres_server, tmp_path, monkeypatch):
    monkeypatch.setattr(engine, "IDLE_SECONDS", 0)
    settings = Settings(home=tmp_path, database_url=postgres_server.new_database())
    home, other = open_home(settings), open_home(settings)
    with home.db.glance() as connection:
        backend = connection.scalar(text("SELECT pg_backend_pid()"))
    with other.db.glance() as connection:
        assert connection.scalar(text("SELECT pg_terminate_backend(:pid, 9000)"), {"pid": backend})
    with home.db.read() as session:
        assert session.scalar(text("SELECT pg_backend_pid()")) != backend
