"""What all tables share: named constraints, column types, random codes and the clock."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, Double, Enum, ForeignKey, MetaData, Text
from sqlalchemy import TypeDecorator as Decorated
from sqlalchemy.orm import DeclarativeBase, MappedColumn, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


def random_code(prefix: str) -> str:
    """An id that may reach a reader or an export. Its letter keeps it text in a spreadsheet."""
    return f"{prefix}_{secrets.token_hex(8)}"


class Instant(Decorated[datetime]):
    """An aware time, kept as UTC, since SQLite stores no zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC).replace(tzinfo=None) if value else None

    def bind_processor(self, dialect: Dialect) -> Callable[[datetime | None], Any] | None:
        """On SQLite, the text that `impl` would write, made several times faster."""
        if dialect.name != "sqlite":
            return super().bind_processor(dialect)
        return lambda value: value and value.astimezone(UTC).isoformat(" ", "microseconds")[:26]

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.replace(tzinfo=UTC) if value else None


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        datetime: Instant,
        StrEnum: Enum(
            StrEnum, native_enum=False, length=24, values_callable=lambda e: [m.value for m in e]
        ),
        list[int]: JSON,
        list[str]: JSON,
        list[dict[str, int]]: JSON,
        dict[str, str]: JSON,
        dict[str, Any]: JSON,
    }


def owned_by(table: str, **options: Any) -> MappedColumn[Any]:
    """A reference whose row goes when its owner is erased."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), **options)


def refers_to(table: str, **options: Any) -> MappedColumn[Any]:
    return mapped_column(ForeignKey(f"{table}.id"), **options)
