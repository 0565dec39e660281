"""`polypdesk export`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from polypdesk.app.commands.terminal import (
    AsJson,
    StudyName,
    find_study,
    opened,
    progress_bar,
)
from polypdesk.core.exports.order import Filter, Format, Order
from polypdesk.db.terms import Answer, Light, Source

commands = typer.Typer()


@commands.command()
def export(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    study: StudyName,
    format: Annotated[
        Format, typer.Option(help="table is CSV; blind is images to read.")
    ] = Format.TABLE,
    identified: Annotated[
        bool,
        typer.Option("--identified", help="Keep names, notes and whole pictures. It is audited."),
    ] = False,
    labels_only: Annotated[
        bool, typer.Option("--labels-only", help="Write no images. Tables never hold any.")
    ] = False,
    label: Annotated[list[Answer] | None, typer.Option(help="Only this curated label.")] = None,
    source: Annotated[list[Source] | None, typer.Option(help="Only labels from this.")] = None,
    light: Annotated[list[Light] | None, typer.Option(help="Only frames in this light.")] = None,
    snapshot: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export an earlier snapshot again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Export a dataset under pseudonyms, with burnt-in text blacked out."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.exports import dataset
    from polypdesk.core.names import counted

    wanted = Filter(tuple(label or ()), tuple(source or ()), tuple(light or ()))
    order, home = Order(format, identified, labels_only, wanted, snapshot), opened()
    with progress_bar() as watch:
        made = dataset.export(home, OPERATOR, find_study(home, study), out, order, watch)
    if as_json:
        print(json.dumps(asdict(made)))
        return
    size = f"{counted(made.cases, 'case')} and {counted(made.images, 'image')}"
    print(f"Snapshot {made.snapshot}: {size} in {out}.", *made.notes, sep="\n")
