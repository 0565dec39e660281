"""Snapshots: cases frozen as they stand, for a model or an export to name."""

import datetime as dt
import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from sys import intern
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Select, Text, cast, func, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.labels import STANDING_HISTOLOGY
from polypdesk.core.network.folds import assign_folds
from polypdesk.core.pixels.picture import Box
from polypdesk.db.bulk import insert_rows
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import (
    Assignment,
    Case,
    Frame,
    Histology,
    Image,
    Read,
    Snapshot,
    SnapshotCase,
    Study,
    User,
)
from polypdesk.db.terms import Answer, CaseStatus, Light, Role, Source

GROUP = func.coalesce(Case.group_id, Case.id)
CHUNK = 2000


class FrozenFrame(msgspec.Struct, array_like=True, gc=False):
    id: int
    sha256: str
    format: str
    crop: Box
    light: Light
    magnified: bool | None
    # What an export blacks out. None until the frame's pixels are first exported de-identified.
    masks: tuple[Box, ...] | None = None


class FrozenCase(msgspec.Struct, omit_defaults=True, gc=False):
    """Reads, with their boxes, and histology are append-only, so their ids freeze them."""

    case_id: int
    label: Answer | None
    source: Source
    group_id: int
    fold: int | None
    frames: list[FrozenFrame]
    read_ids: list[int]
    histology_id: int | None
    # The case's history is its reads up to this one.
    last_read_id: int = 0
    code: str = ""
    name: str = ""
    status: CaseStatus = CaseStatus.ACTIVE
    patient: str | None = None
    date: dt.date | None = None
    specimen: str | None = None
    site: str | None = None
    size_mm: float | None = None
    dropped: tuple[FrozenFrame, ...] = ()


COLUMNS = ("case_id", "label", "source", "status", "group_id", "fold", "last_read_id")
_DEFAULTS = {"status": CaseStatus.ACTIVE, "last_read_id": 0}


def freeze(
    session: Session, admin: User, study: Study, *chosen: ColumnElement[bool], seed: int = 0
) -> Snapshot:
    """Freeze the study's active cases that meet these conditions. `seed` draws any new folds."""
    active = Case.status == CaseStatus.ACTIVE
    cases = as_they_stand(session, admin, study, active, *chosen, seed=seed)
    return keep(session, admin, study, cases, study.protocol_version)


