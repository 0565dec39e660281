"""The memory that a 5 GB video takes, uploaded in the browser and imported."""

from collections.abc import Iterator

import psutil
from sqlalchemy import select

from benchmarks import meter
from benchmarks.figures import Figure, Options
from benchmarks.filling import empty_clinic
from benchmarks.footage import write_procedure
from polypdesk.db.tables import Clip
from polypdesk.db.terms import Role
from tests.harness.browser import chromium, visit
from tests.harness.server import Server

BYTES, SECONDS = 5 * 10**9, 120


def with_children(process: psutil.Process) -> float:
    """The server, the worker and the job, with the libraries that they share counted once."""
    family = [process, *process.children(recursive=True)]
    return sum(each.memory_full_info().pss for each in family) / 1e6


def measure(options: Options) -> Iterator[Figure]:
    with empty_clinic("sqlite") as clinic, chromium() as browser:
        path = clinic.home.path.with_name("large.mp4")
        write_procedure(path, options.scaled(SECONDS), options.scaled(BYTES))
        clinic.study(), clinic.user("admin", role=Role.ADMIN)
        with Server(clinic.home.settings) as server:
            page = visit(browser, server, "admin", "/import")
            page.set_default_timeout(0)
            with meter.watching(server.process.pid, with_children) as cost:
                page.locator("input[type=file]").first.set_input_files(path)
                page.get_by_role("button", name="Import", exact=True).click()
                page.get_by_text("1 file added").or_(page.get_by_text("Try again")).wait_for()
        assert clinic.all(select(Clip.seconds)) == [options.scaled(SECONDS)]
        job = f"Memory to upload and import a video of {path.stat().st_size / 1e9:.1f} GB"
        yield Figure(job, cost.megabytes, "MB", 500)
