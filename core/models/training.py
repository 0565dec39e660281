"""Training on a snapshot, from its time estimate to the model's row. This imports torch."""

import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.curation.snapshots import FrozenCase
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.models import files, promotion, registry, scores
from polypdesk.core.models.orders import Order
from polypdesk.core.models.sources import examples_of, labelled_cases
from polypdesk.core.network.examples import Example
from polypdesk.core.network.outcome import Epoch, Progress, Trained
from polypdesk.core.network.timing import Forecast, forecast
from polypdesk.core.network.training import train
from polypdesk.core.report import Report, Watch
from polypdesk.db.statements import lock
from polypdesk.db.tables import Model, Snapshot, Study, User, random_code

ERASED = "A patient was erased after this training began. Start a new one."
STAGES = {"features": "Reading the frames", "training": "Training", "saving": "Saving the model"}


@dataclass
class Training:
    home: Home
    admin: User
    study: Study
    order: Order

    @cached_property
    def cases(self) -> list[FrozenCase]:
        with self.home.db.read() as session:
            return labelled_cases(session, self._snapshot(session))

    @cached_property
    def examples(self) -> list[Example]:
        cases = self.cases
        with self.home.db.read() as session:
            return examples_of(session, self.home, cases)

    @cached_property
    def forecast(self) -> Forecast:
        store, weights = registry.feature_store(self.home), self.home.settings.weights
        return forecast(self.examples, recipe=self.order.recipe, store=store, weights=weights)

    def run(
        self, watch: Watch, curves: Callable[[Sequence[Epoch]], None] = lambda curves: None
    ) -> Model:
        """Train and save a version, which goes live if it has earned it."""
        stages, total = self.forecast.stages, self.forecast.seconds
        watch.step(0, f"Expected to take {self.forecast.describe()}")

        def report(progress: Progress) -> None:
            place = list(STAGES).index(progress.stage)
            before = sum(stages[name] for name in list(STAGES)[:place])
            done = (before + progress.done * stages[progress.stage]) / total
            watch.step(0.98 * done, STAGES[progress.stage])
            curves(progress.curves)

        code, start = random_code("model"), time.monotonic()
        with self._working() as work:
            # Beside the checkpoints, so that a kill leaves no stray model behind.
            out = work / "model"
            for stale in work.glob("*model*"):
                shutil.rmtree(stale)
            trained = self._train(work, out, report)
            seconds = time.monotonic() - start
            model = self.register(trained, out, code=code, seconds=seconds, watch=watch)
        files.prune(self.home, self.study)
        return model

    def experiment(self, progress: Callable[[float], None]) -> Model:
        """Only score the recipe."""

        def report(now: Progress) -> None:
            progress((now.done + (now.stage != "features")) / 2)

        start = time.monotonic()
        with self._working() as work:
            trained = self._train(work, None, report)
            with self.home.db.write() as session:
                model = self._add(session, trained, time.monotonic() - start)
                model.has_weights = False
        return model

    def register(
        self, trained: Trained, folder: Path, *, code: str, seconds: float, watch: Watch
    ) -> Model:
        """Move a saved model into the registry, and judge it against the live one."""
        home, rows = self.home, scores.scored(self.cases, trained.cases)
        with home.db.read() as session:
            live = registry.live_model(session, self.study)
        verdict = promotion.judge(rows, self._rival(live, watch) if live else None)
        with home.db.write() as session:
            model = self._add(session, trained, seconds)
            model.code, model.version = code, registry.next_version(session, self.study)
            current = registry.live_model(session, self.study)
            if (current and current.id) != (live and live.id):
                reason = "It did not go live: the live model changed while they were compared."
                verdict = promotion.Verdict(False, reason)
            model.verdict = verdict.reason
            session.flush()
            if verdict.goes_live:
                promotion.promote(session, self.admin, model)
            notes = [f"Version {model.version} is trained. {verdict.reason}"]
            watch.finish(session, Report(added=1, notes=notes))
            registry.move_in(home, model, folder)
        return model

    def _rival(self, live: Model, watch: Watch) -> promotion.Rival:
        def report(done: float) -> None:
            watch.step(0.98 + 0.02 * done, "Comparing it with the live model")

        try:
            return promotion.Rival(live, scores.predict(self.home, live, self.cases, report))
        except Refused:  # damage to the live model's files must not cost the new one
            return promotion.Rival(live, {})

    def _add(self, session: Session, trained: Trained, seconds: float) -> Model:
        lock(session, self.study.id)
        metrics = {
            "cases": len(self.cases),
            "frames": len(self.examples),
            "boxes": sum(each.box is not None for each in self.examples),
            "seconds": seconds,
            "curves": [asdict(each) for each in trained.curves],
        }
        model = Model(
            study_id=self.study.id,
            snapshot_id=self._snapshot(session).id,
            automatic=self.order.automatic,
            recipe=asdict(self.order.recipe),
            seed=self.order.seed,
            classes=list(trained.card.classes),
            metrics=metrics,
        )
        session.add(model)
        session.flush()
        scores.save(session, model, self.cases, trained.cases)
        audit.record(
            session, self.admin, "model.trained", study_id=self.study.id, model_id=model.id
        )
        return model

    def _train(self, work: Path, out: Path | None, report: Callable[[Progress], None]) -> Trained:
        return train(
            self.examples,
            work=work,
            out=out,
            recipe=self.order.recipe,
            seed=self.order.seed,
            store=registry.feature_store(self.home),
            weights=self.home.settings.weights,
            progress=report,
        )

    @contextmanager
    def _working(self) -> Iterator[Path]:
        """An erasure does not wait for a command: it ends it, and what it made since goes too."""
        home, frames = self.home, [frame for case in self.cases for frame in case.frames]
        try:
            with files.checkpoints(home, self.study, self.order.recipe, self.order.seed) as work:
                yield work
        except Exception:
            with home.db.read() as session:
                self._snapshot(session)
            raise
        finally:
            if gone := [f.sha256 for f in frames if not home.image(f.sha256, f.format).exists()]:
                with home.db.write() as session:
                    files.erase(session, home, self.study, gone)

    def _snapshot(self, session: Session) -> Snapshot:
        snapshot = session.get_one(Snapshot, self.order.snapshot_id)
        if snapshot.altered_by_erasure:
            raise Refused(ERASED)
        return snapshot
