"""Cases and the pixels that they are made of."""

import datetime as dt
import random

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, owned_by, random_code, refers_to
from polypdesk.db.terms import Answer, CaseStatus, Light, Source


class Case(Base):
    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("study_id", "name"),
        Index(None, "study_id", "status", "shuffle"),
        Index(None, "study_id", "status", "doubt", "shuffle"),
        Index(None, "study_id", "status", "teaching"),
        Index(None, "study_id", "patient"),
        # The audit trail outlives an erased case, so its id must never be given out again.
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("case"))
    study_id: Mapped[int] = refers_to("studies")
    name: Mapped[str]
    status: Mapped[CaseStatus] = mapped_column(default=CaseStatus.ACTIVE)
    # A random place in the study: import order often follows the diagnosis.
    shuffle: Mapped[float] = mapped_column(default=random.SystemRandom().random)
    patient: Mapped[str | None]
    date: Mapped[dt.date | None]
    specimen: Mapped[str | None]
    site: Mapped[str | None]
    size_mm: Mapped[float | None]
    # The stretch of video that the case was cut from.
    clip_id: Mapped[int | None] = refers_to("clips", index=True)
    start: Mapped[float | None]
    end: Mapped[float | None]
    # Expert reads that a reviewer asked for beyond the protocol.
    extra_reads: Mapped[int] = mapped_column(default=0)
    # The lowest case id in its group; null for a case that is a group by itself.
    group_id: Mapped[int | None]
    fold: Mapped[int | None]
    # Set aside for practice, and so no longer given to novices to read.
    teaching: Mapped[bool] = mapped_column(default=False)
    # The curated label, and curation.doubts.Doubt. Written by curation.labels.refresh alone.
    doubt: Mapped[int] = mapped_column(default=0)
    label: Mapped[Answer | None]
    source: Mapped[Source] = mapped_column(default=Source.NONE)
    created_at: Mapped[dt.datetime] = mapped_column(default=now)


class CaseChange(Base):
    """An exclusion, merge, split or edit, for the case's history. Append-only."""

    __tablename__ = "case_changes"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = owned_by("cases", index=True)
    user_id: Mapped[int | None] = refers_to("users")
    what: Mapped[str]
    # For a merge or a split, the case that this one was made from.
    parent_id: Mapped[int | None] = owned_by("cases", index=True)
    created_at: Mapped[dt.datetime] = mapped_column(default=now)

    @staticmethod
    def made_by(how: str) -> str:
        """`what`, for a case that was "Merged" or "Split" from its parent."""
        return f"{how} from an earlier case"


class Image(Base):
    __tablename__ = "images"

    id: Mapped[int] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(unique=True)
    format: Mapped[str]
    width: Mapped[int]
    height: Mapped[int]
    # The field of view: x, y, width, height.
    field: Mapped[list[int]]
    likeness: Mapped[bytes]


class Frame(Base):
    __tablename__ = "frames"
    __table_args__ = (UniqueConstraint("case_id", "image_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("frame"))
    case_id: Mapped[int] = owned_by("cases")
    image_id: Mapped[int] = refers_to("images", index=True)
    file: Mapped[str]
    clip_id: Mapped[int | None] = refers_to("clips", index=True)
    time: Mapped[float | None]
    light: Mapped[Light] = mapped_column(default=Light.UNKNOWN)
    magnified: Mapped[bool | None]
    # A dropped frame is no longer shown, but earlier reads still name it.
    dropped: Mapped[bool] = mapped_column(default=False)


class Clip(Base):
    """A source video: one lesion, or a whole procedure to be cut into cases."""

    __tablename__ = "clips"
    __table_args__ = (UniqueConstraint("study_id", "sha256"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("clip"))
    study_id: Mapped[int] = refers_to("studies")
    sha256: Mapped[str]
    name: Mapped[str]
    file: Mapped[str]
    seconds: Mapped[float]
    field: Mapped[list[int]]
    patient: Mapped[str | None]
    date: Mapped[dt.date | None]
    light: Mapped[Light] = mapped_column(default=Light.UNKNOWN)


class Moment(Base):
    """The best frame of one second of a clip, as the contact sheet shows it."""

    __tablename__ = "moments"

    clip_id: Mapped[int] = owned_by("clips", primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    time: Mapped[float]
    quality: Mapped[float]
    usable: Mapped[bool]
    frozen: Mapped[bool]
    likeness: Mapped[bytes]
