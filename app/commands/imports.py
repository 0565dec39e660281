"""`polypdesk import`: frames, reads and pathology."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from polypdesk.app.commands.terminal import (
    AsJson,
    StudyName,
    conclude,
    find_study,
    opened,
    progress_bar,
)
from polypdesk.core.errors import Refused
from polypdesk.db.terms import Level

if TYPE_CHECKING:
    from polypdesk.core.intake.tables import TableOptions

commands = typer.Typer(help="Import frames, reads or pathology.", no_args_is_help=True)

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER", help="Name the column that holds a field."),
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")
]
Reader = Annotated[str | None, typer.Option(help="Whose reads they are, where nothing says.")]
ReaderLevel = Annotated[Level | None, typer.Option(help="The level, where nothing says.")]


def _pairs(given: list[str] | None, option: str, example: str) -> dict[str, str]:
    if any("=" not in pair for pair in given or []):
        raise Refused(f"Write {option} with an equals sign, as in {option} {example}.")
    return dict(pair.split("=", 1) for pair in given or [])


def _columns(pairs: list[str] | None) -> dict[str, str] | None:
    return _pairs(pairs, "--column", "histology=Diagnosis") or None


@commands.command("frames")
def import_frames(
    paths: Annotated[list[Path], typer.Argument(help="Files, folders and zips.")],
    study: StudyName,
    manifest: Annotated[Path | None, typer.Option(help="A table with a row a file.")] = None,
    case_per: Annotated[
        Literal["file", "folder", "frame"], typer.Option(help="What makes one case.")
    ] = "file",
    folders_are: Annotated[
        Literal["histology", "reads"] | None,
        typer.Option(help="What folders named after a class stand for."),
    ] = None,
    reader: Reader = None,
    level: ReaderLevel = None,
    column: Columns = None,
    day_first: DayFirst = None,
    as_json: AsJson = False,
) -> None:
    """Import stills, videos and DICOM files. Running it again is harmless."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.intake import frames
    from polypdesk.core.intake.files import on_disk
    from polypdesk.core.intake.placing import CasePer
    from polypdesk.core.report import Report
    from polypdesk.core.tables.choices import TableChoices

    home, report = opened(), Report()
    options = frames.FrameOptions(
        CasePer(case_per),
        manifest,
        manifest.name if manifest else "",
        TableChoices(_columns(column), day_first),
        folders_are,
        reader,
        level,
    )
    given = on_disk(
        [p for p in paths if not (manifest and p.resolve() == manifest.resolve())], report
    )
    with progress_bar() as watch:
        target = find_study(home, study, create=True)
        frames.import_frames(home, OPERATOR, target, given, options, report, watch)
    conclude(report, "Files", as_json=as_json)


@commands.command("reads")
def import_reads(
    file: Annotated[Path, typer.Argument(help="A table, or a Label Studio or CVAT export.")],
    study: StudyName,
    reader: Reader = None,
    level: ReaderLevel = None,
    expert: Annotated[
        list[str] | None, typer.Option(metavar="READER", help="A reader who is an expert.")
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="READER=NAME", help="A reader's name here.")
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="WORD=ANSWER", help="What a label means.")
    ] = None,
    column: Columns = None,
    day_first: DayFirst = None,
    as_json: AsJson = False,
) -> None:
    """Import reads made elsewhere. Unknown readers become accounts that cannot sign in."""
    from polypdesk.core.intake.tables import TableOptions
    from polypdesk.core.tables.choices import TableChoices

    options = TableOptions(
        TableChoices(_columns(column), day_first),
        reader,
        level,
        levels=dict.fromkeys(expert or [], Level.EXPERT),
        names=_pairs(rename, "--rename", "label-studio-2=Ann"),
        meanings=_pairs(label, "--label", "neoplastic=adenoma"),
    )
    _import_table("READS", file, study, options, as_json)


@commands.command("histology")
def import_histology(
    file: Annotated[Path, typer.Argument(help="A pathology sheet.")],
    study: StudyName,
    column: Columns = None,
    day_first: DayFirst = None,
    as_json: AsJson = False,
) -> None:
    """Import pathology, matched by case or by patient, date and jar."""
    from polypdesk.core.intake.tables import TableOptions
    from polypdesk.core.tables.choices import TableChoices

    options = TableOptions(TableChoices(_columns(column), day_first))
    _import_table("HISTOLOGY", file, study, options, as_json)


def _import_table(
    kind: str, file: Path, study: str, options: "TableOptions", as_json: bool
) -> None:
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.intake.files import tidy
    from polypdesk.core.intake.tables import import_table
    from polypdesk.core.jobs.kinds import Kind
    from polypdesk.core.report import Report

    home, report = opened(), Report()
    with progress_bar() as watch:
        target, name = find_study(home, study, create=True), tidy(file.name)
        import_table(home, OPERATOR, target, Kind[kind], file, name, options, report, watch)
    conclude(report, "Rows", as_json=as_json)
