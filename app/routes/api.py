"""What the JSON routes share: the caller, a bounded body, and refusals as statuses."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from sqlalchemy.orm import Session
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from polypdesk.core import playback
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.studies import get_study
from polypdesk.db.tables import Study, User

MAX_BODY = 4_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Call:
    request: Request
    home: Home
    user: User
    body: bytes

    def __getitem__(self, name: str) -> Any:
        return self.request.path_params[name]

    def study(self, session: Session) -> Study:
        return get_study(session, self.user, self["study"])

    def json(self, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_json(self.body)
        except ValidationError as error:
            first = error.errors()[0]
            raise Refused(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def api(method: str, path: str, handler: Callable[[Call], object]) -> Route:
    """The handler returns a response, or what to send as JSON. A plain one runs in a thread."""

    async def endpoint(request: Request) -> Response:
        if "\0" in request.scope["path"]:
            raise NotFound("There is no such page.")
        body = await bounded_body(request, MAX_BODY)
        call = Call(request, request.state.home, request.state.user, body)
        if iscoroutinefunction(handler):
            result = await handler(call)
        else:
            result = await run_in_threadpool(handler, call)
        if isinstance(result, Response):
            return result
        return Response(to_json(result), media_type="application/json")

    return Route(f"/api{path}", endpoint, methods=[method])


async def bounded_body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise Refused(f"A request holds at most {limit:,} bytes.")
    return bytes(body)


def anonymous_file(path: Path, media_type: str) -> Response:
    """A file without its time, which would tell the order of import."""
    headers = {"Last-Modified": "Thu, 01 Jan 1970 00:00:00 GMT", "ETag": '"0"'}
    return FileResponse(path, media_type=media_type, headers=headers)


def video_of(call: Call, case_id: int) -> Response:
    """The stretch behind the frame that the query names. The caller has checked the case."""
    number = call.request.query_params.get("frame", "0")
    return anonymous_file(playback.behind_frame(call.home, case_id, number), "video/mp4")


def refusal(_: Request, error: Exception) -> Response:
    status = 403 if isinstance(error, Forbidden) else 404 if isinstance(error, NotFound) else 400
    return JSONResponse({"error": str(error)}, status)
