"""Commands that bring data in and take it out."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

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

commands = typer.Typer()
imports = typer.Typer(help="Import frames, reads or pathology.", no_args_is_help=True)

Columns = Annotated[
    list[str] | None,
    typer.Option("--column", metavar="FIELD=HEADER", help="Name the column that holds a field."),
]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How to read 01/02/2026.")
]
Reader = Annotated[str | None, typer.Option(help="Whose reads they are, where nothing says.")]
ReaderLevel = Annotated[Level | None, typer.Option(help="The level, where nothing says.")]


def _columns(pairs: list[str] | None) -> dict[str, str] | None:
    if any("=" not in pair for pair in pairs or []):
        raise Refused("Write --column as FIELD=HEADER, such as histology=Diagnosis.")
    return dict(pair.split("=", 1) for pair in pairs) if pairs else None


@imports.command("frames")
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
    from polypdesk.core.intake.report import Report, TableChoices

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


@imports.command("reads")
def import_reads(
    file: Annotated[Path, typer.Argument(help="A table, or a Label Studio or CVAT export.")],
    study: StudyName,
    reader: Reader = None,
    level: ReaderLevel = None,
    column: Columns = None,
    day_first: DayFirst = None,
    as_json: AsJson = False,
) -> None:
    """Import reads made elsewhere. Unknown readers become accounts that cannot sign in."""
    _import_table("READS", file, study, column, day_first, as_json, reader, level)


@imports.command("histology")
def import_histology(
    file: Annotated[Path, typer.Argument(help="A pathology sheet.")],
    study: StudyName,
    column: Columns = None,
    day_first: DayFirst = None,
    as_json: AsJson = False,
) -> None:
    """Import pathology, matched by case or by patient, date and jar."""
    _import_table("HISTOLOGY", file, study, column, day_first, as_json)


def _import_table(
    kind: str,
    file: Path,
    study: str,
    column: list[str] | None,
    day_first: bool | None,
    as_json: bool,
    reader: str | None = None,
    level: Level | None = None,
) -> None:
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.intake.files import tidy
    from polypdesk.core.intake.report import Report, TableChoices
    from polypdesk.core.intake.tables import TableOptions, import_table
    from polypdesk.core.jobs.ledger import Kind

    home, report = opened(), Report()
    options = TableOptions(TableChoices(_columns(column), day_first), reader, level)
    with progress_bar() as watch:
        target, name = find_study(home, study, create=True), tidy(file.name)
        import_table(home, OPERATOR, target, Kind[kind], file, name, options, report, watch)
    conclude(report, "Rows", as_json=as_json)


class Format(StrEnum):
    TABLE = "table"


@commands.command()
def export(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    study: StudyName,
    format: Annotated[Format, typer.Option()] = Format.TABLE,
    identified: Annotated[
        bool, typer.Option("--identified", help="Keep names, dates and notes. It is audited.")
    ] = False,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Write no images. Tables never hold any.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Export cases, curated labels and reads, under pseudonyms."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.exports.table import export_tables

    home = opened()
    counts = export_tables(home, OPERATOR, find_study(home, study), out, identified=identified)
    lines = (f"{out / name}: {count:,} rows" for name, count in counts.items())
    print(json.dumps(counts) if as_json else "\n".join(lines))


@commands.command()
def erase(
    study: StudyName,
    patient: Annotated[str, typer.Option(help="The patient's id in this study.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase, and do not just count.")] = False,
) -> None:
    """Erase a patient who has withdrawn consent. It cannot be undone."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.library import erasure

    home = opened()
    target = find_study(home, study)
    if yes:
        extent = erasure.erase(home, OPERATOR, target, patient=patient)
    else:
        with home.db.read() as session:
            extent = erasure.extent(session, OPERATOR, target, patient=patient)
    print("Erased:" if yes else "With --yes, this erases:", *extent.describe(), sep="\n")
