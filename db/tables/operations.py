"""Jobs and the audit trail."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, random_code, refers_to
from polypdesk.db.terms import JobState


class Job(Base):
    __tablename__ = "jobs"

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("job"))
    kind: Mapped[str]
    study_id: Mapped[int | None] = refers_to("studies")
    user_id: Mapped[int | None] = refers_to("users")
    # Ids only. What names a file or a patient lies in the job's folder.
    arguments: Mapped[dict[str, Any]]
    state: Mapped[JobState] = mapped_column(default=JobState.QUEUED, index=True)
    attempt: Mapped[int] = mapped_column(default=1)
    progress: Mapped[float] = mapped_column(default=0.0)
    log: Mapped[list[str]] = mapped_column(default=list)
    outcome: Mapped[dict[str, Any] | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class Worker(Base):
    """A worker's heartbeat, by which the others know to take over its jobs."""

    __tablename__ = "workers"

    name: Mapped[str] = mapped_column(primary_key=True)
    queues: Mapped[list[str]] = mapped_column(default=list)
    seen_at: Mapped[datetime]


class AuditEvent(Base):
    """Ids only. A null user is the operator, on the command line."""

    __tablename__ = "audit_events"
    __table_args__ = (
        Index(None, "created_at"),
        Index(None, "action", "created_at"),
        Index(None, "user_id", "created_at"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int | None] = refers_to("users")
    action: Mapped[str]
    subjects: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=now)
