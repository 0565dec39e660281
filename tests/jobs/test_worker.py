"""Jobs under a real worker, which is killed, cancelled and made to share the database."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from sqlalchemy import func, select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.intake import orders, uploads
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.db.tables import Case, Job, Read
from polypdesk.db.terms import JobState, Role
from tests.harness.clinic import jpeg
from tests.harness.server import POLYPDESK, environment, until
from tests.media.footage import files_in, video

PATIENCE = 120


def order(clinic, study, contents):
    home = clinic.home
    upload = uploads.begin(home, OPERATOR)
    for name, data in contents.items():
        with uploads.receiving(home, OPERATOR, upload, name, len(data)) as file:
            file.write(data)
    return clinic.do(orders.place, OPERATOR, study, home, Kind.FRAMES, orders.Order(upload=upload))


def descendant(process, module):
    def find():
        for child in psutil.Process(process.pid).children(recursive=True):
            try:
                if f"polypdesk.core.jobs.{module}" in child.cmdline():
                    return child
            except psutil.NoSuchProcess:
                continue
        return None

    return until(find, PATIENCE)


def caught_decoding(clinic, parent, job):
    """The job's process, once it has pictures on disk and before it has made any case."""
    process = descendant(parent, "run")
    until(lambda: files_in(clinic.home, f"scratch/{job.code}"), PATIENCE)
    return process


def hold_up(clinic, process):
    """Suspend it, but never inside a write, where it would keep SQLite's lock."""
    with clinic.home.db.write() as session:
        session.connection()
        process.suspend()
        until(lambda: process.status() == psutil.STATUS_STOPPED)


def ended(clinic, job):
    until(lambda: clinic.now(job).state not in ledger.OPEN, PATIENCE)
    return clinic.now(job)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def untouched(clinic):
    until(lambda: not files_in(clinic.home, "scratch", "images", "clips"), PATIENCE)
    return not clinic.all(select(Case))


@pytest.fixture
def worker(home):
    with subprocess.Popen([POLYPDESK, "worker"], env=environment(home.settings)) as process:
        yield process
        process.kill()


def slow_files():
    return {"clip.mp4": video(80), **{f"{number}.jpg": jpeg(number) for number in range(5)}}


def test_an_import_survives_a_cancel_a_crash_and_a_killed_worker(clinic, server):
    job = order(clinic, clinic.study(), slow_files())
    process = caught_decoding(clinic, server.process, job)
    clinic.do(ledger.cancel, OPERATOR, job)
    until(lambda: gone(process))
    assert ended(clinic, job).state == JobState.CANCELLED
    assert untouched(clinic)

    clinic.do(ledger.retry, OPERATOR, job)
    caught_decoding(clinic, server.process, job).kill()
    assert "process was stopped" in ended(clinic, job).outcome["cause"]
    assert untouched(clinic)

    clinic.do(ledger.retry, OPERATOR, job)
    process = caught_decoding(clinic, server.process, job)
    descendant(server.process, "worker").kill()
    until(lambda: gone(process))
    assert not clinic.all(select(Case))
    job = ended(clinic, job)
    assert (job.state, ledger.report_of(job).added) == (JobState.DONE, 6)
    assert sum("Started over" in line for line in job.log) == 1
    assert len(clinic.all(select(Case))) == 6
    until(lambda: not files_in(clinic.home, "uploads", "scratch", "arrivals"))
    [playback] = clinic.all(select(Job).filter_by(kind=Kind.PLAYBACK))
    assert ledger.report_of(ended(clinic, playback)).added == 1


@pytest.mark.sqlite_only
def test_a_stopped_server_leaves_no_process_behind_to_write_in_its_folder(clinic, server):
    order(clinic, clinic.study(), slow_files())
    children = [descendant(server.process, "worker"), descendant(server.process, "run")]
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    for child in children:
        with suppress(psutil.NoSuchProcess):
            assert not child.cmdline()


def test_an_import_does_not_wait_behind_another_queue_and_a_refusal_is_shown(clinic, worker):
    study = clinic.study()
    clinic.files(study, {"clip.mp4": video(4)})
    held_up = descendant(worker, "run")
    hold_up(clinic, held_up)
    try:
        job = ended(clinic, order(clinic, study, {"Thumbs.db": b"x"}))
        assert (job.state, job.outcome["cause"][:21]) == (JobState.FAILED, "There are no pictures")
        assert clinic.all(select(Job.state).filter_by(kind=Kind.PLAYBACK))[0] in ledger.OPEN
    finally:
        held_up.kill()


@pytest.mark.sqlite_only
def test_four_people_read_while_an_import_runs(clinic, worker):
    study = clinic.study(experts=4, novices=0, repeat_share=0)
    readers = [clinic.user(f"reader {number}", study) for number in range(4)]
    clinic.cases(study, 20)
    job = order(clinic, study, {f"new {n}.jpg": jpeg(n) for n in range(20, 50)})
    caught_decoding(clinic, worker, job)

    def keep_reading(reader):
        while clinic.now(job).state in ledger.OPEN:
            clinic.read(reader, study)
        clinic.read(reader, study)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(keep_reading, readers))
    assert clinic.now(job).state == JobState.DONE
    assert clinic.all(select(func.count(Read.id))) == [4 * 50]


def test_only_an_admin_cancels_an_open_job_and_retries_an_ended_one(clinic):
    job = order(clinic, clinic.study(), {"Doe.jpg": jpeg(0)})
    assert "Doe" not in str(job.arguments)
    with pytest.raises(Forbidden):
        clinic.do(ledger.cancel, clinic.user("rex", role=Role.REVIEWER), job)
    with pytest.raises(Refused, match="failed or was cancelled"):
        clinic.do(ledger.retry, OPERATOR, job)
    clinic.do(ledger.cancel, OPERATOR, job)
    with pytest.raises(Refused, match="already ended"):
        clinic.do(ledger.cancel, OPERATOR, job)
    clinic.do(ledger.retry, OPERATOR, job)
    assert clinic.do(ledger.claim, job.id, 1) is None
    assert clinic.do(ledger.claim, job.id, 2).state == JobState.QUEUED
