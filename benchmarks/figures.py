"""What a benchmark is given, and what it yields."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    data: Path | None = None  # real frames, laid out as docs/benchmarks.md says
    label_studio: Path | None = None  # its program, in an environment of its own
    scale: float = 1.0  # below 1 for a quick trial, whose figures are not held to the targets

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))


@dataclass(frozen=True)
class Figure:
    job: str
    ours: float
    unit: str
    target: float | None = None
    megabytes: float | None = None  # at the peak
    peer: str = ""
    theirs: float | None = None
    more_is_better: bool = False
    setting: str = ""  # figures that differ only in this stand side by side

    @property
    def ratio(self) -> float | None:
        """How many times better than the peer."""
        if self.theirs is None:
            return None
        return self.ours / self.theirs if self.more_is_better else self.theirs / self.ours

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        return self.ours < self.target if self.more_is_better else self.ours > self.target
