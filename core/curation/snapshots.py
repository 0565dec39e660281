"""Snapshots: cases frozen as they stand, for a model or an export to name."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.labels import STANDING_HISTOLOGY
from polypdesk.core.network.folds import assign_folds
from polypdesk.core.pixels.picture import Box
from polypdesk.db.statements import among, insert_many, lock
from polypdesk.db.tables import (
    Assignment,
    Case,
    Frame,
    Histology,
    Image,
    Snapshot,
    SnapshotCase,
    Study,
    User,
)
from polypdesk.db.terms import Answer, CaseStatus, Light, Role, Source

GROUP = func.coalesce(Case.group_id, Case.id)


class FrozenFrame(msgspec.Struct, array_like=True):
    id: int
    sha256: str
    format: str
    crop: Box
    light: Light
    magnified: bool | None


class FrozenCase(msgspec.Struct):
    """Reads, with their boxes, and histology are append-only, so their ids freeze them."""

    case_id: int
    label: Answer | None
    source: Source
    group_id: int
    fold: int | None
    frames: list[FrozenFrame]
    read_ids: list[int]
    histology_id: int | None


COLUMNS = ("case_id", "label", "source", "group_id", "fold")


def freeze(session: Session, admin: User, study: Study, *chosen: ColumnElement[bool]) -> Snapshot:
    """Freeze the study's active cases that meet these conditions. Equal contents are one snapshot.

    Labelled groups that have no fold yet get theirs now, for good.
    """
    require(admin, Role.ADMIN)
    lock(session, study.id)
    chosen = (Case.study_id == study.id, Case.status == CaseStatus.ACTIVE, *chosen)
    _give_folds(session, study, chosen)
    cases = _as_they_stand(session, chosen)
    sha256 = hashlib.sha256(msgspec.json.encode(cases)).hexdigest()
    same = select(Snapshot).filter_by(study_id=study.id, sha256=sha256, altered_by_erasure=False)
    if snapshot := session.scalar(same):
        return snapshot
    snapshot = Snapshot(study_id=study.id, sha256=sha256)
    session.add(snapshot)
    session.flush()
    insert_many(session, SnapshotCase, [_row(snapshot, case) for case in cases])
    audit.record(session, admin, "snapshot.made", study_id=study.id, snapshot_id=snapshot.id)
    return snapshot


def cases_of(session: Session, snapshot: Snapshot) -> Iterator[FrozenCase]:
    """In the order of their ids, less any that have been erased."""
    columns = [getattr(SnapshotCase, name) for name in COLUMNS]
    rows = select(SnapshotCase.contents, *columns).where(SnapshotCase.snapshot_id == snapshot.id)
    rows = rows.order_by(SnapshotCase.case_id).execution_options(yield_per=5000)
    for contents, *values in session.connection().execute(rows):
        yield msgspec.convert(contents | dict(zip(COLUMNS, values, strict=True)), FrozenCase)


def _row(snapshot: Snapshot, case: FrozenCase) -> dict[str, Any]:
    contents = msgspec.to_builtins(case)
    columns = {name: contents.pop(name) for name in COLUMNS}
    return columns | {"snapshot_id": snapshot.id, "contents": contents}


def _give_folds(session: Session, study: Study, chosen: tuple[ColumnElement[bool], ...]) -> None:
    used = select(GROUP).where(*chosen, Case.label.is_not(None), Case.fold.is_(None))
    new = set(session.scalars(used))
    if not new:
        return
    current = Case.study_id == study.id, Case.status != CaseStatus.REPLACED
    labels: dict[int, list[str]] = defaultdict(list)
    fixed = {}
    listing = select(GROUP, Case.label, Case.fold).where(*current).order_by(Case.id)
    for group, label, fold in session.connection().execute(listing):
        if fold is not None:
            fixed[group] = fold
        if label and (group in new or fold is not None):
            labels[group].append(label)
    groups = defaultdict(list)
    for group, fold in (fixed | assign_folds(labels, fixed)).items():
        if group in new:
            groups[fold].append(group)
    for fold, members in groups.items():
        folding = update(Case).where(*current, among(session, GROUP, members)).values(fold=fold)
        session.execute(folding, execution_options={"synchronize_session": False})


def _as_they_stand(session: Session, chosen: tuple[ColumnElement[bool], ...]) -> list[FrozenCase]:
    connection = session.connection()
    listing = select(Case.id, Case.label, Case.source, GROUP, Case.fold, Histology.id)
    listing = listing.outerjoin_from(Case, Histology, STANDING_HISTOLOGY).where(*chosen)
    cases = {
        case_id: FrozenCase(case_id, label, source, group, fold, [], [], histology_id)
        for case_id, label, source, group, fold, histology_id in connection.execute(
            listing.order_by(Case.id)
        )
    }
    frames = select(
        *(Case.id, Frame.id, Image.sha256, Image.format, Image.field, Frame.light, Frame.magnified)
    )
    frames = frames.join_from(Case, Frame).join(Image).where(*chosen, ~Frame.dropped)
    for row in connection.execute(frames.order_by(Frame.id)):
        case_id, frame, sha256, kind, field, light, magnified = row
        frozen = FrozenFrame(frame, sha256, kind, Box(*field), light, magnified)
        cases[case_id].frames.append(frozen)
    standing = select(Case.id, Assignment.unaided_read_id, Assignment.read_id)
    for case_id, *read_ids in connection.execute(standing.join(Assignment).where(*chosen)):
        case = cases[case_id]
        case.read_ids = sorted({*case.read_ids, *filter(None, read_ids)})
    return list(cases.values())
