"""Which reads to analyse, and how to count them. The page, downloads and command share this."""

import datetime as dt
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from polypdesk.core.agreement.subjects import DIAGNOSIS, SUBJECTS
from polypdesk.core.errors import Refused
from polypdesk.db.terms import Level, Light


class Selection(BaseModel, frozen=True, extra="forbid"):
    subject: str = DIAGNOSIS
    level: Level | None = None
    light: Light | None = None
    confidence: Literal["high", "low"] | None = None
    # Both days are included.
    since: dt.date | None = None
    until: dt.date | None = None
    date_of: Literal["procedure", "read"] = "procedure"
    polyps_only: bool = False
    count_cannot_assess: bool = False
    serrated_neoplastic: bool = True
    # Whether readers go by their names, or by level and number.
    identified: bool = False

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(dict(given))
        except ValidationError as error:
            first = error.errors()[0]
            raise Refused(f"{first['loc'][0]}: {first['msg']}.") from None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subject not in SUBJECTS:
            raise Refused(f"There is no such scheme. Choose from {', '.join(SUBJECTS)}.")
        if self.since and self.until and self.since > self.until:
            raise Refused("The first date is after the last. Swap them.")
        return self

    def query(self) -> dict[str, Any]:
        """What differs from the defaults, for an address."""
        return self.model_dump(mode="json", exclude_defaults=True)

    def describe(self) -> list[str]:
        """Each filter that is set, in words."""
        span = [f"from {self.since}"] * bool(self.since) + [f"to {self.until}"] * bool(self.until)
        filters = (
            (self.level, f"{self.level}s"),
            (self.light, f"cases with a frame in {self.light}"),
            (self.confidence, f"reads made with {self.confidence} confidence"),
            (span, f"{self.date_of}s dated {' '.join(span)}"),
            (self.polyps_only, "polyps"),
        )
        return [words for is_set, words in filters if is_set]
