"""Labelling with suggestions and while a model trains; the audit and Classify in a large study.

It needs the pretrained ResNet50.
"""

import shutil
import statistics
from collections.abc import Callable, Iterator

import numpy as np
from sqlalchemy import select

from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, add_reads, empty_clinic, hd_jpeg
from benchmarks.labelling import gap_figures, key_to_paint
from benchmarks.meter import seconds
from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import orders, registry
from polypdesk.core.models.training import Training
from polypdesk.core.network.ranking import informativeness
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.report import Watch
from polypdesk.core.suggestions import classifying, inquiries, predicting, similar
from polypdesk.db.statements import insert_many
from polypdesk.db.tables import Case, Exposure, Frame, Job, Model, Study, Suggestion
from polypdesk.db.terms import JobState, Level, Role
from tests.harness.browser import chromium
from tests.harness.clinic import Clinic
from tests.harness.server import Server, until
from tests.models.trained import TINY, labelled

CASES = 400
CHANNELS = 1799  # of the default recipe's embedding


def measure(options: Options) -> Iterator[Figure]:
    with empty_clinic("sqlite") as clinic:
        study = clinic.study(experts=3, novices=0, quorum=1, suggestion="before the read")
        labelled(clinic, study, range(30))
        order = clinic.do(orders.prepare, OPERATOR, study, TINY)
        model = Training(clinic.home, OPERATOR, study, order).run(Watch())
        yield from labelling(clinic, study)
        yield from large_study(clinic, model, max(100, options.scaled(100_000)))


def labelling(clinic: Clinic, study: Study) -> Iterator[Figure]:
    add_reads(clinic, study, add_cases(clinic, study, CASES), [(clinic.user("x"), Level.EXPERT)])
    predicting.predict_all(clinic.home, study, Watch())
    for name in "first", "second":
        clinic.user(name, study)
    with Server(clinic.home.settings) as server, chromium() as browser:
        until(lambda: not clinic.all(select(Job).where(Job.state.in_(ledger.OPEN))))
        gaps = key_to_paint(browser, server, "first")
        assert len(clinic.all(select(Exposure))) >= len(gaps)
        yield from gap_figures("Key to next frame, suggestion first", gaps, 20, 50)
        job = clinic.do(orders.ask, OPERATOR, study, Kind.TRAINING)
        until(lambda: clinic.now(job).progress > 0.01, 120)
        gaps = key_to_paint(browser, server, "second")
        assert clinic.now(job).state == JobState.RUNNING, "training ended before the labelling did"
        yield from gap_figures("Key to next frame while a model trains", gaps, None, 100)


def large_study(clinic: Clinic, trained: Model, count: int) -> Iterator[Figure]:
    """The suggestions are made up, and contradict a fifth of the labels."""
    home, study = clinic.home, clinic.study("Large", experts=2, quorum=1)
    case_ids = add_cases(clinic, study, count)
    add_reads(clinic, study, case_ids, [(clinic.user("y"), Level.EXPERT)])
    model = Model(study_id=study.id, version=1, live=True, recipe={}, metrics={}, classes=[])
    random, classes = np.random.default_rng(0), trained.classes
    with home.db.write() as session:
        session.add(model)
        session.flush()
        rows = []
        listing = select(Case.id, Case.label, Frame.id).join(Frame).where(Case.study_id == study.id)
        for case_id, label, frame_id in session.execute(listing).all():
            weights = [1 + 2.5 * (each == label) for each in classes]
            chances = dict(zip(classes, random.dirichlet(weights).tolist(), strict=True))
            rows.append(
                {"model_id": model.id, "case_id": case_id, "frames": [frame_id]}
                | {"label": max(chances, key=chances.__getitem__), "probabilities": chances}
                | {"informativeness": informativeness(chances), "embedding": random.bytes(CHANNELS)}
            )
        insert_many(session, Suggestion, rows)
    shutil.copytree(registry.folder(home, trained), registry.folder(home, model))
    reviewer, reader = clinic.user("z", role=Role.REVIEWER), clinic.user("reader", study)
    first = clinic.do(protocol_of, study).model_copy(update={"informative_first": True})
    clinic.do(studies.change_protocol, OPERATOR, study, first)
    [case] = clinic.all(select(Case).filter_by(id=case_ids[0]))
    (picture := home.path / "picture.jpg").write_bytes(hd_jpeg(99))

    def read_a_hand() -> None:
        for turn in clinic.lease(reader, study).assignments[:1]:
            clinic.answer(reader, turn)

    def classify() -> None:
        classifying.Classifier(home, reviewer, study).classify(picture, "", for_page=True)

    def timed(job: str, work: Callable[[], object], target: int) -> Figure:
        median = statistics.median(seconds(work) for _ in range(5))
        return Figure(f"{job}, {count:,} cases", 1000 * median, "ms", target)

    do = clinic.do
    yield timed("Lease and read, informative first", read_a_hand, 100)
    yield timed("Next audit case", lambda: do(inquiries.upcoming, home, reviewer, study), 1000)
    yield timed("Similar cases", lambda: do(similar.nearest, reviewer, model.id, case), 1000)
    yield timed("Classify a 1080p frame, with a small model", classify, 1000)
