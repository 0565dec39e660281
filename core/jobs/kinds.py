"""The kinds of job. A new kind is one entry here, and the function that the entry names."""

from dataclasses import dataclass
from enum import StrEnum
from pkgutil import resolve_name
from typing import Self

from polypdesk.core.home import Home
from polypdesk.core.report import Watch
from polypdesk.db.tables import Job, Study, User


@dataclass(frozen=True)
class Task:
    """What a kind's function is given. It ends by calling `watch.finish`, or by raising."""

    home: Home
    user: User
    job: Job
    watch: Watch
    chosen: Study | None

    @property
    def study(self) -> Study:
        assert self.chosen, "this job was asked for without a study"
        return self.chosen


class Kind(StrEnum):
    """A title, a queue, a function, and what its report counts.

    A worker runs one job of each queue at a time, so a kind waits only behind its own queue.
    The function is named, not imported, so that only the job's own process loads what it needs.
    """

    FRAMES = "Import frames", "imports", "intake.orders:carry_out", "file"
    READS = "Import reads", "tables", "intake.orders:carry_out", "read"
    HISTOLOGY = "Import pathology", "tables", "intake.orders:carry_out", "row"
    EXPORT = "Export", "exports", "exports.stored:write", "export"
    TRAINING = "Train a model", "training", "models.jobs:train", "model"
    ESTIMATE = "Estimate a training", "training", "models.jobs:estimate", "estimate"
    EXPERIMENTS = "Compare recipes", "training", "models.jobs:compare", "experiment"
    MODEL_TEST = "Test a model", "training", "models.jobs:test", "score"
    MODEL_IMPORT = "Import a model", "training", "models.jobs:take_in", "model"
    PREDICT = "Work out suggestions", "predict", "suggestions.predicting:run", "frame"
    SCAN = "Find burnt-in text", "scans", "masking.scanning:carry_out", "image"
    PLAYBACK = "Prepare videos for playing", "playback", "playback:prepare_all", "video"

    queue: str
    function: str
    noun: str

    def __new__(cls, title: str, queue: str = "", function: str = "", noun: str = "") -> Self:
        kind = str.__new__(cls, title)
        kind._value_, kind.queue, kind.function, kind.noun = title, queue, function, noun
        return kind

    def run(self, task: Task) -> None:
        resolve_name(f"polypdesk.core.{self.function}")(task)
