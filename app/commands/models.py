"""`polypdesk train` and `polypdesk model`."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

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
    from polypdesk.core.agreement.exhibits import Table
    from polypdesk.core.home import Home
    from polypdesk.core.models.orders import Order
    from polypdesk.core.network.recipe import Recipe
    from polypdesk.db.tables import Model, Study

commands = typer.Typer()
models = typer.Typer(help="List, compare, test, promote, export and import models.")

Name = Annotated[str, Argument(metavar="MODEL", help="Its version number, or its id.")]
Seed = Annotated[int, Option(help="For the first weights and the order of the batches.")]
Estimate = Annotated[bool, Option("--estimate", help="Only say how long it would take.")]


@commands.command()
def train(
    study: StudyName,
    seed: Seed = 0,
    recipe: Annotated[
        str, Option(help="default, paper, or an experiment such as frozen-resnet50.")
    ] = "default",
    optimiser: Annotated[str | None, Option(help="adam, sgd or rmsprop.")] = None,
    split: Annotated[str | None, Option(help="five-folds or 80:20.")] = None,
    epochs: Annotated[int | None, Option(help="The most passes over the frames.")] = None,
    estimate: Estimate = False,
    as_json: AsJson = False,
) -> None:
    """Train a model on the curated labels. Stopped, the same command resumes it."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import orders

    changes = {"optimiser": optimiser, "split": split, "epochs": epochs}
    chosen, home = orders.recipe_named(recipe, changes), opened()
    found = find_study(home, study)
    order = _prepare(home, found, [chosen], seed)
    from polypdesk.core.durable import refusing_a_full_disk
    from polypdesk.core.models.training import Training

    training = Training(home, OPERATOR, found, order)
    expected = f"Training will take {training.forecast.describe()}."
    if estimate:
        print(json.dumps({"seconds": training.forecast.seconds}) if as_json else expected)
        return
    if not as_json or sys.stderr.isatty():
        print(expected, file=sys.stderr)
    with progress_bar() as watch, refusing_a_full_disk():
        model = training.run(watch)
    _report(home, model, found, f"Version {model.version}. {model.verdict}", as_json=as_json)


@models.command("list")
def list_(study: StudyName, as_json: AsJson = False) -> None:
    """List a study's models, newest first."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import exhibits, registry

    home = opened()
    found = find_study(home, study)
    with home.db.read() as session:
        versions = registry.versions(session, OPERATOR, found)
        table = exhibits.history(session, OPERATOR, [] if as_json else versions)
    if as_json:
        print(json.dumps([_facts(home, model, found) for model in versions]))
    elif versions:
        _print(table)
    else:
        print("The study has no model yet.")


@models.command()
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


@models.command()
def rollback(study: StudyName) -> None:
    """Return to the model that was live before, or to none."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import promotion

    home = opened()
    found = find_study(home, study)
    with home.db.write() as session:
        model = promotion.roll_back(session, OPERATOR, found)
    print(f"Version {model.version} is live again." if model else "No model is live now.")


@models.command()
def export(
    name: Name, out: Annotated[Path, Argument(help="The zip to write.")], study: StudyName
) -> None:
    """Write a model's weights and card as a zip."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import transfer

    home = opened()
    model = _find(home, find_study(home, study), name)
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


@models.command("import")
def import_(
    path: Annotated[Path, Argument(help="An exported zip, or a folder of its files.")],
    study: StudyName,
    as_json: AsJson = False,
) -> None:
    """Take in a model from elsewhere. It does not go live by itself."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import transfer

    home = opened()
    found = find_study(home, study, create=True)
    with progress_bar() as watch:
        model = transfer.take_in(home, OPERATOR, found, path, watch)
    said = f"Imported as version {model.version}. It is not live until you promote it."
    print(json.dumps(_facts(home, model, found)) if as_json else said)


@models.command("test")
def score(
    name: Name,
    study: StudyName,
    on: Annotated[str, Option(help="The study whose labels test it.")],
    as_json: AsJson = False,
) -> None:
    """Score a model on another study, less any group that it was trained on."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import testing

    home = opened()
    model, other = _find(home, find_study(home, study), name), find_study(home, on)
    with progress_bar() as watch:
        notes = testing.run(home, OPERATOR, model, other, watch).notes
    heading = " ".join([f"Version {model.version}, on {other.name}.", *notes])
    _report(home, model, other, heading, as_json=as_json)


@models.command()
def compare(
    study: StudyName,
    recipes: Annotated[
        list[str] | None,
        Argument(help="By default, the default recipe and every frozen experiment."),
    ] = None,
    seed: Seed = 0,
    estimate: Estimate = False,
    as_json: AsJson = False,
) -> None:
    """Score recipes on the same folds, and print one table. No model is saved."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import exhibits, experiments, orders

    chosen, home = [orders.recipe_named(name) for name in recipes or experiments.USUAL], opened()
    found = find_study(home, study)
    order = _prepare(home, found, chosen, seed)
    if estimate:
        seconds, expected = experiments.estimate(home, OPERATOR, found, order)
        print(json.dumps({"seconds": seconds}) if as_json else expected)
        return
    with progress_bar() as watch:
        refused = experiments.run(home, OPERATOR, found, order, watch).refused
    with home.db.read() as session:
        compared = experiments.compared(session, OPERATOR, found, order)
        table = exhibits.comparison(session, OPERATOR, compared)
    if as_json:
        print(json.dumps([_facts(home, model, found) for model in compared]))
    elif table.rows:
        _print(table)
    if refused:
        raise Refused(f"Not run: {', '.join(each.file for each in refused)}. {refused[0].reason}")


def _prepare(home: "Home", study: "Study", recipes: list["Recipe"], seed: int) -> "Order":
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import orders

    with home.db.write() as session:
        return orders.prepare(session, OPERATOR, study, *recipes, seed=seed)


def _find(home: "Home", study: "Study", name: str) -> "Model":
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import registry

    with home.db.read() as session:
        return registry.get_model(session, OPERATOR, study, name)


def _facts(home: "Home", model: "Model", scored_on: "Study") -> dict[str, Any]:
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import scores

    with home.db.read() as session:
        found = scores.visible(session, OPERATOR, model, scored_on.id)
    return {
        "model": model.code,
        "version": model.version,
        "live": model.live,
        "recipe": model.recipe["name"],
        "seed": model.seed,
        "classes": model.classes,
        "imported": model.snapshot_id is None,
        "trained_on_erased": model.trained_on_erased,
        "optimistic": bool(found.without_patient or found.aided),
        "cases": scores.summary(found.rows) if found.rows else None,
    }


def _report(home: "Home", model: "Model", on: "Study", heading: str, *, as_json: bool) -> None:
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import exhibits, registry, scores

    if as_json:
        print(json.dumps(_facts(home, model, on), allow_nan=False))
        return
    with home.db.read() as session:
        found = scores.visible(session, OPERATOR, model, on.id)
    print(one_line(heading))
    for each in exhibits.headlines(found.rows):
        print(f"{each.name}: {each.figure}. {each.meaning}")
    _print(exhibits.by_class(scores.figures_of(found.rows)))
    print(*exhibits.cautions(model, found), registry.NOT_A_DEVICE, sep="\n")


def _print(exhibit: "Table") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from polypdesk.core.agreement.exhibits import written

    table = Table(*exhibit.columns, box=box.SIMPLE_HEAD, pad_edge=False, caption=exhibit.note)
    for row in exhibit.rows:
        table.add_row(*(one_line(written(cell)) for cell in row))
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
