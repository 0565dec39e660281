"""Pathology and reviewers' decisions."""

import datetime as dt

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, owned_by, refers_to
from polypdesk.db.terms import Answer, Verdict


class Histology(Base):
    """Append-only; the last row stands. With no answer, it says that there is no histology."""

    __tablename__ = "histology"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = owned_by("cases", index=True)
    text: Mapped[str]
    answer: Mapped[Answer | None]
    subtype: Mapped[str | None]
    grade: Mapped[str | None]
    # The wording was not understood, and the admin has yet to say what it means.
    unknown_wording: Mapped[bool] = mapped_column(default=False)
    # From a sheet, as opposed to typed on the case's page.
    imported: Mapped[bool] = mapped_column(default=False)
    user_id: Mapped[int | None] = refers_to("users")
    created_at: Mapped[dt.datetime] = mapped_column(default=now)


class Wording(Base):
    """What an admin said that an unknown pathology wording means."""

    __tablename__ = "wordings"

    # A hash, since pathology text may name a patient and this row outlives an erasure.
    wording_hash: Mapped[str] = mapped_column(primary_key=True)
    answer: Mapped[Answer | None]


class PathologyLine(Base):
    """A pathology row whose case the admin had to pick, or has yet to."""

    __tablename__ = "pathology_lines"
    __table_args__ = (UniqueConstraint("study_id", "identity"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = refers_to("studies")
    # A hash of what names the specimen, by which a later import of the sheet finds this row.
    identity: Mapped[str]
    case_name: Mapped[str | None]
    patient: Mapped[str | None]
    date: Mapped[dt.date | None]
    specimen: Mapped[str | None]
    site: Mapped[str | None]
    text: Mapped[str]
    case_ids: Mapped[list[int]]
    # Why it waits for the admin; null once it is settled or dismissed.
    question: Mapped[str | None]


class Decision(Base):
    """Append-only; the last row stands. With no answer, it withdraws the earlier one."""

    __tablename__ = "decisions"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = owned_by("cases", index=True)
    reviewer_id: Mapped[int] = refers_to("users")
    verdict: Mapped[Verdict] = mapped_column(default=Verdict.DECIDED)
    answer: Mapped[Answer | None]
    reason: Mapped[str]
    # The newest read that the reviewer had before them, and how many experts had answered.
    last_read_id: Mapped[int] = mapped_column(default=0)
    votes: Mapped[int] = mapped_column(default=0)
    # The histology that the reviewer had before them, and whether it describes other tissue.
    histology_id: Mapped[int | None] = owned_by("histology", index=True)
    sets_histology_aside: Mapped[bool] = mapped_column(default=False)
    reviewer_also_read: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[dt.datetime] = mapped_column(default=now)


class Hold(Base):
    """The case that a reviewer has on screen. Other reviewers are given other cases first."""

    __tablename__ = "holds"

    study_id: Mapped[int] = refers_to("studies", primary_key=True)
    reviewer_id: Mapped[int] = refers_to("users", primary_key=True)
    case_id: Mapped[int] = owned_by("cases")
    expires_at: Mapped[dt.datetime]
