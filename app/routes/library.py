"""Pixels for reviewers and admins, checked one object at a time, and the contact sheet."""

from pydantic import NonNegativeInt, TypeAdapter
from starlette.responses import Response

from polypdesk.app.routes.api import Call, anonymous_file, api, video_of
from polypdesk.core import images
from polypdesk.core.library import browsing, cutting, videos

CUT = TypeAdapter(cutting.Cut)
STRETCH = TypeAdapter(tuple[NonNegativeInt, NonNegativeInt])


def frame(call: Call) -> Response:
    with call.home.db.read() as session:
        image = browsing.image_of(session, call.user, call["frame"])
    if call.request.url.path.endswith("/thumbnail"):
        return Response(images.thumbnail(call.home, image), media_type="image/jpeg")
    data, media_type = images.view(call.home, image)
    return Response(data, media_type=media_type)


def video(call: Call) -> Response:
    with call.home.db.read() as session:
        case = browsing.get_case(session, call.user, call["case"])
    return video_of(call, case.id)


def moment(call: Call) -> Response:
    with call.home.db.read() as session:
        clip = videos.get_clip(session, call.user, call["clip"])
    return anonymous_file(videos.thumbnail(call.home, clip, call["number"]), "image/jpeg")


def sheet(call: Call) -> object:
    with call.home.db.write() as session:
        return cutting.sheet(session, call.user, call["clip"])


def suggest(call: Call) -> object:
    with call.home.db.read() as session:
        return cutting.suggest(session, call.user, call["clip"], *call.json(STRETCH))


def cut(call: Call) -> object:
    return {"case": cutting.cut(call.home, call.user, call["clip"], call.json(CUT))}


def withdraw(call: Call) -> None:
    with call.home.db.write() as session:
        cutting.withdraw(session, call.user, call["clip"], call["case"])


ROUTES = [
    api("GET", "/frames/{frame}", frame),
    api("GET", "/frames/{frame}/thumbnail", frame),
    api("GET", "/cases/{case}/video", video),
    api("GET", "/clips/{clip}", sheet),
    api("GET", "/clips/{clip}/moments/{number:int}", moment),
    api("POST", "/clips/{clip}/suggest", suggest),
    api("POST", "/clips/{clip}/cuts", cut),
    api("DELETE", "/clips/{clip}/cuts/{case}", withdraw),
]
