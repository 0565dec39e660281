"""Commands for users and studies."""

import sys
from typing import Annotated, Literal

import typer

from polypdesk.app.commands.terminal import StudyName, one_line, opened
from polypdesk.core.errors import Refused
from polypdesk.db.terms import Level, Role

users = typer.Typer(help="Add users, and make links that set a password.", no_args_is_help=True)
studies = typer.Typer(help="Create studies and enrol readers.", no_args_is_help=True)


@users.command("add")
def add_user(
    name: str,
    role: Annotated[Role, typer.Option()],
    study: Annotated[str | None, typer.Option(help="Enrol them in this study.")] = None,
    level: Annotated[Level | None, typer.Option(help="Their level in that study.")] = None,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read the password from standard input.")
    ] = False,
) -> None:
    """Add a user. Without a password, print their invitation link."""
    from polypdesk.core.accounts import links, users
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.studies import enrol, study_named

    if bool(study) != bool(level):
        raise Refused("Give --study and --level together.")
    password = sys.stdin.readline().rstrip("\r\n") if password_stdin else None
    home = opened()
    with home.db.write() as session:
        user = users.add_or_adopt(session, OPERATOR, name, role)
        if study:
            enrol(
                session, OPERATOR, study_named(session, OPERATOR, study, create=True), user, level
            )
        if password is None:
            said = home.settings.url + links.password_link(session, OPERATOR, user)
        else:
            users.set_password(session, OPERATOR, user, password)
            said = f"Added {user.name}."
    print(said)


@users.command("link")
def link(name: str) -> None:
    """Print a one-time link with which a user sets a new password."""
    from polypdesk.core.accounts import links, users
    from polypdesk.core.accounts.roles import OPERATOR

    home = opened()
    with home.db.write() as session:
        path = links.password_link(session, OPERATOR, users.user_named(session, OPERATOR, name))
    print(home.settings.url + path)


@studies.command("add")
def add_study(
    name: str,
    preset: Annotated[Literal["just-me", "team", "reader-study"], typer.Option()] = "team",
) -> None:
    """Create a study."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.reading.protocol import PRESETS, Preset
    from polypdesk.core.studies import create_study

    with opened().db.write() as session:
        create_study(session, OPERATOR, name, Preset(preset))
    print(PRESETS[Preset(preset)].describe())


@studies.command("enrol")
def enrol_reader(name: str, study: StudyName, level: Annotated[Level, typer.Option()]) -> None:
    """Enrol a user in a study, or change their level."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.accounts.users import user_named
    from polypdesk.core.studies import enrol, study_named

    with opened().db.write() as session:
        user = user_named(session, OPERATOR, name)
        enrol(session, OPERATOR, study_named(session, OPERATOR, study), user, level)
    print(one_line(f"{user.name} reads in {study} as {level}."))
