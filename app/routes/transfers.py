"""Uploads and downloads, streamed so that their size costs no memory."""

from urllib.parse import unquote

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from polypdesk.app.routes.api import Call, api
from polypdesk.core.errors import Refused
from polypdesk.core.exports import stored
from polypdesk.core.intake import uploads

CHUNKS_A_WRITE = 16


async def receive_file(request: Request) -> Response:
    # The name comes in a header, because proxies log addresses and a name can be a patient's.
    name = unquote(request.headers.get("polypdesk-path", ""))
    size = request.headers.get("content-length", "")
    if not size.isdecimal():
        raise Refused("An upload states its length.")
    home, user, upload = request.state.home, request.state.user, request.path_params["upload"]
    try:
        with uploads.receiving(home, user, upload, name, int(size)) as file:
            # Chunks are small, and each trip to a thread costs more than writing one.
            chunks: list[bytes] = []
            async for chunk in request.stream():
                chunks.append(chunk)
                if len(chunks) == CHUNKS_A_WRITE:
                    await run_in_threadpool(file.writelines, chunks)
                    chunks = []
            await run_in_threadpool(file.writelines, chunks)
    except ClientDisconnect:
        raise Refused("The upload was cut off.") from None
    return JSONResponse({})


def download_export(call: Call) -> Response:
    with call.home.db.read() as session:
        path, name = stored.download(session, call.user, call.home, call["job"])
    return FileResponse(path, media_type="application/zip", filename=name)


ROUTES = [
    api("POST", "/uploads", lambda call: {"upload": uploads.begin(call.home, call.user)}),
    Route("/api/uploads/{upload}", receive_file, methods=["PUT"]),
    api("GET", "/exports/{job}", download_export),
]
