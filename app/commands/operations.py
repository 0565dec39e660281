"""Commands that back up, restore and check the data."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polypdesk.app.commands.terminal import AsJson, fail_if_any, one_line, opened, progress_bar
from polypdesk.core.errors import Refused
from polypdesk.core.names import counted

if TYPE_CHECKING:
    from polypdesk.core.home import Home

commands = typer.Typer()


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Write the database, frames, videos and models to one file. People can go on working."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.operations.backup import back_up

    with progress_bar() as watch:
        written = back_up(_in_use(), OPERATOR, file, watch)
    size = f"{written.size / 1e6:,.1f} MB"
    print(one_line(f"Wrote {file}: the database and {counted(written.files, 'file')}, {size}."))
    if written.unreadable:
        raise Refused(
            f"The backup lacks {counted(len(written.unreadable), 'file')} that the data folder "
            "has lost. Keep your earlier backups, and run polypdesk check."
        )


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A file that backup wrote.")]) -> None:
    """Fill an empty data folder and database from a backup, made on either kind of database."""
    from polypdesk.core.operations import restore
    from polypdesk.core.settings import load_settings

    with progress_bar() as watch:
        manifest = restore.restore(load_settings(), file, watch)
    what = "alone" if manifest.files is None else f"and {counted(manifest.files, 'file')}"
    print(f"Restored the database {what}, as of {manifest.made_at:%Y-%m-%d %H:%M} UTC.")
    print("Patients who were erased after that are back: erase them again.")


@commands.command()
def check(as_json: AsJson = False) -> None:
    """Verify the database, and every frame, video and model against its hash."""
    from polypdesk.core.operations import check

    with progress_bar() as watch:
        checked = check.check(_in_use(), watch)
    if as_json:
        print(json.dumps(asdict(checked)))
    else:
        counts = {"image": checked.images, "video": checked.videos, "model": checked.models}
        counts["problem"] = len(checked.problems)
        print("Checked {}, {} and {}: {}.".format(*(counted(n, of) for of, n in counts.items())))
        for each in checked.problems:
            cases = f" Used by {', '.join(each.cases)}." * bool(each.cases)
            print(one_line(f"{each.file}: {each.reason}{cases}"))
        for name in checked.strays:
            print(one_line(f"{name}: Nothing refers to it. It can be deleted."))
    fail_if_any(checked.problems)


def _in_use() -> "Home":
    """A nightly script with the wrong POLYPDESK_HOME must not pass on an empty one."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.accounts.users import all_users
    from polypdesk.core.studies import studies_of

    home = opened()
    with home.db.read() as session:
        if all_users(session, OPERATOR) or studies_of(session, OPERATOR):
            return home
    raise Refused(
        f"There are no users or studies in {home.path}. Set POLYPDESK_HOME, and "
        "POLYPDESK_DATABASE_URL if you use PostgreSQL."
    )
