"""Where text is burnt into pictures. Only places are kept, never what the text says."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, owned_by, random_code, refers_to


class Scan(Base):
    """An image that has been searched for text."""

    __tablename__ = "scans"

    image_id: Mapped[int] = owned_by("images", primary_key=True)
    # Each is x, y, width, height in upright uncropped pixels, and whether it could be read.
    lines: Mapped[list[dict[str, int]]]


class DrawnMask(Base):
    """Drawn by an admin, on one image or on every frame of a screen layout in the study."""

    __tablename__ = "drawn_masks"

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("mask"))
    study_id: Mapped[int] = refers_to("studies")
    # Null for a layout's mask, which must outlive the erasure of the frame it was drawn on.
    image_id: Mapped[int | None] = owned_by("images", index=True)
    # The picture's width and height, then its field of view.
    layout: Mapped[list[int]]
    box: Mapped[list[int]]
    created_at: Mapped[datetime] = mapped_column(default=now)
