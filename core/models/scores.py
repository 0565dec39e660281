"""A model's probabilities for labelled cases that it did not learn from: made, stored and read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike
from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.snapshots import FrozenCase
from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.core.models.figures import Figures
from polypdesk.core.models.sources import sources_of
from polypdesk.core.network.calibration import case_probabilities
from polypdesk.core.network.examples import CLASSES
from polypdesk.core.reading.blinding import masked
from polypdesk.core.statistics.reads import Floats, Ints
from polypdesk.core.suggestions.showing import under_embargo
from polypdesk.db.bulk import insert_rows
from polypdesk.db.columns import bit, joined, numbers, place_in
from polypdesk.db.statements import among, unindexed
from polypdesk.db.tables import Assignment, Case, Model, Score, Study, User
from polypdesk.db.terms import Level, Role, Source

# By case id, then by class.
Probabilities = Mapping[int, Mapping[str, float]]

_LABELS = {name: code for code, name in enumerate(CLASSES)}
_SOURCES = {source.value: code for code, source in enumerate(Source)}


@dataclass(frozen=True, eq=False)
class Scored(Figures):
    """Cases in the order of their ids. `source` is the place of each label's in `Source`."""

    case_id: Ints
    source: Ints

    def __len__(self) -> int:
        return len(self.case_id)

    def __getitem__(self, chosen: ArrayLike) -> Self:
        return type(self)(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def labelled_by(self, source: Source) -> Self:
        return self[self.source == _SOURCES[source]]


@dataclass(frozen=True)
class Visible:
    """The scores that one user may see. `masked` counts those of cases still ahead of them."""

    rows: Scored
    masked: int = 0
    without_patient: int = 0
    # Labels that rest on an expert who had no unaided read, and may have followed a model.
    aided: int = 0
    embargoed: bool = False


def scored(cases: Iterable[FrozenCase], probabilities: Probabilities) -> Scored:
    known = [case for case in cases if case.label and case.case_id in probabilities]
    facts = [(_LABELS[str(c.label)], c.group_id, c.case_id, _SOURCES[c.source]) for c in known]
    label, group, case_id, source = np.array(facts, np.intp).reshape(-1, 4).T
    chances = by_class([probabilities[case.case_id] for case in known])
    return Scored(label, group, chances, case_id, source)


def by_class(cases: Sequence[Mapping[str, float]]) -> Floats:
    """(cases, classes), with 0 for a class that the model never saw."""
    return np.array([[each.get(name, 0.0) for each in cases] for name in CLASSES], float).T


def summary(figures: Scored) -> dict[str, Any]:
    """What commands print as JSON."""
    estimates = {"accuracy": figures.accuracy.overall, "balanced_accuracy": figures.balanced}
    return {
        "n": len(figures),
        **{name: each.value for name, each in estimates.items()},
        "auc": figures.auc,
        "intervals": {name: [each.low, each.high] for name, each in estimates.items()},
    }


def save(
    session: Session, model: Model, cases: Iterable[FrozenCase], probabilities: Probabilities
) -> None:
    """Cases that were erased meanwhile are left out."""
    kept = set(session.scalars(select(Case.id).where(among(session, Case.id, probabilities))))
    rows = [
        (case.case_id, case.label, case.source, case.group_id, probabilities[case.case_id])
        for case in cases
        if case.case_id in kept
    ]
    names = "case_id", "label", "source", "group_id", "probabilities"
    insert_rows(session, Score, names, rows, model_id=model.id)


def visible(session: Session, reviewer: User, model: Model, study_id: int) -> Visible:
    """The model's scores on one study's cases.

    Under an embargo there are none: the figures before and after a read differ by that one case.
    """
    require(reviewer, Role.REVIEWER)
    if under_embargo(session, reviewer, session.get_one(Study, study_id)):
        return Visible(scored([], {}), embargoed=True)
    aided = (Score.source == Source.CONSENSUS) & exists().where(
        Assignment.case_id == Score.case_id,
        Assignment.level == Level.EXPERT,
        Assignment.round == 1,
        Assignment.read_id.is_not(None),
        Assignment.unaided_read_id.is_(None),
    )
    flags = bit(masked(session, reviewer), 0) + bit(Case.patient.is_(None), 1) + bit(aided, 2)
    coded = place_in(CLASSES, Score.label), place_in(Source, Score.source)
    columns = Score.probabilities, flags, *coded, Score.group_id, Score.case_id
    listing = select(*map(joined, columns)).join_from(Score, Case)
    listing = listing.where(Score.model_id == model.id, unindexed(Case.study_id) == study_id)
    lines, *rest = session.execute(listing).one()
    bits, label, source, group, case_id = map(numbers, rest)
    chances = by_class(msgspec.json.Decoder().decode_lines(lines))
    order = case_id.argsort()
    shown = order[bits[order] & 1 == 0]
    return Visible(
        Scored(label, group, chances, case_id, source)[shown],
        masked=len(order) - len(shown),
        without_patient=int(np.count_nonzero(bits[shown] & 2)),
        aided=int(np.count_nonzero(bits[shown] & 4)),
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
