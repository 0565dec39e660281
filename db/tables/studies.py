"""Studies, their protocols and their readers."""

import secrets
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, random_code, refers_to
from polypdesk.db.terms import Level


class Study(Base):
    __tablename__ = "studies"

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("study"))
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    # Keys the patient pseudonyms of exports.
    secret: Mapped[str] = mapped_column(default=secrets.token_hex)
    protocol_version: Mapped[int] = mapped_column(default=1)
    closed: Mapped[bool] = mapped_column(default=False)
    # New labels after which a training starts by itself: 0 for never, null for the preset's number.
    retrain_after: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class ProtocolVersion(Base):
    __tablename__ = "protocol_versions"

    study_id: Mapped[int] = refers_to("studies", primary_key=True)
    version: Mapped[int] = mapped_column(primary_key=True)
    terms: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Enrolment(Base):
    __tablename__ = "enrolments"

    study_id: Mapped[int] = refers_to("studies", primary_key=True)
    user_id: Mapped[int] = refers_to("users", primary_key=True)
    level: Mapped[Level]
    active: Mapped[bool] = mapped_column(default=True)
    # How many cases the reader has answered, by which hidden repeats are spaced.
    answered: Mapped[int] = mapped_column(default=0)
    # Where in Case.shuffle the queue last found work for this reader.
    cursor: Mapped[float] = mapped_column(default=0.0)
