"""`polypdesk agreement`: the numbers of the Agreement page."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from polypdesk.app.commands.terminal import AsJson, StudyName, find_study, one_line, opened
from polypdesk.db.terms import Level, Light

if TYPE_CHECKING:
    from polypdesk.core.agreement.analysis import Analysis

commands = typer.Typer()


@commands.command()
def agreement(
    study: StudyName,
    scheme: Annotated[
        str, Option(help="What to compare: diagnosis, or a scheme such as nice or nice_colour.")
    ] = "diagnosis",
    level: Annotated[Level | None, Option(help="Only readers of this level.")] = None,
    light: Annotated[Light | None, Option(help="Only cases with a frame in this light.")] = None,
    confidence: Annotated[str | None, Option(help="Only reads this sure: high or low.")] = None,
    since: Annotated[str | None, Option(help="The first day, as 2026-01-31.")] = None,
    until: Annotated[str | None, Option(help="The last day.")] = None,
    date_of: Annotated[str, Option(help="Whose day it is: procedure or read.")] = "procedure",
    polyps_only: Annotated[bool, Option("--polyps-only", help="Leave out normal cases.")] = False,
    count_cannot_assess: Annotated[
        bool, Option("--count-cannot-assess", help="Count it as an answer, not a missing read.")
    ] = False,
    serrated_neoplastic: Annotated[bool, Option(help="Count serrated as neoplastic.")] = True,
    identified: Annotated[bool, Option("--identified", help="Name the readers.")] = False,
    out: Annotated[
        Path | None, Option(help="Write the report, and each table as CSV, into this folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a study's agreement and accuracy, with 95% intervals."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.agreement import downloads, overview, report
    from polypdesk.core.agreement.cache import analyse
    from polypdesk.core.agreement.selection import Selection
    from polypdesk.pages.widgets.theme import COLOURS

    selection = Selection.of(
        {"subject": scheme, "level": level, "light": light, "confidence": confidence}
        | {"since": since, "until": until, "date_of": date_of, "polyps_only": polyps_only}
        | {"count_cannot_assess": count_cannot_assess, "serrated_neoplastic": serrated_neoplastic}
        | {"identified": identified}
    )
    home = opened()
    found = find_study(home, study)
    with home.db.read() as session:
        analysis = analyse(session, OPERATOR, found, selection)
    if out:
        downloads.save(home, OPERATOR, found, analysis, out, COLOURS)
    if as_json:
        print(json.dumps(report.summary(analysis), allow_nan=False))
    elif out:
        print(one_line(f"Wrote {out / report.REPORT}, and each table beside it."))
    else:
        _print(analysis)
    if caution := overview.optimism(analysis):
        print(caution, file=sys.stderr)


def _print(analysis: "Analysis") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from polypdesk.core.agreement import overview, report
    from polypdesk.core.agreement.exhibits import Figure, Heatmap, Value, written

    def text(cell: Value) -> str:
        if isinstance(cell, Figure):
            return f"{cell.value}\n{cell.interval}".strip()
        return one_line(written(cell))

    width = None if sys.stdout.isatty() else 160
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    limits = "".join(f"; only {each}" for each in analysis.selection.describe())
    console.print(
        one_line(f"{analysis.records.name}: {analysis.subject.name}{limits}"), style="bold"
    )
    for each in overview.headlines(analysis):
        console.print(f"{each.name}: {each.figure}. {each.meaning}")
    console.print("\n" + " ".join(overview.counting(analysis)))
    for name in list(report.SECTIONS)[:-1]:
        for exhibit in report.section(analysis, name):
            table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 1, 0, 0))
            title, columns = exhibit.title, list(exhibit.columns)
            if isinstance(exhibit, Heatmap):
                title += f": {exhibit.whose}" * bool(exhibit.whose)
                rows = [[one_line(row), *[""] * len(columns)] for row in exhibit.rows]
                for (y, x), cell in exhibit.cells.items():
                    rows[y][x + 1] = f"{cell.text}\n{cell.detail}".strip()
                columns.insert(0, "")
            else:
                rows = [[text(cell) for cell in row] for row in exhibit.rows]
            console.print("\n" + one_line(title), style="bold")
            console.print(exhibit.note)
            for column in columns:
                table.add_column(one_line(column), overflow="fold")
            for row in rows:
                table.add_row(*row)
            if rows:
                console.print(table)
