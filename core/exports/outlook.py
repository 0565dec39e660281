"""What an order would export, and what has changed since the last export.

Cases that the admin has yet to read are only counted, whatever the filter: their share of a class
would tell of their labels.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.exports.choosing import conditions, holds, snapshot_named
from polypdesk.core.exports.contents import SPLITS
from polypdesk.core.exports.order import Order
from polypdesk.core.reading import blinding
from polypdesk.db.tables import Case, Read, Snapshot, SnapshotCase, Study, User
from polypdesk.db.terms import Answer, CaseStatus, Role, Source

LISTED = 30


@dataclass(frozen=True)
class Changes:
    since: Snapshot
    added: int
    removed: int
    relabelled: int
    with_new_reads: int


@dataclass(frozen=True)
class Outlook:
    # Cases by label, source and split. The split is None until the group has a fold.
    counts: Counter[tuple[Answer | None, Source, str | None]]
    # Chosen, but not of the kind that the format holds.
    left_out: int
    masked: int
    changes: Changes | None


def earlier_snapshots(session: Session, admin: User, study: Study) -> Sequence[Snapshot]:
    """The latest that were exported, then the latest of the models'."""
    require(admin, Role.ADMIN)
    own = select(Snapshot).filter_by(study_id=study.id).limit(LISTED)
    exported = own.where(Snapshot.exported_at.is_not(None)).order_by(Snapshot.exported_at.desc())
    others = own.where(Snapshot.exported_at.is_(None)).order_by(Snapshot.id.desc())
    return [*session.scalars(exported), *session.scalars(others)]


def outlook(session: Session, admin: User, study: Study, order: Order) -> Outlook:
    require(admin, Role.ADMIN)
    shown = Case.study_id == study.id, ~blinding.masked(session, admin)
    if order.snapshot is None:
        newest = select(func.coalesce(func.max(Read.id), 0)).where(Read.case_id == Case.id)
        last_read = newest.scalar_subquery().label("last_read_id")
        listing: Select[*tuple[Any, ...]] = select(
            Case.id.label("case_id"), Case.label, Case.source, Case.fold, Case.status, last_read
        ).where(*shown, Case.status != CaseStatus.REPLACED, *conditions(order.filter))
    else:
        snapshot = snapshot_named(session, admin, study, order.snapshot)
        listing = _frozen(snapshot).where(*shown)
    cases = listing.subquery()
    keys = cases.c.label, cases.c.source, cases.c.fold, cases.c.status
    counts: Counter[tuple[Answer | None, Source, str | None]] = Counter()
    left_out = 0
    for label, source, fold, status, count in session.execute(
        select(*keys, func.count()).group_by(*keys)
    ):
        if holds(order.format, status, label):
            counts[label, source, None if fold is None else SPLITS[fold]] += count
        else:
            left_out += count
    last = next(iter(earlier_snapshots(session, admin, study)), None)
    changes = None
    if last and last.exported_at:
        before = _frozen(last).where(*shown).subquery()
        total = session.scalar(select(func.count()).select_from(before)) or 0
        same = (SnapshotCase.snapshot_id == last.id) & (SnapshotCase.case_id == cases.c.case_id)
        compared = select(
            func.count(),
            func.count().filter(cases.c.label.is_distinct_from(SnapshotCase.label)),
            func.count().filter(cases.c.last_read_id > SnapshotCase.last_read_id),
        )
        kept, relabelled, read = session.execute(
            compared.join_from(cases, SnapshotCase, same)
        ).one()
        changes = Changes(last, counts.total() + left_out - kept, total - kept, relabelled, read)
    return Outlook(counts, left_out, blinding.count_masked(session, admin, study), changes)


def _frozen(snapshot: Snapshot) -> Select[*tuple[Any, ...]]:
    frozen = SnapshotCase
    listing = select(
        frozen.case_id, frozen.label, frozen.source, frozen.fold, frozen.status, frozen.last_read_id
    )
    current = frozen.snapshot_id == snapshot.id, frozen.status != CaseStatus.REPLACED
    return listing.join_from(frozen, Case).where(*current)
