"""A model's figures on the terminal, as text or as JSON. Commands import this only as they run."""

import json
import sys
from collections.abc import Callable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from sqlalchemy.orm import Session

from polypdesk.app.commands.terminal import one_line
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement.exhibits import Table as Exhibit
from polypdesk.core.agreement.exhibits import written
from polypdesk.core.home import Home
from polypdesk.core.models import exhibits, registry, scores
from polypdesk.db.tables import Model, Study, User


def print_model(home: Home, model: Model, on: Study, heading: str, *, as_json: bool) -> None:
    """With its figures on one study's cases, if it has any."""
    with home.db.read() as session:
        found = scores.visible(session, OPERATOR, model, on.id)
    if as_json:
        print(json.dumps(_facts(model, found), allow_nan=False))
        return
    print(one_line(heading))
    if found.rows:
        for each in exhibits.headlines(found.rows):
            print(f"{each.name}: {each.figure}. {each.meaning}")
        _print_table(exhibits.by_class(found.rows))
        print(*exhibits.cautions(model, found), registry.NOT_A_DEVICE, sep="\n")


def print_models(
    session: Session,
    models: Sequence[Model],
    tabulate: Callable[[Session, User, Sequence[Model]], Exhibit],
    *,
    as_json: bool,
) -> None:
    if as_json:
        facts = [_facts(m, scores.visible(session, OPERATOR, m, m.study_id)) for m in models]
        print(json.dumps(facts, allow_nan=False))
    elif models:
        _print_table(tabulate(session, OPERATOR, models))


def _facts(model: Model, found: scores.Visible) -> dict[str, Any]:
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


def _print_table(exhibit: Exhibit) -> None:
    table = Table(*exhibit.columns, box=box.SIMPLE_HEAD, pad_edge=False, caption=exhibit.note)
    for row in exhibit.rows:
        table.add_row(*(one_line(written(cell)) for cell in row))
    width = None if sys.stdout.isatty() else 160
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
