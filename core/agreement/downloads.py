"""The report and its tables as files, under the same filters and mask as the page. Audited."""

import io
import zipfile

from polypdesk.core import audit
from polypdesk.core.agreement import report
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.cache import analyse
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.errors import NotFound
from polypdesk.core.home import Home
from polypdesk.db.tables import Study, User

ARCHIVE = "tables.zip"


def download(
    home: Home,
    reviewer: User,
    study: Study,
    selection: Selection,
    name: str,
    colours: report.Colours,
) -> tuple[bytes, str]:
    """The file of this name, and its media type."""
    with home.db.read() as session:
        analysis = analyse(session, reviewer, study, selection)
    file = _file(analysis, name, colours)
    with home.db.write() as session:
        action = f"agreement.downloaded{'_identified' * selection.identified}"
        audit.record(session, reviewer, action, study_id=study.id)
    return file


def _file(analysis: Analysis, name: str, colours: report.Colours) -> tuple[bytes, str]:
    if name == report.REPORT:
        return report.html(analysis, colours).encode(), "text/html"
    if name == ARCHIVE:
        return _zipped(report.files(analysis, colours)), "application/zip"
    for table in report.tables(analysis):
        if name == f"{table.key}.csv":
            return table.csv(), "text/csv"
    raise NotFound("There is no such file, or too little data for it.")


def _zipped(files: dict[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()
