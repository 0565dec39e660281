"""Downloading a model."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack

from starlette.responses import Response, StreamingResponse

from polypdesk.app.routes.api import Call, api
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.models import registry, transfer

CHUNK = 2**20


def download(call: Call) -> Response:
    with call.home.db.read() as session:
        model = registry.get_model(session, call.user, call.study(session), call["model"])
    with ExitStack() as stack, refusing_a_full_disk():
        file = stack.enter_context(tempfile.TemporaryFile(dir=call.home.path))
        transfer.export(call.home, call.user, model, file)
        stack.pop_all()
    headers = {
        "Content-Length": str(file.tell()),
        "Content-Disposition": f'attachment; filename="polypdesk-model-{model.version}.zip"',
    }

    def chunks() -> Iterator[bytes]:
        with file:
            file.seek(0)
            while chunk := file.read(CHUNK):
                yield chunk

    return StreamingResponse(chunks(), media_type="application/zip", headers=headers)


ROUTES = [api("GET", "/studies/{study}/models/{model}", download)]
