"""The routes of the Practice page. A reader names a case by its ticket and by nothing else."""

from typing import Any

from pydantic import TypeAdapter
from sqlalchemy.orm import Session
from starlette.responses import Response

from polypdesk.app.routes.api import Call, api, video_of
from polypdesk.app.routes.reading import FINDINGS
from polypdesk.core import images
from polypdesk.core.practice import attempts
from polypdesk.core.reading.hints import hint
from polypdesk.db.tables import Case
from polypdesk.pages.widgets.lesson import lesson_card

RESPONSE = TypeAdapter(attempts.Response)


def deal(call: Call) -> object:
    with call.home.db.write() as session:
        return _next(call, session)


def answer(call: Call) -> object:
    """The next case comes with the lesson, so that its frames load while the lesson is read."""
    response = call.json(RESPONSE)
    with call.home.db.write() as session:
        lesson = attempts.answer(session, call.user, call.study(session), call["ticket"], response)
        return {"lesson": lesson_card(lesson)} | _next(call, session)


def frame(call: Call) -> Response:
    with call.home.db.read() as session:
        image = attempts.image_of(session, _case(call, session), call["number"])
    data, media_type = images.view(call.home, image)
    return Response(data, media_type=media_type)


def video(call: Call) -> Response:
    with call.home.db.read() as session:
        case = _case(call, session)
    return video_of(call, case.id)


def findings_hint(call: Call) -> object:
    with call.home.db.read() as session:
        views = attempts.views(session, _case(call, session))
    return hint(call.json(FINDINGS), [(view.light, view.magnified) for view in views])


def _case(call: Call, session: Session) -> Case:
    return attempts.dealt(session, call.user, call.study(session), call["ticket"])[1]


def _next(call: Call, session: Session) -> dict[str, Any]:
    study = call.study(session)
    return {
        "exercise": attempts.deal(session, call.user, study),
        "offer": attempts.offer(session, call.user, study),
    }


ROUTES = [
    api("POST", "/studies/{study}/practice", deal),
    api("POST", "/studies/{study}/practice/{ticket}", answer),
    api("GET", "/studies/{study}/practice/{ticket}/frames/{number:int}", frame),
    api("GET", "/studies/{study}/practice/{ticket}/video", video),
    api("POST", "/studies/{study}/practice/{ticket}/hint", findings_hint),
]
