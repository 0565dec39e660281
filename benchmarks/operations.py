"""Backup and restore of a large study, and the audit trail at a million events."""

import argparse
import os
import subprocess
import time
from datetime import timedelta
from pathlib import Path

from sqlalchemy import text

from benchmarks.filling import DATABASES, add_cases, add_reads, empty_clinic
from polypdesk.core.operations import trail
from polypdesk.core.settings import Settings
from polypdesk.db.bulk import insert_rows
from polypdesk.db.tables import AuditEvent, User, now
from polypdesk.db.terms import Level, Role
from tests.harness.clinic import Clinic
from tests.harness.server import POLYPDESK, environment

CASES, EVENTS = 50_000, 1_000_000


def timed(settings: Settings, *arguments: str | Path) -> str:
    start = time.perf_counter()
    command = [POLYPDESK, *arguments]
    with subprocess.Popen(command, env=environment(settings), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - start:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)"


def moving(clinic: Clinic, other: str, cases: int) -> str:
    """Each frame is cut to a few bytes, so this times the rows and the number of files."""
    study = clinic.study()
    readers = [(clinic.user(f"reader {n}", study), Level.EXPERT) for n in range(3)]
    add_reads(clinic, study, add_cases(clinic, study, cases), readers)
    for path in clinic.home.path.glob("images/*/*"):
        os.truncate(path, 1000)
    file = clinic.home.path.with_name("backup.zip")
    backup = timed(clinic.home.settings, "backup", file)
    with empty_clinic(other) as empty:
        return f"backup {backup}, restore to {other} {timed(empty.home.settings, 'restore', file)}"


def audit(clinic: Clinic, count: int) -> str:
    study = clinic.study()
    cases = add_cases(clinic, study, count // 100)
    admin = clinic.user("admin", study, role=Role.ADMIN)
    people: list[User] = [admin, *(clinic.user(f"user {n}") for n in range(6))]
    start = now() - timedelta(minutes=count)
    shapes = [
        lambda _: ("user.signed_in", {}),
        lambda case: ("cases.shown", {"case_ids": [case]}),
        lambda case: ("case.decided", {"case_id": case}),
    ]
    rows = [
        (people[n % 7].id, start + timedelta(minutes=n), *shapes[n % 3](cases[n % len(cases)]))
        for n in range(count)
    ]
    clinic.do(insert_rows, AuditEvent, ("user_id", "created_at", "action", "subjects"), rows)
    if not clinic.home.db.sqlite:
        clinic.do(lambda session: session.execute(text("ANALYZE")))
    slowest = 0.0
    for kind in None, "Sign-ins", "Erasures":
        for person in None, admin.code:
            for last in None, (start + timedelta(minutes=count // 2)).date():
                began = time.perf_counter()
                clinic.do(trail.page, admin, trail.Filters(kind=kind, person=person, last=last))
                slowest = max(slowest, time.perf_counter() - began)
    began = time.perf_counter()
    lines = sum(piece.count(b"\n") for piece in trail.export(clinic.home, admin, trail.Filters()))
    assert lines > count
    seconds = time.perf_counter() - began
    return f"slowest of 12 filters {slowest:.2f} s (target 1 s), export {seconds:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--only", choices=DATABASES)
    given = parser.parse_args()
    cases, events = int(CASES * given.scale), int(EVENTS * given.scale)
    for database, other in DATABASES, DATABASES[::-1]:
        if given.only in (None, database):
            with empty_clinic(database) as clinic:
                said = moving(clinic, other, cases)
            print(f"{cases:,} cases x 3 reads, 1 kB frames, {database}: {said}", flush=True)
            with empty_clinic(database) as clinic:
                print(f"{events:,} events, {database}: {audit(clinic, events)}", flush=True)


if __name__ == "__main__":
    main()
