"""Snapshots, the models trained on them, and their predictions."""

from datetime import datetime
from typing import Any

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, owned_by, random_code, refers_to
from polypdesk.db.terms import Answer, CaseStatus, Finding, Source


class Snapshot(Base):
    __tablename__ = "snapshots"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = refers_to("studies")
    sha256: Mapped[str]
    protocol_version: Mapped[int] = mapped_column(default=1)
    exported_at: Mapped[datetime | None]
    altered_by_erasure: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class SnapshotCase(Base):
    __tablename__ = "snapshot_cases"

    snapshot_id: Mapped[int] = owned_by("snapshots", primary_key=True)
    case_id: Mapped[int] = owned_by("cases", primary_key=True, index=True)
    label: Mapped[Answer | None]
    source: Mapped[Source]
    status: Mapped[CaseStatus] = mapped_column(default=CaseStatus.ACTIVE)
    group_id: Mapped[int]
    fold: Mapped[int | None]
    # The newest row of the case's reading history.
    last_read_id: Mapped[int] = mapped_column(default=0)
    # The frames with their crops and masks, and the ids of the reads, which hold the boxes.
    contents: Mapped[dict[str, Any]]


class Model(Base):
    __tablename__ = "models"

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("model"))
    study_id: Mapped[int] = refers_to("studies")
    # Null for a model that was trained elsewhere.
    snapshot_id: Mapped[int | None] = refers_to("snapshots")
    # Counts from 1 in each study. Null for an experiment, which is scored and never saved.
    version: Mapped[int | None]
    has_weights: Mapped[bool] = mapped_column(default=True)
    # Started by new labels, not by a person.
    automatic: Mapped[bool] = mapped_column(default=False)
    recipe: Mapped[dict[str, Any]]
    seed: Mapped[int] = mapped_column(default=0)
    classes: Mapped[list[str]]
    # How training went: its curves, size and time. Figures are worked out from the scores.
    metrics: Mapped[dict[str, Any]]
    # Why it did or did not go live. It holds no figure, so it is safe under any mask.
    verdict: Mapped[str] = mapped_column(default="")
    went_live_at: Mapped[datetime | None]
    live: Mapped[bool] = mapped_column(default=False)
    trained_on_erased: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)


class Score(Base):
    """A model's probabilities for a labelled case that it did not learn from.

    They are out-of-fold, or from a test on a study. The label and group are as they were then.
    """

    __tablename__ = "scores"

    model_id: Mapped[int] = owned_by("models", primary_key=True)
    case_id: Mapped[int] = owned_by("cases", primary_key=True, index=True)
    label: Mapped[Answer]
    source: Mapped[Source]
    group_id: Mapped[int]
    probabilities: Mapped[dict[str, Any]]


class Prediction(Base):
    """The live model's output on a frame. It is stored and forgotten with its case's suggestion."""

    __tablename__ = "predictions"

    model_id: Mapped[int] = owned_by("models", primary_key=True)
    frame_id: Mapped[int] = owned_by("frames", primary_key=True, index=True)
    probabilities: Mapped[dict[str, Any]]
    # A square grid over the field of view, a byte a cell.
    heat: Mapped[bytes]


class Suggestion(Base):
    """A case's predictions, pooled."""

    __tablename__ = "suggestions"
    __table_args__ = (Index(None, "model_id", "informativeness", "case_id"),)

    model_id: Mapped[int] = owned_by("models", primary_key=True)
    case_id: Mapped[int] = owned_by("cases", primary_key=True, index=True)
    # The fold whose head made it; null when the case's group was never trained on.
    held_out_fold: Mapped[int | None]
    frames: Mapped[list[int]]
    label: Mapped[Answer]
    probabilities: Mapped[dict[str, Any]]
    unsure: Mapped[str | None]
    informativeness: Mapped[float]
    embedding: Mapped[bytes]


class Inquiry(Base):
    """A reviewer's look at a label that the model contradicts."""

    __tablename__ = "inquiries"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = owned_by("cases", index=True)
    model_id: Mapped[int] = owned_by("models")
    reviewer_id: Mapped[int] = refers_to("users")
    # What the reviewer answered before they were shown the label or the model.
    answer: Mapped[Answer]
    # Null until they have judged. The case stays out of the audit while it has `label_after`.
    finding: Mapped[Finding | None]
    label_after: Mapped[Answer | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
