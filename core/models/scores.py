"""A model's probabilities for labelled cases that it did not learn from: made, stored and read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from sqlalchemy import Text, cast, exists, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.collector import collector_paused
from polypdesk.core.curation.snapshots import FrozenCase
from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.core.models.figures import Figures
from polypdesk.core.models.sources import sources_of
from polypdesk.core.network.calibration import case_probabilities
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.reading.blinding import masked
from polypdesk.core.suggestions.showing import under_embargo
from polypdesk.db.statements import among, insert_many
from polypdesk.db.tables import Assignment, Case, Model, Score, Study, User
from polypdesk.db.terms import Answer, Level, Role, Source

# By case id, then by class.
Probabilities = Mapping[int, Mapping[str, float]]


class Scored(NamedTuple):
    case_id: int
    label: Answer
    source: Source
    group_id: int
    probabilities: Mapping[str, float]


@dataclass(frozen=True)
class Visible:
    """The scores that one user may see. `masked` counts those of cases still ahead of them."""

    rows: list[Scored]
    masked: int = 0
    without_patient: int = 0
    # Labels that rest on an expert who had no unaided read, and may have followed a model.
    aided: int = 0
    embargoed: bool = False


def scored(cases: Iterable[FrozenCase], probabilities: Probabilities) -> list[Scored]:
    return [
        Scored(case.case_id, case.label, case.source, case.group_id, probabilities[case.case_id])
        for case in cases
        if case.label and case.case_id in probabilities
    ]


def figures_of(rows: Sequence[Scored]) -> Figures:
    columns = [[row.probabilities.get(name, 0.0) for row in rows] for name in CLASSES]
    return Figures(
        label=np.array([CLASSES.index(row.label) for row in rows], np.intp),
        group=np.array([row.group_id for row in rows], np.intp),
        probabilities=np.array(columns, float).T,
    )


def summary(rows: Sequence[Scored]) -> dict[str, Any]:
    """What commands print as JSON."""
    figures = figures_of(rows)
    estimates = {"accuracy": figures.accuracy.overall, "balanced_accuracy": figures.balanced}
    return {
        "n": len(rows),
        **{name: each.value for name, each in estimates.items()},
        "auc": figures.auc,
        "intervals": {name: [each.low, each.high] for name, each in estimates.items()},
    }


def save(session: Session, model: Model, rows: Sequence[Scored]) -> None:
    """Cases that were erased meanwhile are left out."""
    ids = [row.case_id for row in rows]
    kept = set(session.scalars(select(Case.id).where(among(session, Case.id, ids))))
    values = [row._asdict() | {"model_id": model.id} for row in rows if row.case_id in kept]
    insert_many(session, Score, values)


def visible(session: Session, reviewer: User, model: Model, study_id: int) -> Visible:
    """The model's scores on one study's cases.

    Under an embargo there are none: the figures before and after a read differ by that one case.
    """
    require(reviewer, Role.REVIEWER)
    if under_embargo(session, reviewer, session.get_one(Study, study_id)):
        return Visible([], embargoed=True)
    columns = Score.case_id, Score.label, Score.source, Score.group_id
    aided = (Score.source == Source.CONSENSUS) & exists().where(
        Assignment.case_id == Score.case_id,
        Assignment.level == Level.EXPERT,
        Assignment.round == 1,
        Assignment.read_id.is_not(None),
        Assignment.unaided_read_id.is_(None),
    )
    chances = cast(Score.probabilities, Text)  # msgspec reads it several times as fast
    listing = select(masked(session, reviewer), Case.patient.is_(None), aided, chances, *columns)
    listing = listing.join_from(Score, Case).order_by(Score.case_id)
    listing = listing.where(Score.model_id == model.id, Case.study_id == study_id)
    with collector_paused():
        found = session.connection().execute(listing).all()
        shown = [row for row in found if not row[0]]
        rows = [Scored(*row[4:], msgspec.json.decode(row[3])) for row in shown]
    return Visible(
        rows,
        masked=len(found) - len(shown),
        without_patient=sum(bool(row[1]) for row in shown),
        aided=sum(bool(row[2]) for row in shown),
    )


def tested_on(session: Session, reviewer: User, model: Model) -> Sequence[Study]:
    """The other studies that the model has scores on."""
    require(reviewer, Role.REVIEWER)
    holders = select(Case.study_id).join(Score).where(Score.model_id == model.id)
    others = select(Study).where(Study.id.in_(holders), Study.id != model.study_id)
    return session.scalars(others.order_by(Study.id)).all()


def predict(
    home: Home,
    model: Model,
    cases: Sequence[FrozenCase],
    progress: Callable[[float], None],
    *,
    afresh: bool = False,
) -> Probabilities:
    """For the cases that one of the model's heads may predict. Unless afresh, scores are reused."""
    with home.db.read() as session:
        heads = registry.heads(session, home, model, [case.case_id for case in cases])
        stored = select(Score.case_id, Score.probabilities).filter_by(model_id=model.id)
        reused = [] if afresh else session.execute(stored).all()
    known = {case_id: each for case_id, each in reused if case_id in heads}
    wanted = [case for case in cases if case.case_id in heads and case.case_id not in known]
    for number, case in enumerate(wanted):
        progress(number / len(wanted))
        predictor, fold = registry.predictor(home, model), heads[case.case_id]
        frames = [predictor.predict(source, fold=fold) for source in sources_of(home, case)]
        pooled = case_probabilities([list(frame.probabilities.values()) for frame in frames])
        known[case.case_id] = dict(zip(predictor.card.classes, pooled.tolist(), strict=True))
    return known
