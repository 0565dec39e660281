"""A model's figures as tables, which the page, the commands and the exported card all show."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from polypdesk.core.agreement.exhibits import Cell, Figure, Heatmap, Table, Value, percent, written
from polypdesk.core.agreement.overview import Headline
from polypdesk.core.models import scores
from polypdesk.core.models.figures import Figures
from polypdesk.core.models.registry import NOT_A_DEVICE
from polypdesk.core.models.scores import Scored, Visible
from polypdesk.core.names import counted, duration
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.statistics.intervals import Estimate
from polypdesk.db.tables import Model, Snapshot, User
from polypdesk.db.terms import Source

_SOURCES = {
    Source.HISTOLOGY: "Accuracy against histology",
    Source.DECISION: "Agreement with a reviewer's decisions",
    Source.CONSENSUS: "Agreement with the experts' consensus",
}


def headlines(figures: Scored) -> list[Headline]:
    verified = len(figures.labelled_by(Source.HISTOLOGY)) == len(figures)
    chance = f" Chance is {figures.chance:.0%}." * (len(figures.present) > 1)
    return [
        Headline(
            "Accuracy" if verified else "Agreement with the labels",
            percent(figures.accuracy.overall),
            f"Of {counted(len(figures), 'case')} that it did not learn from.",
        ),
        Headline(
            "Balanced accuracy" if verified else "Balanced agreement",
            percent(figures.balanced),
            f"Each class counts the same.{chance}",
        ),
        Headline("Area under the ROC", _bare(figures.auc), "The mean over classes. Chance is 0.5."),
        Headline(
            "Calibration error",
            _bare(figures.calibration_error),
            "The mean gap between its confidence and how often it is right.",
        ),
    ]


def cautions(model: Model, found: Visible) -> list[str]:
    notes = []
    if found.embargoed:
        notes.append("You read in this study, so its figures are hidden until reading closes.")
    if found.masked:
        hidden = counted(found.masked, "case")
        notes.append(f"Left out of every figure: {hidden} that you have yet to read.")
    if found.without_patient:
        notes.append(
            f"The figures are optimistic: {found.without_patient:,} of "
            f"{counted(len(found.rows), 'case')} lack a patient id, so one patient's cases may "
            "count as independent, or lie on both sides of a split."
        )
    if found.aided:
        notes.append(
            f"Labels made after seeing a suggestion or other help flatter a model: {found.aided:,}."
        )
    seen = [CLASSES.index(name) for name in model.classes]
    if unseen := int(np.isin(found.rows.label, seen, invert=True).sum()):
        notes.append(f"Of a class that it never saw, and so wrong: {counted(unseen, 'case')}.")
    return notes


def by_class(figures: Figures) -> Table:
    rows: list[list[Value]] = []
    for category in sorted({*figures.present, *figures.call.tolist()}):
        found = figures.accuracy.by_category[category]
        shares = found.sensitivity, found.specificity, found.ppv, found.npv
        estimates = figures.one_against_rest(category), *shares
        rows.append([CLASSES[category], found.sensitivity.n, *map(percent, estimates)])
    columns = "Class", "Cases", "Accuracy", "Sensitivity", "Specificity", "Precision", "NPV"
    note = "Each class against the others, with 95% intervals that resample groups."
    return Table("model-by-class", "By class", note, columns, rows)


def by_source(rows: Scored) -> Table:
    table: list[list[Value]] = []
    for source, name in _SOURCES.items():
        if some := rows.labelled_by(source):
            table.append([name, len(some), percent(some.accuracy.overall)])
    note = "Only histology says that a call is right."
    return Table("model-by-source", "By label source", note, ("Measure", "Cases", "Found"), table)


def confusion(figures: Figures) -> Heatmap:
    """It leads to no cases: that would show their predictions before an audit asks."""
    counts, calls = figures.accuracy.confusion, sorted({*figures.present, *figures.call.tolist()})
    cells = {}
    for row, label in enumerate(figures.present):
        for column, call in enumerate(calls):
            n = int(counts[label, call])
            share = n / int(counts[label].sum())
            cells[row, column] = Cell(f"{n:,}", f"{share:.0%}", share, [n, share])
    return Heatmap(
        "model-confusion",
        "Confusion matrix",
        "Labels in the rows, the model's calls in the columns.",
        ("Label", "Call", "Cases", "Share of the row"),
        [CLASSES[each] for each in figures.present],
        [CLASSES[each] for each in calls],
        cells,
        cases=lambda row, column: {"": np.empty(0, np.intp)},
    )


def provenance(session: Session, reviewer: User, model: Model) -> str:
    facts, frames = model.metrics, counted(model.metrics["frames"], "frame")
    origin = f"Trained elsewhere on {frames}; test it on a study to score it"
    if model.snapshot_id is not None:
        snapshot = session.get_one(Snapshot, model.snapshot_id)
        boxes = f", {facts['boxes']:,} with a reader's box" * bool(facts["boxes"])
        origin = (
            f"Trained on {model.created_at:%Y-%m-%d} in {duration(facts['seconds'])}, on snapshot "
            f"{snapshot.sha256[:12]} ({counted(facts['cases'], 'case')}, {frames}{boxes})"
        )
    return (
        f"{origin}. Recipe {recipe_words(model.recipe)}, seed {model.seed}. It suggests only "
        f"{', '.join(model.classes)}. {model.verdict}"
    )


def standing(model: Model) -> list[str]:
    marks = {
        "live": model.live,
        "imported": model.snapshot_id is None,
        "automatic": model.automatic,
        "weights not kept": not model.has_weights,
        "trained on an erased patient": model.trained_on_erased,
    }
    return [mark for mark, holds in marks.items() if holds]


def history(session: Session, reviewer: User, models: Sequence[Model]) -> Table:
    rows: list[list[Value]] = []
    for model in models:
        figures = scores.visible(session, reviewer, model, model.study_id).rows
        name = ", ".join([str(model.version), *standing(model)])
        shares: Iterable[Value] = "", ""
        if figures:
            shares = map(percent, (figures.accuracy.overall, figures.balanced))
        when = f"{model.created_at:%Y-%m-%d %H:%M}"
        rows.append([name, when, model.recipe["name"], len(figures), *shares])
    columns = "Version", "Made (UTC)", "Recipe", "Cases", "Right", "Right, balanced"
    note = "Each on its own cases and labels, which it did not learn from."
    return Table("versions", "Versions", note, columns, rows)


def comparison(session: Session, reviewer: User, models: Sequence[Model]) -> Table:
    rows: list[list[Value]] = []
    for model in models:
        if figures := scores.visible(session, reviewer, model, model.study_id).rows:
            shares = map(percent, (figures.accuracy.overall, figures.balanced))
            spent = duration(model.metrics["seconds"])
            rows.append([model.recipe["name"], len(figures), *shares, _bare(figures.auc), spent])
    columns = "Recipe", "Cases", "Accuracy", "Balanced accuracy", "AUC", "Time"
    note = (
        "Out-of-fold, on one snapshot, with the same folds and seed. An 80:20 split scores one "
        "fold only. The best of many is flattered, so look at the intervals. Cached features "
        "shorten the time."
    )
    return Table("experiments", "Experiments", note, columns, rows, plotted=columns[2:4])


def recipe_words(recipe: dict[str, Any]) -> str:
    trunk = "frozen trunk" if recipe["frozen"] else "end to end"
    parts = [recipe["architecture"], trunk, f"{recipe['size']} px", recipe["optimiser"]]
    parts += [counted(recipe["epochs"], "epoch"), recipe["split"].replace("-", " ")]
    parts += ["augmented"] * recipe["augment"]
    parts += [f"ablation {recipe['ablation']}"] * (recipe["ablation"] != "none")
    return f"{recipe['name']} ({', '.join(parts)})"


def model_card(model: Model, found: Visible) -> str:
    """Markdown for people. It names no study, patient or reader."""
    lines = [
        "# A Polypdesk model",
        f"It classifies colonoscopy frames as {', '.join(model.classes)}, and as nothing else. "
        + NOT_A_DEVICE,
        f"Recipe: {recipe_words(model.recipe)}. Seed: {model.seed}. Trained on "
        f"{counted(model.metrics['frames'], 'frame')}, whose hashes are in card.json.",
        *["It was trained on a patient who has since been erased."] * model.trained_on_erased,
    ]
    if found.rows:
        table = by_class(found.rows)
        cells = [
            table.columns,
            ["---"] * len(table.columns),
            *(map(written, r) for r in table.rows),
        ]
        lines += [
            "## Figures",
            "\n".join(f"- {h.name}: {h.figure}. {h.meaning}" for h in headlines(found.rows)),
            "\n".join(f"| {' | '.join(row)} |" for row in cells),
            " ".join([*cautions(model, found), "Expect less at another hospital."]),
        ]
    return "\n\n".join(lines) + "\n"


class _Bare(Figure):
    """A figure that never has an interval."""

    @property
    def interval(self) -> str:
        return ""


def _bare(value: float | None) -> Figure:
    return _Bare(Estimate(value, None, None, 0))
