"""The commands that train: `polypdesk train` and `polypdesk model compare`."""

import json
import sys
from typing import Annotated

import typer
from typer import Argument, Option

from polypdesk.app.commands.terminal import AsJson, StudyName, find_study, opened, progress_bar
from polypdesk.core.errors import Refused

commands = typer.Typer()

Seed = Annotated[int, Option(help="For the weights, the batches, and new groups' folds.")]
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
    from polypdesk.app.commands.model_report import print_model
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import orders

    changes = {"optimiser": optimiser, "split": split, "epochs": epochs}
    chosen, home = orders.recipe_named(recipe, changes), opened()
    found = find_study(home, study)
    with home.db.write() as session:
        order = orders.prepare(session, OPERATOR, found, chosen, seed=seed)
    # Only now, so that a refusal does not wait for torch.
    from polypdesk.core.models.training import Training

    training = Training(home, OPERATOR, found, order)
    expected = f"Training will take {training.forecast.describe()}."
    if estimate:
        print(json.dumps({"seconds": training.forecast.seconds}) if as_json else expected)
        return
    if not as_json or sys.stderr.isatty():
        print(expected, file=sys.stderr)
    with progress_bar() as watch:
        model = training.run(watch)
    print_model(home, model, found, f"Version {model.version}. {model.verdict}", as_json=as_json)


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
    from polypdesk.app.commands.model_report import print_models
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models import exhibits, experiments, orders

    chosen, home = [orders.recipe_named(name) for name in recipes or experiments.USUAL], opened()
    found = find_study(home, study)
    with home.db.write() as session:
        order = orders.prepare(session, OPERATOR, found, *chosen, seed=seed)
    if estimate:
        seconds, expected = experiments.estimate(home, OPERATOR, found, order)
        print(json.dumps({"seconds": seconds}) if as_json else expected)
        return
    with progress_bar() as watch:
        refused = experiments.run(home, OPERATOR, found, order, watch).refused
    with home.db.read() as session:
        compared = experiments.compared(session, OPERATOR, found, order)
        print_models(session, compared, exhibits.comparison, as_json=as_json)
    if refused:
        raise Refused(f"Not run: {', '.join(each.file for each in refused)}. {refused[0].reason}")
