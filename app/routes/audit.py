"""The export of the audit trail."""

from starlette.responses import Response, StreamingResponse

from polypdesk.app.routes.api import Call, api
from polypdesk.core.operations import trail
from polypdesk.db.tables import now


def download(call: Call) -> Response:
    pieces = trail.export(call.home, call.user, trail.Filters.of(call.request.query_params))
    name = f"polypdesk-audit-{now():%Y%m%d-%H%M}.csv"
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(pieces, media_type="text/csv", headers=headers)


ROUTES = [api("GET", "/audit.csv", download)]
