"""From an order to the snapshot that its export names."""

from functools import cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.collector import collector_paused
from polypdesk.core.curation import snapshots
from polypdesk.core.curation.snapshots import FrozenCase
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.exports.order import Filter, Format, Order
from polypdesk.core.home import Home
from polypdesk.core.masking.freezing import Masker
from polypdesk.core.report import Watch
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, Frame, Snapshot, Study, User, now
from polypdesk.db.terms import Answer, CaseStatus, Role

CLASSES = tuple(Answer)[:4]


class Chosen(NamedTuple):
    snapshot: Snapshot
    # Those that the format holds, in the order of their random codes.
    cases: list[FrozenCase]
    notes: list[str]
    # The share of the work that finding the masks has been.
    done: float


def conditions(wanted: Filter) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = []
    if wanted.labels:
        found.append(Case.label.in_(wanted.labels))
    if wanted.sources:
        found.append(Case.source.in_(wanted.sources))
    if wanted.lights:
        lit = Frame.case_id == Case.id, Frame.light.in_(wanted.lights), ~Frame.dropped
        found.append(exists().where(*lit).correlate(Case))
    return found


@cache
def holds(format: Format, status: CaseStatus, label: Answer | None) -> bool:
    """Whether an export in this format holds such a case."""
    if format.tabular:
        return True
    if format == Format.LABEL_STUDIO:
        return status in (CaseStatus.ACTIVE, CaseStatus.NO_FRAMES)
    return status == CaseStatus.ACTIVE and (format != Format.IMAGEFOLDER or label in CLASSES)


def snapshot_named(session: Session, admin: User, study: Study, name: str) -> Snapshot:
    require(admin, Role.ADMIN)
    named = Snapshot.sha256.startswith(name.lower(), autoescape=True)
    found = select(Snapshot).filter_by(study_id=study.id).where(named).order_by(Snapshot.id)
    snapshot = session.scalar(found) if len(name) >= 12 else None
    if snapshot is None:
        raise NotFound(f"The study has no snapshot {name!r}. An export's README.md names its own.")
    return snapshot


def choose(home: Home, admin: User, study: Study, order: Order, watch: Watch) -> Chosen:
    """Freeze what is ordered, and audit the export. No frame gets its masks before its search."""
    masker = Masker(home, watch)
    while True:
        with home.db.write() as session, collector_paused():
            study = session.get_one(Study, study.id)
            lock(session, study.id)
            earlier, cases = _cases(session, admin, study, order)
            held = [case for case in cases if holds(order.format, case.status, case.label)]
            if not held and not order.format.tabular:
                raise Refused(_nothing(order))
            if not order.masked or masker.apply(session, study, held):
                version = (earlier or study).protocol_version
                snapshot = snapshots.keep(session, admin, study, cases, version)
                snapshot.exported_at = now()
                action = "study.exported_identified" if order.identified else "study.exported"
                audit.record(session, admin, action, study_id=study.id, snapshot_id=snapshot.id)
                held.sort(key=lambda case: case.code)
                return Chosen(snapshot, held, _notes(earlier, snapshot), masker.done)
        masker.catch_up()


def _cases(
    session: Session, admin: User, study: Study, order: Order
) -> tuple[Snapshot | None, list[FrozenCase]]:
    if order.snapshot is not None:
        earlier = snapshot_named(session, admin, study, order.snapshot)
        return earlier, list(snapshots.cases_of(session, earlier))
    cases = snapshots.as_they_stand(session, admin, study, *conditions(order.filter))
    if order.filter.lights:
        for case in cases:
            case.frames = [frame for frame in case.frames if frame.light in order.filter.lights]
    return None, cases


def _nothing(order: Order) -> str:
    if order.format == Format.IMAGEFOLDER:
        return f"No chosen case has frames and one of the labels {', '.join(CLASSES)}."
    return "No chosen case is in use and has frames. Widen the filter, or export tables."


def _notes(earlier: Snapshot | None, snapshot: Snapshot) -> list[str]:
    if earlier is None or earlier.id == snapshot.id:
        return []
    cause = "less an erased patient" if earlier.altered_by_erasure else "with today's masks added"
    return [f"This is snapshot {snapshots.name_of(earlier)} {cause}, and so has a new name."]
