"""The jobs of models, each in a process of its own."""

from collections.abc import Sequence

import msgspec

from polypdesk.core.intake import uploads
from polypdesk.core.jobs.kinds import Task
from polypdesk.core.models import experiments, registry, testing, transfer
from polypdesk.core.models.orders import CURVES, Order
from polypdesk.core.models.training import Training
from polypdesk.core.network.outcome import Epoch
from polypdesk.core.report import Report
from polypdesk.core.studies import get_study


def train(task: Task) -> None:
    path, written = task.home.scratch(task.job.code) / CURVES, 0

    def show(curves: Sequence[Epoch]) -> None:
        nonlocal written
        if len(curves) > written:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_bytes(msgspec.json.encode(curves))
            path.with_suffix(".part").replace(path)
            written = len(curves)

    Training(task.home, task.user, task.study, Order.of(task.job)).run(task.watch, show)


def estimate(task: Task) -> None:
    _, note = experiments.estimate(task.home, task.user, task.study, Order.of(task.job))
    with task.home.db.write() as session:
        task.watch.finish(session, Report(added=1, notes=[note]))


def compare(task: Task) -> None:
    experiments.run(task.home, task.user, task.study, Order.of(task.job), task.watch)


def test(task: Task) -> None:
    with task.home.db.read() as session:
        model = registry.get_model(session, task.user, task.study, task.job.arguments["model"])
        other = get_study(session, task.user, task.job.arguments["on"])
    testing.run(task.home, task.user, model, other, task.watch)


def take_in(task: Task) -> None:
    upload = task.job.arguments["upload"]
    path = transfer.uploaded(task.home, task.user, upload)
    transfer.take_in(task.home, task.user, task.study, path, task.watch)
    uploads.discard(task.home, upload)
