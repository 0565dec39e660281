"""Practice. Its answers are kept apart from reads, so that no figure of a study can count them."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, owned_by, refers_to
from polypdesk.db.terms import Answer


class Attempt(Base):
    """One teaching case dealt to one reader. It is answered once."""

    __tablename__ = "attempts"
    __table_args__ = (Index(None, "study_id", "reader_id"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = refers_to("studies")
    case_id: Mapped[int] = owned_by("cases", index=True)
    reader_id: Mapped[int] = refers_to("users")
    # All that the reader's browser knows the case by.
    ticket: Mapped[str] = mapped_column(unique=True)
    answer: Mapped[Answer | None]
    findings: Mapped[dict[str, str]] = mapped_column(default=dict)
    # The reader had been shown the case's label before, in practice or elsewhere.
    aided: Mapped[bool] = mapped_column(default=False)
    answered_at: Mapped[datetime | None]
