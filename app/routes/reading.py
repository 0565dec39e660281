"""The routes of the Label page. A reader names a case by its ticket and by nothing else."""

import asyncio
from functools import cache
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter
from starlette.responses import JSONResponse, Response

from polypdesk.app.routes.api import Call, api, video_of
from polypdesk.core import images
from polypdesk.core.reading import cards, queue, reads
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.suggestions import showing
from polypdesk.db.batching import Batcher
from polypdesk.db.engine import Database


class Outbox(BaseModel):
    user: str
    reads: Annotated[list[dict[str, Any]], Field(max_length=reads.MAX_BATCH)]


OUTBOX = TypeAdapter(Outbox)
FINDINGS = TypeAdapter(dict[str, str])


async def store_reads(call: Call) -> object:
    outbox = call.json(OUTBOX)
    if outbox.user != call.user.code:
        return JSONResponse({"error": "These reads belong to someone else's sign-in."}, 401)
    return await asyncio.wrap_future(_desk(call.home.db).submit((call.user, outbox.reads)))


@cache
def _desk(database: Database) -> Batcher[reads.Delivery, reads.Receipt]:
    return Batcher(database, reads.submit)


def lease(call: Call) -> object:
    with call.home.db.write() as session:
        study = call.study(session)
        suggestion = showing.timing(session, study)  # first, as the lease holds up other readers
        hand = queue.lease(session, call.user, study, minutes=call.home.settings.lease_minutes)
        return {
            "user": call.user.code,
            "cards": cards.cards(session, hand.assignments),
            "outlook": hand.outlook,
            "protocol": study.protocol_version,
            "fields": protocol_of(session, study).fields,
            "suggestion": suggestion,
        }


def progress(call: Call) -> object:
    with call.home.db.read() as session:
        return queue.progress(session, call.user, call.study(session))


def recent(call: Call) -> object:
    with call.home.db.read() as session:
        return cards.recent(session, call.user, call.study(session))


def retry_skipped(call: Call) -> None:
    with call.home.db.write() as session:
        queue.retry_skipped(session, call.user, call.study(session))


def frame(call: Call) -> Response:
    with call.home.db.glance() as connection:
        image = cards.image_of(connection, call.user, call["ticket"], call["number"])
    data, media_type = images.view(call.home, image)
    return Response(data, media_type=media_type)


def video(call: Call) -> Response:
    with call.home.db.read() as session:
        assignment = cards.assignment_of(session, call.user, call["ticket"])
    return video_of(call, assignment.case_id)


def hint(call: Call) -> object:
    with call.home.db.read() as session:
        return cards.hint_for(session, call.user, call["ticket"], call.json(FINDINGS))


ROUTES = [
    api("POST", "/reads", store_reads),
    api("POST", "/studies/{study}/lease", lease),
    api("GET", "/studies/{study}/progress", progress),
    api("GET", "/studies/{study}/recent", recent),
    api("POST", "/studies/{study}/retry-skipped", retry_skipped),
    api("GET", "/tickets/{ticket}/frames/{number:int}", frame),
    api("GET", "/tickets/{ticket}/video", video),
    api("POST", "/tickets/{ticket}/hint", hint),
]
