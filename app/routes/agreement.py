"""The agreement report and its tables, under the same filters and mask as the page."""

from starlette.responses import Response

from polypdesk.app.routes.api import Call, api
from polypdesk.core import audit
from polypdesk.core.agreement import report
from polypdesk.core.agreement.analysis import analyse
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.errors import NotFound
from polypdesk.pages.widgets.theme import COLOURS


def download(call: Call) -> Response:
    name, selection = call["file"], Selection.of(call.request.query_params)
    with call.home.db.read() as session:
        study = call.study(session)
        analysis = analyse(session, call.user, study, selection)
    if name == report.REPORT:
        content, kind = report.html(analysis, COLOURS).encode(), "text/html"
    elif name == "tables.zip":
        content, kind = report.zipped(analysis, COLOURS), "application/zip"
    elif name.endswith(".csv"):
        content, kind = report.table(analysis, name.removesuffix(".csv")).csv(), "text/csv"
    else:
        raise NotFound("There is no such file.")
    with call.home.db.write() as session:
        action = f"agreement.downloaded{'_identified' * selection.identified}"
        audit.record(session, call.user, action, study_id=study.id)
    headers = {"Content-Disposition": f'attachment; filename="{selection.subject}-{name}"'}
    return Response(content, media_type=kind, headers=headers)


ROUTES = [api("GET", "/studies/{study}/agreement/{file}", download)]
