"""The command line."""

import io
import os
import sys

import typer

from polypdesk.app.commands import (
    agreement,
    erase,
    export,
    imports,
    models,
    operations,
    people,
    predict,
    processes,
    training,
)
from polypdesk.app.commands.terminal import one_line
from polypdesk.core.collector import collect_seldom
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import Refused

app = typer.Typer(
    help="Blind labelling of colonoscopy frames. POLYPDESK_HOME is the data folder.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with its variables could print a patient's details or a password.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(processes.commands)
app.add_typer(export.commands)
app.add_typer(erase.commands)
app.add_typer(agreement.commands)
app.add_typer(predict.commands)
app.add_typer(training.commands)
app.add_typer(models.commands, name="model")
app.add_typer(operations.commands)
app.add_typer(imports.commands, name="import")
app.add_typer(people.users, name="user")
app.add_typer(people.studies, name="study")


def main() -> None:
    os.umask(0o077)
    collect_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's alphabet
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with refusing_a_full_disk():
            app()
    except Refused as error:
        sys.exit(one_line(error))
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        if isinstance(error, OperationalError):
            sys.exit(one_line(f"The database failed: {str(error.orig).splitlines()[0]}"))
        if isinstance(error, OSError) and error.filename:
            sys.exit(one_line(f"{error.filename}: {error.strerror}."))
        raise
