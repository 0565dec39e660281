"""The report and its tables as files, under the same filters and mask as the page. Audited."""

import io
import zipfile
from pathlib import Path

from polypdesk.core import audit
from polypdesk.core.agreement import report
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.cache import analyse
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.errors import NotFound, Refused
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
    _audit(home, reviewer, study, selection)
    return file


def save(
    home: Home, user: User, study: Study, analysis: Analysis, folder: Path, colours: report.Colours
) -> None:
    """Every file, into a folder that holds none of them."""
    files = report.files(analysis, colours)
    try:
        if taken := [name for name in files if (folder / name).exists()]:
            raise Refused(f"{folder / taken[0]} already exists. Write to another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    except OSError as error:
        raise Refused(f"Cannot write to {folder}: {error.strerror}.") from None
    _audit(home, user, study, analysis.selection)


def _audit(home: Home, user: User, study: Study, selection: Selection) -> None:
    with home.db.write() as session:
        action = f"agreement.downloaded{'_identified' * selection.identified}"
        audit.record(session, user, action, study_id=study.id)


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
