"""The job that gives each case a suggestion by the live model, ahead of any reader."""

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from polypdesk.core.cores import THREADS
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs.kinds import Task
from polypdesk.core.models import registry
from polypdesk.core.models.sources import source_of
from polypdesk.core.network import predictor as network
from polypdesk.core.network.card import Card
from polypdesk.core.network.examples import Source
from polypdesk.core.network.ranking import informativeness
from polypdesk.core.report import Report, Watch
from polypdesk.core.suggestions import stored
from polypdesk.core.suggestions.pooling import pool
from polypdesk.db.statements import among, insert_many, lock
from polypdesk.db.tables import Assignment, Case, Frame, Image, Model, Prediction, Study, Suggestion
from polypdesk.db.terms import CaseStatus, Turn

# Cases a transaction: small, so that no reader's answer waits long for the database.
BATCH = 32
FORGOTTEN_AT_ONCE = 1000


@dataclass(frozen=True)
class Wanted:
    case_id: int
    code: str
    fold: int | None
    sources: dict[int, Source]


def run(task: Task) -> None:
    predict_all(task.home, task.study, task.watch)


def predict_all(home: Home, study: Study, watch: Watch) -> Report:
    """Stops early if another model goes live, since that queues a job of its own."""
    report = Report()
    with home.db.read() as session:
        model = registry.live_model(session, study)
        waiting = _lacking(session, home, model) if model else {}
    if model and waiting:
        predictor, total = registry.predictor(home, model), len(waiting)
        with ThreadPoolExecutor(THREADS) as threads:
            while waiting:
                watch.step(1 - len(waiting) / total, "Predicting")
                with home.db.read() as session:
                    if not session.scalar(select(Model.live).filter_by(id=model.id)):
                        break
                    batch = _wanted(session, home, model, _take(session, study, waiting))
                results = list(threads.map(partial(_predict, predictor, report), batch))
                made = [(case, said) for case, said in zip(batch, results, strict=True) if said]
                with home.db.write() as session:
                    report.added += _store(session, model, predictor.card, made)
    _forget_superseded(home, study)
    with home.db.write() as session:
        watch.finish(session, report)
    return report


def _lacking(session: Session, home: Home, model: Model) -> dict[int, None]:
    """In the order in which the queue deals them. Excluded cases too, as they may be put back."""
    shown = Case.status.in_([CaseStatus.ACTIVE, CaseStatus.EXCLUDED])
    listing = select(Case.id).where(Case.study_id == model.study_id, shown).order_by(Case.shuffle)
    case_ids = session.scalars(listing).all()
    done = stored.current(session, home, model, case_ids)
    return dict.fromkeys(case_id for case_id in case_ids if case_id not in done)


def _take(session: Session, study: Study, waiting: dict[int, None]) -> list[int]:
    """The next batch. Cases that readers hold come first."""
    held = select(Assignment.case_id).filter_by(study_id=study.id, turn=Turn.LEASED)
    urgent = dict.fromkeys(case_id for case_id in session.scalars(held) if case_id in waiting)
    batch = list(islice(urgent or waiting, BATCH))
    for case_id in batch:
        del waiting[case_id]
    return batch


def _wanted(session: Session, home: Home, model: Model, case_ids: Collection[int]) -> list[Wanted]:
    heads = registry.heads(session, home, model, case_ids)
    frames = select(Case.id, Case.code, Frame.id, Image.sha256, Image.format, Image.field)
    frames = frames.join_from(Case, Frame).join(Image).order_by(Frame.id)
    sources: dict[tuple[int, str], dict[int, Source]] = defaultdict(dict)
    rows = session.execute(frames.where(among(session, Case.id, heads), ~Frame.dropped))
    for case_id, code, frame_id, sha256, kind, field in rows:
        sources[case_id, code][frame_id] = source_of(home, sha256, kind, field)
    return [Wanted(*case, heads[case[0]], each) for case, each in sources.items()]


def _predict(
    predictor: network.Predictor, report: Report, case: Wanted
) -> list[network.Prediction]:
    try:
        return [predictor.predict(source, fold=case.fold) for source in case.sources.values()]
    except Refused as error:
        report.refuse(case.code, error)
        return []


def _store(
    session: Session, model: Model, card: Card, made: list[tuple[Wanted, list[network.Prediction]]]
) -> int:
    """Returns the number of frames stored."""
    lock(session, model.study_id)
    kept = select(Case.id).where(among(session, Case.id, [case.case_id for case, _ in made]))
    case_ids = set(session.scalars(kept))  # less any that were erased meanwhile
    _forget(session, model.id, case_ids)
    cases, frames = [], []
    for case, said in made:
        if case.case_id not in case_ids:
            continue
        verdict = pool(card, said)
        embedding = np.stack([each.embedding for each in said]).mean(axis=0)
        cases.append(
            vars(verdict)
            | {
                "model_id": model.id,
                "case_id": case.case_id,
                "held_out_fold": case.fold,
                "frames": list(case.sources),
                "informativeness": informativeness(verdict.probabilities),
                "embedding": stored.pack_embedding(embedding),
            }
        )
        frames += [
            {
                "model_id": model.id,
                "frame_id": frame_id,
                "probabilities": each.probabilities,
                "heat": stored.pack_heat(each.heat),
            }
            for frame_id, each in zip(case.sources, said, strict=True)
        ]
    insert_many(session, Suggestion, cases)
    insert_many(session, Prediction, frames)
    return len(frames)


def _forget_superseded(home: Home, study: Study) -> None:
    resting = select(Model.id).filter_by(study_id=study.id, live=False)
    with home.db.read() as session:
        model_ids = session.scalars(resting).all()
    for model_id in model_ids:
        some = select(Suggestion.case_id).where(Suggestion.model_id.in_(resting))
        some = some.filter_by(model_id=model_id).limit(FORGOTTEN_AT_ONCE)
        while True:
            with home.db.write() as session:
                if not (case_ids := session.scalars(some).all()):
                    break
                _forget(session, model_id, case_ids)


def _forget(session: Session, model_id: int, case_ids: Collection[int]) -> None:
    frames = select(Frame.id).where(among(session, Frame.case_id, case_ids))
    connection = session.connection()
    connection.execute(
        delete(Prediction).filter_by(model_id=model_id).where(Prediction.frame_id.in_(frames))
    )
    cases = among(session, Suggestion.case_id, case_ids)
    connection.execute(delete(Suggestion).filter_by(model_id=model_id).where(cases))
