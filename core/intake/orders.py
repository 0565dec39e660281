"""Imports ordered in the browser: what was chosen, its preview, and the job that carries it out."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.home import Home
from polypdesk.core.intake import frames, uploads
from polypdesk.core.intake.files import DOCUMENTS, TABLES, Incoming, on_disk, unpacked
from polypdesk.core.intake.frames import FrameOptions
from polypdesk.core.intake.tables import TableOptions, import_table
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind, Task
from polypdesk.core.report import Report
from polypdesk.core.tables.limits import MAX_BYTES
from polypdesk.core.tables.sheet import headers_of, map_columns
from polypdesk.db.tables import Job, Study, User
from polypdesk.db.terms import Role

ORDER_FILE = "order.json"


class Order(BaseModel):
    """It names files, so it lies in the upload's folder and not in the job's row."""

    upload: str
    server_folder: Path | None = None
    frames: FrameOptions = FrameOptions()
    table: TableOptions = TableOptions()


@dataclass(frozen=True)
class Contents:
    media: list[Incoming]
    # Each table's source, and a path that it can be read at.
    tables: dict[str, Path]
    likely_manifest: str | None
    class_folders: bool
    report: Report


def server_folders(home: Home, admin: User, parent: Path | None) -> list[Path]:
    """The operator's import roots, or the folders within one."""
    require(admin, Role.ADMIN)
    if parent is None:
        return _roots(home)
    try:
        found = [path for path in _allowed(home, parent).iterdir() if path.is_dir()]
    except OSError as error:
        raise Refused(f"The folder cannot be read: {error.strerror}.") from None
    return sorted(path for path in found if any(map(path.resolve().is_relative_to, _roots(home))))


def contents(home: Home, admin: User, order: Order) -> Contents:
    report = Report()
    with ExitStack() as stack:
        files = unpacked(_files(home, admin, order, report), report, stack)
        tables = {
            file.source: uploads.set_aside(home, admin, order.upload, file, limit=MAX_BYTES)
            for file in [file for file in files if file.suffix in TABLES][:20]
        }
    media = [file for file in files if file.suffix not in DOCUMENTS]
    folders = {file.source.rpartition("/")[0]: file for file in media}
    likely = next((name for name, path in tables.items() if _lists_files(path)), None)
    return Contents(media, tables, likely, any(map(frames.class_folder, folders.values())), report)


def table(home: Home, admin: User, upload: str) -> tuple[str, Path]:
    """The name and place of an upload's one table."""
    found = uploads.listing(home, admin, upload)
    if not found:
        raise Refused("No file arrived. Upload it again.")
    return found[0]


def place(session: Session, admin: User, study: Study, home: Home, kind: Kind, order: Order) -> Job:
    folder = uploads.folder(home, admin, order.upload)
    (folder / ORDER_FILE).write_text(order.model_dump_json(), "utf-8")
    return ledger.ask(session, admin, study, kind, upload=order.upload)


def carry_out(task: Task) -> None:
    home, admin, study, job, watch = task.home, task.user, task.study, task.job, task.watch
    folder = uploads.folder(home, admin, job.arguments["upload"])
    order, report = Order.model_validate_json((folder / ORDER_FILE).read_bytes()), Report()
    if job.kind == Kind.FRAMES:
        given = _files(home, admin, order, report)
        loose = (file for file in given if file.origin or file.suffix not in TABLES)
        frames.import_frames(home, admin, study, loose, order.frames, report, watch)
    else:
        name, path = table(home, admin, order.upload)
        kind = Kind(job.kind)
        import_table(home, admin, study, kind, path, name, order.table, report, watch)
    uploads.discard(home, order.upload)


def _files(home: Home, admin: User, order: Order, report: Report) -> Iterator[Incoming]:
    yield from uploads.files(home, admin, order.upload)
    if order.server_folder:
        yield from on_disk([_allowed(home, order.server_folder)], report, within=_roots(home))


def _lists_files(path: Path) -> bool:
    try:
        return "file" in map_columns(headers_of(path), ["file"], {})
    except Refused:
        return False


def _roots(home: Home) -> list[Path]:
    return [root.expanduser().resolve() for root in home.settings.import_roots]


def _allowed(home: Home, folder: Path) -> Path:
    if not any(map(folder.resolve().is_relative_to, _roots(home))):
        raise Forbidden("This folder is not under POLYPDESK_IMPORT_ROOTS.")
    return folder.resolve()
