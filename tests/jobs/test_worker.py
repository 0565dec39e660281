"""Jobs under a real worker, which is killed, cancelled and made to share the database."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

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


def uploaded(home, contents):
    upload = uploads.begin(home, OPERATOR)
    for name, data in contents.items():
        with uploads.receiving(home, OPERATOR, upload, name, len(data)) as file:
            file.write(data)
    return orders.Order(upload=upload)


def order(clinic, study, contents, kind=Kind.FRAMES):
    home = clinic.home
    return clinic.do(orders.place, OPERATOR, study, home, kind, uploaded(home, contents))


@contextmanager
def stalled_import(clinic, study):
    """Of five stills and a clip. Until the block ends, the clip is a pipe that nobody writes to."""
    home, stills = clinic.home, {f"{number}.jpg": jpeg(number) for number in range(5)}
    wanted = uploaded(home, stills | {"clip.mp4": video(4)})
    _, clip = uploads.listing(home, OPERATOR, wanted.upload)[-1]
    kept = clip.rename(clip.with_suffix(".kept"))
    os.mkfifo(clip)
    yield clinic.do(orders.place, OPERATOR, study, home, Kind.FRAMES, wanted)
    kept.replace(clip)


def descendant(process, module):
    def find():
        for child in psutil.Process(process.pid).children(recursive=True):
            try:
                if f"polypdesk.core.jobs.{module}" in child.cmdline():
                    return child
            except psutil.NoSuchProcess:
                continue
        return None

    return until(find)


def caught_decoding(clinic, parent):
    """A stalled import's process, once it has pictures on disk."""
    until(lambda: [path for path in files_in(clinic.home, "scratch") if path.suffix != ".lock"])
    return descendant(parent, "run")


def ended(clinic, job):
    until(lambda: clinic.now(job).state not in ledger.OPEN)
    return clinic.now(job)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def untouched(clinic):
    until(lambda: not files_in(clinic.home, "scratch", "images", "clips"))
    return not clinic.all(select(Case))


@pytest.fixture
def worker(home):
    with subprocess.Popen([POLYPDESK, "worker"], env=environment(home.settings)) as process:
        yield process
        process.kill()


def test_an_import_survives_a_cancel_a_crash_and_a_killed_worker(clinic, server):
    with stalled_import(clinic, clinic.study()) as job:
        process = caught_decoding(clinic, server.process)
        clinic.do(ledger.cancel, OPERATOR, job)
        until(lambda: gone(process))
        assert ended(clinic, job).state == JobState.CANCELLED
        assert untouched(clinic)

        clinic.do(ledger.retry, OPERATOR, job)
        caught_decoding(clinic, server.process).kill()
        assert "process was stopped" in ended(clinic, job).outcome["cause"]
        assert untouched(clinic)

        clinic.do(ledger.retry, OPERATOR, job)
        process = caught_decoding(clinic, server.process)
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
    with stalled_import(clinic, clinic.study()):
        children = [descendant(server.process, "worker"), descendant(server.process, "run")]
        server.process.terminate()
        assert server.process.wait(120) == 0
        for child in children:
            with suppress(psutil.NoSuchProcess):
                assert not child.cmdline()


def test_an_import_does_not_wait_behind_another_queue_and_a_refusal_is_shown(clinic, worker):
    with stalled_import(clinic, study := clinic.study()) as slow:
        caught_decoding(clinic, worker)
        job = ended(clinic, order(clinic, study, {}, Kind.READS))
        assert (job.state, job.outcome["cause"][:15]) == (JobState.FAILED, "No file arrived")
        assert clinic.now(slow).state == JobState.RUNNING


@pytest.mark.sqlite_only
def test_four_people_read_while_an_import_runs(clinic, worker):
    study = clinic.study(experts=4, novices=0, repeat_share=0)
    readers = [clinic.user(f"reader {number}", study) for number in range(4)]
    clinic.cases(study, 20)
    job = order(clinic, study, {f"new {n}.jpg": jpeg(n) for n in range(20, 50)})
    until(lambda: clinic.now(job).started_at)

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
