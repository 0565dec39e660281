"""Users and their ways in. Only hashes of passwords and tokens are stored."""

from datetime import datetime

from sqlalchemy import ColumnElement, UniqueConstraint
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from polypdesk.db.tables.base import Base, now, random_code, refers_to
from polypdesk.db.terms import Role


class User(Base):
    __tablename__ = "users"
    __table_args__ = (UniqueConstraint("issuer", "subject"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    code: Mapped[str] = mapped_column(unique=True, default=lambda: random_code("reader"))
    name: Mapped[str]
    folded_name: Mapped[str] = mapped_column(unique=True)
    role: Mapped[Role]
    password_hash: Mapped[str | None]
    # Who they are to the single sign-on provider. A user has this or a password, never both.
    issuer: Mapped[str | None]
    subject: Mapped[str | None]
    active: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @hybrid_property
    def joined(self) -> bool:
        """Whether they have a way to sign in, as an imported or invited reader has not."""
        return self.password_hash is not None or self.subject is not None

    @joined.inplace.expression
    @classmethod
    def _joined(cls) -> ColumnElement[bool]:
        return cls.password_hash.is_not(None) | cls.subject.is_not(None)


class SignIn(Base):
    __tablename__ = "sign_ins"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int] = refers_to("users", index=True)
    started_at: Mapped[datetime] = mapped_column(default=now)
    active_at: Mapped[datetime] = mapped_column(default=now)


class Link(Base):
    """A one-time link that sets a user's password or, with no user, creates the first admin."""

    __tablename__ = "links"

    token_hash: Mapped[str] = mapped_column(primary_key=True)
    user_id: Mapped[int | None] = refers_to("users")
    expires_at: Mapped[datetime]


class Guesses(Base):
    """Recent failed sign-ins for one name, or from one address."""

    __tablename__ = "guesses"

    key_hash: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
    last_at: Mapped[datetime]
