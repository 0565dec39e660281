"""What a reader is told of the model, and when. Whatever is sent is recorded as an exposure."""

from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core.errors import Forbidden, NotFound
from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.core.reading import blinding, cards
from polypdesk.core.reading.protocol import Shown, protocol_of
from polypdesk.core.reading.seats import assigned
from polypdesk.core.studies import enrolment_of
from polypdesk.core.suggestions import stored
from polypdesk.db.tables import Assignment, Case, Read, Study, Suggestion, User
from polypdesk.db.terms import CaseStatus, Turn

RECAP = 20
RECAP_ONCE_CLOSED = 200
# A recap that comes by itself spares the newest reads, so that undoing a slip stays unaided.
SPARED = 2


@dataclass(frozen=True)
class Difference:
    card: cards.Card
    advice: stored.Advice


@dataclass(frozen=True)
class Recap:
    compared: int
    unsure: int
    differences: list[Difference]


def timing(session: Session, study: Study) -> Shown | None:
    """When readers may have suggestions as things stand, or None if they can have none."""
    shown = protocol_of(session, study).suggestion
    if (shown == "after closing" and not study.closed) or not registry.live_model(session, study):
        return None
    return shown


def under_embargo(session: Session, user: User, study: Study) -> bool:
    """Whether the user reads in this study, and is to hear nothing of its model until it closes."""
    waits = protocol_of(session, study).suggestion == "after closing" and not study.closed
    return waits and user.id is not None and enrolment_of(session, user, study) is not None


def refuse_under_embargo(session: Session, user: User, study: Study) -> None:
    if under_embargo(session, user, study):
        raise Forbidden("This study shows its readers nothing of the model until reading closes.")


def before_read(session: Session, home: Home, reader: User, ticket: str) -> stored.Advice | None:
    """Ask as the case goes on screen, and never ahead: from then on, a read of it is aided."""
    assignment = cards.assignment_of(session, reader, ticket)
    study, case_id = session.get_one(Study, assignment.study_id), assignment.case_id
    if protocol_of(session, study).suggestion != "before the read":
        raise Forbidden("This study shows no suggestion before the read.")
    model = registry.live_model(session, study)
    if not (model and stored.current(session, home, model, [case_id])):
        return None
    # Its image may be ahead of this reader in a stricter study.
    if session.scalar(
        select(Case.id).where(Case.id == case_id, blinding.withheld(session, reader))
    ):
        return None
    blinding.expose(session, reader, [case_id], where=blinding.SUGGESTION)
    return stored.advice(session, model, case_id, assignment.frames or [])


def recap(session: Session, home: Home, reader: User, study: Study, *, asked: bool) -> Recap:
    """The model beside the reader's last reads, newest first, less cases that they will see again.

    To hear on how many it differs is to hear that it agrees on the rest, so all are exposed.
    """
    if enrolment_of(session, reader, study) is None:
        raise Forbidden("You are not a reader in this study.")
    refuse_under_embargo(session, reader, study)
    model = registry.live_model(session, study)
    if model is None:
        raise NotFound("This study has no live model yet.")
    last = select(Assignment.id).filter_by(
        study_id=study.id, reader_id=reader.id, round=1, turn=Turn.READ
    )
    last = last.where(Assignment.ticket.is_not(None), Assignment.read_id.is_not(None))
    newest = func.coalesce(Assignment.unaided_read_id, Assignment.read_id).desc()
    last = last.order_by(newest).offset(0 if asked else SPARED)
    last_ids = session.scalars(last.limit(RECAP_ONCE_CLOSED if study.closed else RECAP)).all()
    listing = (
        select(Assignment, Suggestion.unsure, Suggestion.label != Read.answer)
        .join_from(Assignment, Case)
        .join(Read, Read.id == Assignment.read_id)
        .join(Suggestion, (Suggestion.case_id == Case.id) & (Suggestion.model_id == model.id))
        .where(Assignment.id.in_(last_ids), Case.status == CaseStatus.ACTIVE)
        .where(~assigned(reader.id, Turn.WAITING, Turn.LEASED, Turn.SKIPPED))
        .where(~blinding.masked(session, reader))
    )
    found = session.execute(listing.order_by(newest)).all()
    compared = stored.current(session, home, model, [each.case_id for each, _, _ in found])
    blinding.expose(session, reader, compared, where=blinding.SUGGESTION)
    rows = [row for row in found if row[0].case_id in compared]
    differing = [each for each, unsure, differs in rows if differs and not unsure]
    return Recap(
        compared=len(rows),
        unsure=sum(bool(unsure) for _, unsure, _ in rows),
        differences=[
            Difference(card, stored.advice(session, model, each.case_id, each.frames or []))
            for each, card in zip(differing, cards.cards(session, differing), strict=True)
        ],
    )
