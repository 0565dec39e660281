"""`polypdesk model`: a study's versions, and moving them between studies."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from polypdesk.app.commands import training
from polypdesk.app.commands.terminal import (
    AsJson,
    StudyName,
    find_study,
    one_line,
    opened,
    progress_bar,
)
from polypdesk.core.errors import Refused

if TYPE_CHECKING:
    from polypdesk.core.home import Home
    from polypdesk.db.tables import Model

commands = typer.Typer(help="List, compare, test, promote, export and import models.")
commands.command()(training.compare)

Name = Annotated[str, Argument(metavar="MODEL", help="Its version number, or its id.")]


@commands.command("list")
def list_(study: StudyName, as_json: AsJson = False) -> None:
    """List a study's models, newest first."""
    from polypdesk.app.commands.model_report import print_models
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import exhibits, registry

    home = opened()
    found = find_study(home, study)
    with home.db.read() as session:
        versions = registry.versions(session, OPERATOR, found)
        print_models(session, versions, exhibits.history, as_json=as_json)
    if not (versions or as_json):
        print("The study has no model yet.")


@commands.command()
def promote(name: Name, study: StudyName) -> None:
    """Make a model the live one."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import promotion, registry

    home = opened()
    found = find_study(home, study)
    with home.db.write() as session:
        model = registry.get_model(session, OPERATOR, found, name)
        promotion.promote(session, OPERATOR, model)
    print(f"Version {model.version} is live.")


@commands.command()
def rollback(study: StudyName) -> None:
    """Return to the model that was live before, or to none."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import promotion

    home = opened()
    found = find_study(home, study)
    with home.db.write() as session:
        model = promotion.roll_back(session, OPERATOR, found)
    print(f"Version {model.version} is live again." if model else "No model is live now.")


@commands.command()
def export(
    name: Name, out: Annotated[Path, Argument(help="The zip to write.")], study: StudyName
) -> None:
    """Write a model's weights and card as a zip."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import transfer

    home = opened()
    model = _find(home, study, name)
    try:
        with out.open("xb") as file:
            try:
                transfer.export(home, OPERATOR, model, file)
            except BaseException:
                out.unlink()
                raise
    except OSError as error:
        raise Refused(f"Cannot write {out}: {error.strerror}.") from None
    print(one_line(f"Wrote {out}."))


@commands.command("import")
def import_(
    path: Annotated[Path, Argument(help="An exported zip, or a folder of its files.")],
    study: StudyName,
    as_json: AsJson = False,
) -> None:
    """Take in a model from elsewhere. It does not go live by itself."""
    from polypdesk.app.commands.model_report import print_model
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import transfer

    home = opened()
    found = find_study(home, study, create=True)
    with progress_bar() as watch:
        model = transfer.take_in(home, OPERATOR, found, path, watch)
    said = f"Imported as version {model.version}. It is not live until you promote it."
    print_model(home, model, found, said, as_json=as_json)


@commands.command("test")
def score(
    name: Name,
    study: StudyName,
    on: Annotated[str, Option(help="The study whose labels test it.")],
    as_json: AsJson = False,
) -> None:
    """Score a model on another study, less any group that it was trained on."""
    from polypdesk.app.commands.model_report import print_model
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import testing

    home = opened()
    model, other = _find(home, study, name), find_study(home, on)
    with progress_bar() as watch:
        notes = testing.run(home, OPERATOR, model, other, watch).notes
    heading = " ".join([f"Version {model.version}, on {other.name}.", *notes])
    print_model(home, model, other, heading, as_json=as_json)


def _find(home: "Home", study: str, name: str) -> "Model":
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import registry

    found = find_study(home, study)
    with home.db.read() as session:
        return registry.get_model(session, OPERATOR, found, name)
