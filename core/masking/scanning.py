"""Searching a study's images for text, each once. It starts only when an admin asks or exports."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image as Pillow
from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.cores import THREADS
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind, Task
from polypdesk.core.masking.finding import Line, find_text
from polypdesk.core.pixels.picture import Box
from polypdesk.core.report import Report
from polypdesk.db.statements import STORE_LOCK, among, insert_new, lock
from polypdesk.db.tables import Case, Frame, Image, Job, Scan, Study, User
from polypdesk.db.terms import CaseStatus, Role

BATCH = 16
# Each has its own copy of the networks in memory.
SEARCHERS = min(4, THREADS)
UNSCANNED = ~select(Scan.image_id).where(Scan.image_id == Image.id).exists()


def _images_in_use(study: Study) -> Select[int]:
    in_use = Case.study_id == study.id, Case.status == CaseStatus.ACTIVE, ~Frame.dropped
    return select(Image.id).where(Image.id.in_(select(Frame.image_id).join(Case).where(*in_use)))


def count_unscanned(session: Session, admin: User, study: Study) -> int:
    require(admin, Role.ADMIN)
    waiting = _images_in_use(study).where(UNSCANNED).subquery()
    return session.scalar(select(func.count()).select_from(waiting)) or 0


def ask(session: Session, admin: User, study: Study) -> None:
    last = latest(session, admin, study)
    if not (last and last.state in ledger.OPEN):
        ledger.ask(session, admin, study, Kind.SCAN)


def latest(session: Session, admin: User, study: Study) -> Job | None:
    require(admin, Role.ADMIN)
    scans = select(Job).filter_by(study_id=study.id, kind=Kind.SCAN)
    return session.scalar(scans.order_by(Job.id.desc()).limit(1))


def carry_out(task: Task) -> None:
    with task.home.db.read() as session:
        image_ids = session.scalars(_images_in_use(task.study)).all()
    count = scan(task.home, image_ids, lambda done: task.watch.step(done, "Looking for text"))
    with task.home.db.write() as session:
        task.watch.finish(session, Report(added=count))


def scan(home: Home, image_ids: Collection[int], progress: Callable[[float], None]) -> int:
    """Search those that nobody has searched, and return their number. Results last as they come."""
    with home.db.read() as session:
        waiting = select(Image.id).where(among(session, Image.id, image_ids), UNSCANNED)
        todo = session.scalars(waiting).all()
    count = 0
    with ThreadPoolExecutor(SEARCHERS) as pool:
        for start in range(0, len(todo), BATCH):
            progress(start / len(todo))
            with home.db.read() as session:
                batch = select(Image).where(Image.id.in_(todo[start : start + BATCH]), UNSCANNED)
                images = session.scalars(batch).all()
            found = pool.map(lambda image: _search(home, image), images)
            count += _keep(home, dict(zip(images, found, strict=True)))
    return count


def _search(home: Home, image: Image) -> list[Line] | None:
    try:
        with Pillow.open(home.image(image.sha256, image.format), formats=["JPEG", "PNG"]) as file:
            picture = file.convert("RGB")
    except OSError:
        return None
    return find_text(picture, Box(*image.field))


def _keep(home: Home, found: dict[Image, list[Line] | None]) -> int:
    with home.db.write() as session:
        lock(session, STORE_LOCK)
        # By hash: an image that was erased meanwhile may have left its id to another.
        hashes = [image.sha256 for image in found]
        ids = dict(
            session.execute(select(Image.sha256, Image.id).where(Image.sha256.in_(hashes))).all()
        )
        present = {image: lines for image, lines in found.items() if image.sha256 in ids}
        rows: list[dict[str, Any]] = [
            {
                "image_id": ids[image.sha256],
                "lines": [line.box._asdict() | {"legible": int(line.legible)} for line in lines],
            }
            for image, lines in present.items()
            if lines is not None
        ]
        if rows:
            session.connection().execute(insert_new(session, Scan), rows)
    if len(rows) < len(present):
        raise Refused("A picture in the data folder is missing or damaged. Run polypdesk check.")
    return len(rows)