def as_they_stand(
    session: Session, admin: User, study: Study, *chosen: ColumnElement[bool], seed: int = 0
) -> list[FrozenCase]:
    """In the order of their ids. Labelled groups that have no fold yet get theirs now, for good."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    chosen = (Case.study_id == study.id, *chosen)
    _give_folds(session, study, (Case.status == CaseStatus.ACTIVE, *chosen), seed)
    return _gather(session, chosen)


def keep(
    session: Session, admin: User, study: Study, cases: Sequence[FrozenCase], protocol_version: int
) -> Snapshot:
    """Store these cases. Equal contents are one snapshot."""
    chunks = [cases[start : start + CHUNK] for start in range(0, len(cases), CHUNK)]
    # With the secret, since exports bear the hash, and it must confirm no guess at a patient.
    content = hashlib.sha256(f"{study.secret} {protocol_version}".encode())
    for chunk in chunks:
        content.update(msgspec.json.encode(chunk))
    identity = {"study_id": study.id, "sha256": content.hexdigest(), "altered_by_erasure": False}
    if snapshot := session.scalar(select(Snapshot).filter_by(**identity)):
        return snapshot
    snapshot = Snapshot(**identity, protocol_version=protocol_version)
    session.add(snapshot)
    session.flush()
    for chunk in chunks:
        rows = [
            (*[contents.pop(name, _DEFAULTS.get(name)) for name in COLUMNS], contents)
            for contents in msgspec.to_builtins(chunk)
        ]
        insert_rows(session, SnapshotCase, (*COLUMNS, "contents"), rows, snapshot_id=snapshot.id)
    audit.record(session, admin, "snapshot.made", study_id=study.id, snapshot_id=snapshot.id)
    return snapshot


def name_of(snapshot: Snapshot) -> str:
    return snapshot.sha256[:12]


def cases_of(session: Session, snapshot: Snapshot) -> Iterator[FrozenCase]:
    """In the order of their ids, less any that have been erased."""
    columns = [getattr(SnapshotCase, name) for name in COLUMNS]
    rows = select(SnapshotCase.contents, *columns).where(SnapshotCase.snapshot_id == snapshot.id)
    rows = rows.order_by(SnapshotCase.case_id).execution_options(yield_per=CHUNK)
    for contents, *values in session.connection().execute(rows):
        yield msgspec.convert(contents | dict(zip(COLUMNS, values, strict=True)), FrozenCase)


def _give_folds(
    session: Session, study: Study, chosen: tuple[ColumnElement[bool], ...], seed: int
) -> None:
    used = select(GROUP).where(*chosen, Case.label.is_not(None), Case.fold.is_(None))
    new = set(session.scalars(used))
    if not new:
        return
    current = Case.study_id == study.id, Case.status != CaseStatus.REPLACED
    labels: dict[int, list[str]] = defaultdict(list)
    fixed = {}
    listing = select(GROUP, Case.label, Case.fold).where(*current).order_by(Case.id)
    for group, label, fold in _rows(session, listing):
        if fold is not None:
            fixed[group] = fold
        if label and (group in new or fold is not None):
            labels[group].append(label)
    groups = defaultdict(list)
    for group, fold in (fixed | assign_folds(labels, fixed, seed=seed)).items():
        if group in new:
            groups[fold].append(group)
    for fold, members in groups.items():
        folding = update(Case).where(*current, among(session, GROUP, members)).values(fold=fold)
        session.execute(folding, execution_options={"synchronize_session": False})


def _rows(session: Session, listing: Select[*tuple[Any, ...]]) -> Iterator[Any]:
    """Fetched many at a time, which is twice as fast as one by one."""
    return chain.from_iterable(session.connection().execute(listing).partitions(CHUNK))


def _gather(session: Session, chosen: tuple[ColumnElement[bool], ...]) -> list[FrozenCase]:
    newest = select(func.coalesce(func.max(Read.id), 0)).where(Read.case_id == Case.id)
    listing = select(
        *(Case.id, Case.label, Case.source, GROUP, Case.fold, Histology.id),
        *(newest.scalar_subquery(), Case.code, Case.name, Case.status, Case.patient, Case.date),
        *(Case.specimen, Case.site, Case.size_mm),
    )
    listing = listing.outerjoin_from(Case, Histology, STANDING_HISTOLOGY).where(*chosen)
    cases = {}
    row: Any
    for row in _rows(session, listing.order_by(Case.id)):
        values: list[Any] = [*row[:5], [], [], *row[5:]]
        cases[row[0]] = FrozenCase(*values)
    frames = select(
        *(Case.id, Frame.id, Image.sha256, Image.format, cast(Image.field, Text), Frame.light),
        *(Frame.magnified, Frame.dropped),
    )
    frames = frames.join_from(Case, Frame).join(Image).where(*chosen)
    crop = cache(msgspec.json.Decoder(Box).decode)
    for row in _rows(session, frames.order_by(Frame.id)):
        case_id, frame, sha256, kind, field, light, magnified, dropped = row
        frozen = FrozenFrame(frame, sha256, intern(kind), crop(field), light, magnified)
        if dropped:
            cases[case_id].dropped += (frozen,)
        else:
            cases[case_id].frames.append(frozen)
    standing = select(Case.id, Assignment.unaided_read_id, Assignment.read_id)
    for case_id, unaided, last in _rows(session, standing.join(Assignment).where(*chosen)):
        read_ids = cases[case_id].read_ids
        if last:
            read_ids.append(last)
        if unaided and unaided != last:
            read_ids.append(unaided)
    for case in cases.values():
        case.read_ids.sort()
    return list(cases.values())
