"""What an admin asks to have exported. The command line imports this, so it stays light."""

from dataclasses import dataclass
from enum import StrEnum

from polypdesk.core.errors import Refused
from polypdesk.db.terms import Answer, Light, Source


class Format(StrEnum):
    TABLE = "table"
    XLSX = "xlsx"
    PARQUET = "parquet"
    IMAGEFOLDER = "imagefolder"
    LABEL_STUDIO = "label-studio"
    CVAT = "cvat"
    BLIND = "blind"

    @property
    def tabular(self) -> bool:
        return self in (Format.TABLE, Format.XLSX, Format.PARQUET)


@dataclass(frozen=True)
class Filter:
    """Each part that is not empty narrows the export."""

    labels: tuple[Answer, ...] = ()
    sources: tuple[Source, ...] = ()
    # Only frames in these lights, and only the cases that have one.
    lights: tuple[Light, ...] = ()


@dataclass(frozen=True)
class Order:
    format: Format = Format.TABLE
    identified: bool = False
    labels_only: bool = False
    filter: Filter = Filter()
    # The name of an earlier snapshot, in place of the study as it stands.
    snapshot: str | None = None

    def __post_init__(self) -> None:
        if self.snapshot is not None and self.filter != Filter():
            raise Refused("A snapshot is exported whole. Give a snapshot or a filter, not both.")
        if self.format == Format.BLIND and self.identified:
            raise Refused("A blind export cannot be identified: names often tell the diagnosis.")
        if self.format == Format.BLIND and self.labels_only:
            raise Refused("A blind export holds images and no labels, so it cannot be labels only.")

    @property
    def with_pixels(self) -> bool:
        return not (self.format.tabular or self.labels_only)

    @property
    def masked(self) -> bool:
        return self.with_pixels and not self.identified
