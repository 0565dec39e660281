"""`polypdesk erase`."""

from typing import Annotated

import typer

from polypdesk.app.commands.terminal import (
    StudyName,
    find_study,
    opened,
)

commands = typer.Typer()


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
    if backups := extent.backups(home):
        print("These backups still hold the patient, until you delete them:", *backups, sep="\n")
