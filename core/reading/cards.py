"""All that a reader's browser is told about a case. Nothing else about it may reach a reader."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, exists, select
from sqlalchemy.orm import Session, aliased

from polypdesk.core.errors import NotFound
from polypdesk.core.reading.hints import Hint, hint
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.reading.schemes import NOT_ANSWERED
from polypdesk.db.statements import rows_among
from polypdesk.db.tables import Assignment, Case, Enrolment, Frame, Image, Read, Study, User
from polypdesk.db.terms import CaseStatus, Light, Turn

# How far back a reader can go. It is less than the gap before a hidden repeat.
RECENT = 20
NOT_YOURS = "This case is not in your queue."

_TICKET = (
    select(Assignment)
    .join(Case)
    .join(Enrolment, Enrolment.study_id == Assignment.study_id)
    .where(
        Assignment.ticket == bindparam("ticket"),
        Assignment.reader_id == bindparam("reader"),
        Enrolment.user_id == Assignment.reader_id,
        Enrolment.active,
        Case.status == CaseStatus.ACTIVE,
    )
)
_PICTURE = Image.sha256, Image.format, Image.width, Image.height, Image.field
_IMAGES = (
    _TICKET.with_only_columns(Assignment.frames, Frame.id, *_PICTURE)
    .join(Frame, Frame.case_id == Assignment.case_id)
    .join(Image, Image.id == Frame.image_id)
)
_VIEWS = (
    select(Frame.id, Image.field, Frame.light, Frame.magnified, Case.clip_id)
    .join_from(Frame, Image)
    .join(Case)
)


@dataclass(frozen=True)
class View:
    width: int
    height: int
    light: Light
    magnified: bool | None


@dataclass(frozen=True)
class Card:
    ticket: str
    sequence: int
    frames: list[View]
    playable: bool
    # The reader's own standing read, on a case that they can go back to.
    own: dict[str, Any] | None = None


def cards(session: Session, assignments: Sequence[Assignment]) -> list[Card]:
    ids = [frame for assignment in assignments for frame in assignment.frames or []]
    frames = {row.id: row for row in rows_among(session, _VIEWS, Frame.id, ids)}
    fields = {frame: row.field for frame, row in frames.items()}
    found = []
    for assignment in assignments:
        assert assignment.ticket
        assert assignment.frames
        shown = [frames[frame] for frame in assignment.frames]
        read = session.get_one(Read, assignment.read_id) if assignment.read_id else None
        found.append(
            Card(
                ticket=assignment.ticket,
                sequence=assignment.sequence,
                frames=[
                    View(row.field[2], row.field[3], row.light, row.magnified) for row in shown
                ],
                playable=shown[0].clip_id is not None,
                own=_as_sent(read, assignment.frames, fields) if read else None,
            )
        )
    return found


def recent(session: Session, reader: User, study: Study) -> list[Card]:
    """The reader's last reads, oldest first, less any whose repeat they have since been dealt."""
    later = aliased(Assignment)
    repeated = exists().where(
        later.case_id == Assignment.case_id,
        later.reader_id == reader.id,
        later.round > Assignment.round,
        (later.turn != Turn.WAITING),
    )
    mine = select(Assignment).filter_by(study_id=study.id, reader_id=reader.id, turn=Turn.READ)
    last = mine.where(Assignment.ticket.is_not(None), Assignment.read_id.is_not(None))
    ids = last.with_only_columns(Assignment.id).order_by(Assignment.read_id.desc()).limit(RECENT)
    shown = select(Assignment).join(Case).where(Assignment.id.in_(ids), ~repeated)
    shown = shown.where(Case.status == CaseStatus.ACTIVE).order_by(Assignment.read_id)
    return cards(session, session.scalars(shown).all())


def assignment_of(session: Session, reader: User, ticket: str) -> Assignment:
    assignment: Assignment | None = session.scalar(_TICKET, {"ticket": ticket, "reader": reader.id})
    if assignment is None:
        raise NotFound(NOT_YOURS)
    return assignment


def image_of(connection: Connection, reader: User, ticket: str, number: int) -> Image:
    rows = connection.execute(_IMAGES, {"ticket": ticket, "reader": reader.id}).all()
    for dealt, frame, sha256, format, width, height, field in rows:
        if (dealt or [])[number : number + 1] == [frame]:
            return Image(sha256=sha256, format=format, width=width, height=height, field=field)
    raise NotFound("The case has no such frame." if rows else NOT_YOURS)


def hint_for(session: Session, reader: User, ticket: str, findings: dict[str, str]) -> Hint:
    """Where the protocol allows criteria only, just the cautions about light are given."""
    assignment = assignment_of(session, reader, ticket)
    [card] = cards(session, [assignment])
    full = hint(findings, [(view.light, view.magnified) for view in card.frames])
    protocol = protocol_of(session, session.get_one(Study, assignment.study_id))
    return full if protocol.hints else Hint([], full.cautions, [])


def _as_sent(read: Read, frames: list[int], fields: dict[int, list[int]]) -> dict[str, Any]:
    """A stored read in the browser's terms: frame numbers, and boxes in cropped pixels."""

    def numbers(ids: list[int]) -> list[int]:
        return [number for number, frame in enumerate(frames) if frame in ids]

    return {
        "answer": read.answer,
        "findings": {key: value for key, value in read.findings.items() if value != NOT_ANSWERED},
        "seen": numbers(read.frames_seen),
        "without_lesion": numbers(read.frames_without_lesion),
        "boxes": [
            box
            | {"frame": number, "x": box["x"] - fields[frame][0], "y": box["y"] - fields[frame][1]}
            for number, frame in enumerate(frames)
            for box in read.boxes
            if box["frame"] == frame
        ],
        "note": read.note or "",
        "flagged": read.flagged,
        "seconds": read.seconds or 0,
    }
