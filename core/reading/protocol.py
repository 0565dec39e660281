"""How a study is read: by whom, how many must agree, and what they are asked."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from polypdesk.core.errors import Refused
from polypdesk.db.tables import ProtocolVersion, Study
from polypdesk.db.terms import Level

MAX_SEATS = 50
MAX_REPEAT_SHARE = 0.5

Seats = Annotated[int, Field(ge=0, le=MAX_SEATS)] | None
Asked = Literal["confidence", "nice", "sano", "wasp", "jnet", "kudo", "paris"]
Shown = Literal["before the read", "after the read", "after closing"]


class Preset(StrEnum):
    JUST_ME = "just-me"
    TEAM = "team"
    READER_STUDY = "reader-study"


class Protocol(BaseModel, frozen=True):
    preset: Preset
    # Reads a case from each level. None: everyone of that level reads everything.
    experts: Seats
    novices: Seats
    quorum: int = Field(ge=1, le=MAX_SEATS)
    fields: tuple[Asked, ...]
    hints: bool
    repeat_share: float = Field(ge=0, le=MAX_REPEAT_SHARE)
    suggestion: Shown
    # Deal first the cases on which the live model is most torn.
    informative_first: bool = False

    def seats(self, level: Level) -> int | None:
        return self.experts if level == Level.EXPERT else self.novices

    def describe(self) -> str:
        def panel(level: Level) -> str:
            seats = self.seats(level)
            return f"every {level}" if seats is None else f"{seats} {level}{'s' * (seats != 1)}"

        readers = " and ".join(panel(level) for level in Level if self.seats(level) != 0)
        rule = (
            "A majority of the experts sets the label"
            if self.quorum == 1
            else f"A majority of the experts, and at least {self.quorum}, sets the label"
        )
        if self.experts == 1:
            rule = "The expert's answer is the label"
        return f"Each case is read by {readers or 'nobody'}. {rule}, unless there is histology."


PRESETS = {
    Preset.JUST_ME: Protocol(
        preset=Preset.JUST_ME,
        experts=1,
        novices=0,
        quorum=1,
        fields=("nice", "sano", "wasp"),
        hints=True,
        repeat_share=0,
        suggestion="before the read",
    ),
    Preset.TEAM: Protocol(
        preset=Preset.TEAM,
        experts=2,
        novices=2,
        quorum=2,
        fields=("confidence", "nice", "sano", "wasp"),
        hints=True,
        repeat_share=0,
        suggestion="after the read",
    ),
    Preset.READER_STUDY: Protocol(
        preset=Preset.READER_STUDY,
        experts=None,
        novices=None,
        quorum=2,
        fields=("confidence", "nice", "sano", "wasp"),
        hints=False,
        repeat_share=0.1,
        suggestion="after closing",
    ),
}

CURRENT_PROTOCOL = (ProtocolVersion.study_id == Study.id) & (
    ProtocolVersion.version == Study.protocol_version
)


def protocol_of(session: Session, study: Study, version: int | None = None) -> Protocol:
    """A version never changes, so a session fetches it once."""
    key = study.id, version or study.protocol_version
    known: dict[tuple[int, int], Protocol] = session.info.setdefault("protocols", {})
    if key not in known:
        stored = session.get(ProtocolVersion, key)
        if stored is None:
            raise Refused(f"The study has no protocol version {version}.")
        known[key] = Protocol(**stored.terms)
    return known[key]
