"""The agreement report and its tables."""

from starlette.responses import Response

from polypdesk.app.routes.api import Call, api
from polypdesk.core.agreement import downloads
from polypdesk.core.agreement.selection import Selection
from polypdesk.pages.widgets.theme import COLOURS


def download(call: Call) -> Response:
    name, selection = call["file"], Selection.of(call.request.query_params)
    with call.home.db.read() as session:
        study = call.study(session)
    content, kind = downloads.download(call.home, call.user, study, selection, name, COLOURS)
    headers = {"Content-Disposition": f'attachment; filename="{selection.subject}-{name}"'}
    return Response(content, media_type=kind, headers=headers)


ROUTES = [api("GET", "/studies/{study}/agreement/{file}", download)]
