"""What readers were given, what they answered, and what they had seen."""

from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, owned_by, refers_to
from polypdesk.db.terms import Answer, Level, ReadKind, Turn


class Read(Base):
    """Append-only: a change, a skip and an undo are each a new row."""

    __tablename__ = "reads"
    __table_args__ = (UniqueConstraint("case_id", "reader_id", "client_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = owned_by("cases")
    reader_id: Mapped[int] = refers_to("users")
    client_id: Mapped[str]
    sequence: Mapped[int]
    round: Mapped[int]
    level: Mapped[Level]
    # Null for an imported read, which was made under no protocol of ours.
    protocol_version: Mapped[int | None]
    kind: Mapped[ReadKind]
    answer: Mapped[Answer | None]
    aided: Mapped[bool]
    # Holds exactly the findings that were asked: a key that is absent was not asked.
    findings: Mapped[dict[str, str]]
    frames_seen: Mapped[list[int]]
    frames_without_lesion: Mapped[list[int]]
    # Each is frame, x, y, width, height, in upright uncropped pixels.
    boxes: Mapped[list[dict[str, int]]]
    note: Mapped[str | None]
    flagged: Mapped[bool]
    seconds: Mapped[float | None]
    made_at: Mapped[datetime | None]
    stored_at: Mapped[datetime] = mapped_column(default=now)


class Assignment(Base):
    """One reader's turn at one case in one round: first the lease, then which read stands."""

    __tablename__ = "assignments"
    __table_args__ = (
        UniqueConstraint("case_id", "reader_id", "round"),
        Index(None, "study_id", "reader_id", "turn"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = refers_to("studies")
    case_id: Mapped[int] = owned_by("cases")
    reader_id: Mapped[int] = refers_to("users")
    round: Mapped[int]
    level: Mapped[Level]
    turn: Mapped[Turn]
    # All that the reader's browser knows the case by. A repeat has a ticket of its own.
    ticket: Mapped[str | None] = mapped_column(unique=True)
    # The frames as served, so that a read's frame numbers keep their meaning.
    frames: Mapped[list[int] | None]
    leased_at: Mapped[datetime | None]
    expires_at: Mapped[datetime | None]
    # A waiting repeat is due at this Enrolment.answered, or at this time.
    due_count: Mapped[int | None]
    due_at: Mapped[datetime | None]
    # The highest Read.sequence stored, and the answers that stand.
    sequence: Mapped[int] = mapped_column(default=0)
    # No foreign keys: a read goes only with its case, which takes this row too. Each would need an
    # index, or erasure would scan the table for every read, and imports would take a tenth longer.
    read_id: Mapped[int | None]
    unaided_read_id: Mapped[int | None]


class Exposure(Base):
    """The first time that a user was shown something that could sway their read of a case.

    The first suggestion has a row of its own, since it alone lifts no mask.
    """

    __tablename__ = "exposures"

    case_id: Mapped[int] = owned_by("cases", primary_key=True)
    user_id: Mapped[int] = refers_to("users", primary_key=True, index=True)
    where: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
