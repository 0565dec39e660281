"""What commands share: their common options, the home they open, and how they print."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from polypdesk.core.errors import Refused

if TYPE_CHECKING:
    from polypdesk.core.home import Home
    from polypdesk.core.operations.check import Problem
    from polypdesk.core.report import Refusal, Report, Watch
    from polypdesk.db.tables import Study

StudyName = Annotated[str, typer.Option("--study", help="The study's name.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON on standard output.")]


def opened() -> "Home":
    from polypdesk.core.home import open_home
    from polypdesk.core.settings import load_settings

    return open_home(load_settings())


def find_study(home: "Home", name: str, *, create: bool = False) -> "Study":
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.studies import study_named

    with home.db.write() if create else home.db.read() as session:
        return study_named(session, OPERATOR, name, create=create)


def one_line(text: object) -> str:
    """Names come from files, and may hold line breaks or a terminal's control codes."""
    return "".join(char if char.isprintable() else " " for char in str(text))


@contextmanager
def progress_bar() -> Iterator["Watch"]:
    from polypdesk.core.report import Watch

    if not sys.stderr.isatty():
        yield Watch()
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)

        class Bar(Watch):
            def step(self, done: float, doing: str) -> None:
                bar.update(task, completed=done, description=doing)

        yield Bar()


def conclude(report: "Report", noun: str, *, as_json: bool) -> None:
    """Print an import's outcome, and fail with one line if anything was refused."""
    if as_json:
        refused = [{"file": each.file, "reason": each.reason} for each in report.refused]
        print(json.dumps(asdict(report) | {"refused": refused}))
    else:
        print(
            f"{noun}: {report.added:,} added, {report.duplicates:,} already there, "
            f"{len(report.refused):,} refused. New cases: {report.new_cases:,}."
        )
        for line in (*report.notes, *(f"{each.file}: {each.reason}" for each in report.refused)):
            print(one_line(line))
    fail_if_any(report.refused)


def fail_if_any(faults: "Sequence[Refusal | Problem]") -> None:
    """With the first, in one line."""
    if faults:
        first, more = faults[0], len(faults) - 1
        raise Refused(f"{first.file}: {first.reason}" + f" ({more:,} more.)" * bool(more))
