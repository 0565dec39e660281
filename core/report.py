"""What long work tells, such as an import: its progress on the way, and its outcome."""

from dataclasses import dataclass, field

from sqlalchemy.orm import Session


@dataclass(frozen=True)
class Refusal:
    file: str
    reason: str
    # Kept until an admin answers it on the Pathology page.
    question: bool = False


@dataclass
class Report:
    """`added` and `duplicates` count files, or the rows of a table."""

    added: int = 0
    duplicates: int = 0
    refused: list[Refusal] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    new_cases: int = 0
    new_frames: int = 0

    def refuse(self, file: str, reason: object) -> None:
        self.refused.append(Refusal(file, str(reason)))

    def note_some(self, what: str, names: list[str]) -> None:
        if names:
            more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
            self.notes.append(f"{what}: {', '.join(names[:3])}{more}.")


class Watch:
    """Follows long work. This one does nothing; a job or a terminal puts its own in its place."""

    def step(self, done: float, doing: str) -> None:
        """`done` runs from 0 to 1. `doing` is logged, so it names no file or patient."""

    def finish(self, session: Session, report: Report) -> None:
        """Called in the work's one transaction. To raise is to leave nothing of it behind."""
