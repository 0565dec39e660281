"""Fetching a study's records, fast enough for a million reads."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    bindparam,
    case,
    cast,
    exists,
    func,
    select,
)
from sqlalchemy.orm import Session, aliased

from polypdesk.core.agreement.records import (
    ANSWERS,
    CODES,
    DIMINUTIVE_MM,
    IMPORTED,
    NONE,
    Cases,
    Flags,
    Person,
    Records,
    Standing,
)
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.curation.labels import COUNTED_READ, STANDING_DECISION, STANDING_HISTOLOGY
from polypdesk.core.progress import IN_USE
from polypdesk.core.reading.protocol import Protocol
from polypdesk.core.statistics.reads import Ints
from polypdesk.core.suggestions.sway import advised
from polypdesk.core.tables.cells import key
from polypdesk.db.columns import arrays, bit, joined, numbers
from polypdesk.db.statements import among, side_by_side, unindexed
from polypdesk.db.tables import (
    Assignment,
    Case,
    Decision,
    Frame,
    Histology,
    ProtocolVersion,
    Read,
    Study,
    User,
)
from polypdesk.db.terms import CaseStatus, Level, Source

Places = defaultdict[str, int]
Table = TypeVar("Table", Cases, Standing)

# Assignments a query. In SQLite a long text costs more to allocate than to fill, while PostgreSQL
# joins quickest at one go, as long as the text stays under its 1 GB.
SLICES = {"sqlite": 10_000, "postgresql": 1_000_000}
_SOURCES = tuple(source.value for source in Source)
_RECTOSIGMOID = re.compile(r"\b(re[ck]t|sigm)")


def load(session: Session, study: Study) -> Records:
    cases, findings = _cases(session, study), _places([])
    last = session.scalar(select(func.max(Assignment.id))) or 0
    step = SLICES[session.get_bind().dialect.name]
    listing = _READS.where(
        unindexed(Assignment.study_id) == study.id,
        Assignment.id.between(bindparam("low"), bindparam("high")),
    )
    slices = (
        session.connection().execute(listing, {"low": low, "high": low + step - 1}).one()
        for low in range(0, last + 1, step)
    )
    reads = _standing(session, slices, advised(study.id), cases, findings)
    return _records(session, study, cases, reads, findings)


def updated(session: Session, study: Study, old: Records, case_ids: Sequence[int]) -> Records:
    """What `load` would give, if only these cases of the study have changed since `old`."""
    stale = np.isin(old.cases.id, case_ids)
    fresh = _cases(session, study, among(session, Case.id, case_ids))
    cases = _spliced(old.cases, ~stale, fresh)
    order = np.argsort(cases.id, kind="stable")
    cases = Cases(*(column[order] for column in vars(cases).values()))
    findings, chosen = _places(old.findings_texts), among(session, Assignment.case_id, case_ids)
    rows = session.execute(_READS.where(chosen))
    new = _standing(session, rows, advised(study.id).where(chosen), cases, findings)
    moved = replace(old.reads, case=cases.id.searchsorted(old.cases.id)[old.reads.case])
    return _records(session, study, cases, _spliced(moved, ~stale[old.reads.case], new), findings)


def _records(
    session: Session, study: Study, cases: Cases, reads: Standing, findings: Places
) -> Records:
    study = session.get_one(Study, study.id)
    users = session.execute(select(User.id, User.name, User.code))
    versions = session.scalars(select(ProtocolVersion).filter_by(study_id=study.id))
    excluded = select(func.count(Case.id)).filter_by(study_id=study.id, status=CaseStatus.EXCLUDED)
    return Records(
        study.name,
        study.closed,
        cases,
        reads,
        list(findings),
        people={user_id: Person(name, code) for user_id, name, code in users},
        protocols={each.version: Protocol(**each.terms) for each in versions},
        version=study.protocol_version,
        excluded=session.scalar(excluded) or 0,
    )


def _spliced(old: Table, keep: Flags, new: Table) -> Table:
    columns = zip(vars(old).values(), vars(new).values(), strict=True)
    return type(old)(*(np.concatenate([before[keep], more]) for before, more in columns))


def within(session: Session, study: Study, records: Records, selection: Selection) -> Flags:
    """The filters on light and date, whose columns are not worth loading for every visit."""
    rows, since, until = records.reads, selection.since, selection.until
    kept = np.ones(len(rows.case), bool)
    wanted: list[ColumnElement[bool]] = []
    if selection.light:
        lit = Frame.case_id == Case.id, Frame.light == selection.light, ~Frame.dropped
        wanted.append(exists().where(*lit))
    if (since or until) and selection.date_of == "procedure":
        wanted.append(Case.date.between(since or dt.date.min, until or dt.date.max))
    elif since or until:
        start = dt.datetime.combine(since or dt.date.min, dt.time.min, dt.UTC)
        end = dt.datetime.combine(until or dt.date.max, dt.time.max, dt.UTC)
        made = select(Read.case_id, Read.reader_id)
        made = made.join_from(Assignment, Read, Read.id == Assignment.unaided_read_id)
        made = made.where(Assignment.study_id == study.id, Assignment.round == 1)
        made = made.where(Read.made_at.between(start, end))
        case_ids, readers = arrays(session, made)
        seats = records.cases.id[rows.case] << 32 | rows.reader
        kept &= np.isin(seats, case_ids << 32 | readers)
    if wanted:
        fitting = select(Case.id).where(Case.study_id == study.id, *wanted)
        kept &= np.isin(records.cases.id, arrays(session, fitting)[0])[rows.case]
    return kept


def _places(known: Iterable[str]) -> Places:
    """Numbers each text, and any new one that it is asked for."""
    numbering = count()
    return defaultdict(numbering.__next__, zip(known, numbering, strict=False))


def _placed(text: str, places: Places) -> Ints:
    lines = text.split("\n") if text else []
    return np.fromiter(map(places.__getitem__, lines), np.intp, len(lines))


def _cases(session: Session, study: Study, chosen: ColumnElement[bool] | None = None) -> Cases:
    """All that are in use, or the chosen ones among them."""
    marked = cast(Case.id, BigInteger) * 4 + bit(Case.patient.is_not(None), 1)
    marked += bit(Case.size_mm <= DIMINUTIVE_MM, 0)
    kind = side_by_side("|", Case.label, Case.source, func.replace(Case.site, "\n", " "))
    listing = select(joined(marked), joined(func.coalesce(Case.group_id, Case.id)), joined(kind))
    ours = Case.study_id == study.id if chosen is None else chosen
    row = session.execute(listing.where(ours, Case.status.in_(IN_USE))).one()
    bits, lines = numbers(row[0]), _places([])
    order = np.argsort(bits)
    bits, which = bits[order], _placed(row[2], lines)[order]
    ids = bits >> 2
    kinds = [
        (CODES[label], _SOURCES.index(source), _is_distal(site))
        for label, source, site in (line.split("|", 2) for line in lines)
    ]
    label, sources, distal = np.array(kinds, np.intp).reshape(-1, 3).T[:, which]
    by_histology = sources == _SOURCES.index(Source.HISTOLOGY)
    conflict = sources == _SOURCES.index(Source.CONFLICT)

    histology, decider = np.where(by_histology, label, NONE), np.full(len(ids), NONE)
    set_aside = np.zeros(len(ids), bool)
    judged = np.isin(ids, arrays(session, select(Decision.case_id))[0])
    reviewed = ids[conflict | (judged & ~by_histology)].tolist()
    rulings = (
        select(Case.id, Case.source, Histology.answer, Decision.reviewer_id)
        .outerjoin_from(Case, Histology, STANDING_HISTOLOGY)
        .outerjoin(Decision, STANDING_DECISION)
        .where(among(session, Case.id, reviewed))
    )
    for case_id, source, found, reviewer_id in session.execute(rulings):
        at = ids.searchsorted(case_id)
        if source == Source.CONFLICT:
            histology[at] = CODES[found or ""]
        else:
            set_aside[at] = found is not None
            decider[at] = reviewer_id if source == Source.DECISION else NONE
    return Cases(
        id=ids,
        group=numbers(row[1])[order],
        label=label,
        histology=histology,
        conflict=conflict,
        set_aside=set_aside,
        decider=decider,
        has_patient=bits & 2 > 0,
        diminutive=bits & 1 > 0,
        rectosigmoid=distal > 0,
    )


def _is_distal(site: str) -> bool:
    """A site that also names the descending colon is not known to be in the rectosigmoid."""
    words = key(site)
    return bool(_RECTOSIGMOID.search(words)) and "desc" not in words


def _listing() -> Select[str, str, str, str]:
    """The small columns travel as the bits of two numbers, which halves the database's work."""

    def coded(answer: Any) -> ColumnElement[int]:
        codes = {each.value: code - NONE for code, each in enumerate(ANSWERS)}
        return case(codes, value=answer, else_=0)

    second = aliased(Read)
    afterwards = select(coded(second.answer)).where(second.id == Assignment.read_id)
    changed = Assignment.read_id != Assignment.unaided_read_id
    said = (
        cast(Read.case_id, BigInteger) * 2**10
        + bit(Read.level == Level.EXPERT, 9)
        + bit(Read.aided, 8)
        + case((changed, afterwards.scalar_subquery() * 2**4), else_=0)
        + coded(Read.answer)
    )
    version = cast(func.coalesce(Read.protocol_version, IMPORTED), BigInteger)
    columns = said, version * 2**31 + Read.round, Read.reader_id, Read.findings
    said_lines, terms, readers, findings = map(joined, columns)
    return select(said_lines, terms, readers, findings).join_from(Assignment, Read, COUNTED_READ)


_READS = _listing()


def _standing(
    session: Session,
    rows: Iterable[Sequence[str]],
    swayable: Select[int, int],
    cases: Cases,
    findings: Places,
) -> Standing:
    """From rows of `_READS`, and the seats that a suggestion followed."""
    parts = [(*map(numbers, row[:3]), _placed(row[3], findings)) for row in rows]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    # The reads of excluded, merged and split cases stay stored, as history.
    keep = np.isin(columns[0] >> 10, cases.id)
    bits, terms, reader, which = (column[keep] for column in columns)
    cases_told, readers_told = arrays(session, swayable)
    case_ids, round = bits >> 10, terms & 2**31 - 1
    told = np.isin(case_ids << 32 | reader, cases_told << 32 | readers_told)
    return Standing(
        case=cases.id.searchsorted(case_ids),
        reader=reader,
        expert=bits & 2**9 > 0,
        round=round,
        aided=bits & 2**8 > 0,
        answer=(bits & 15) + NONE,
        later=(bits >> 4 & 15) + NONE,
        advised=told & (round == 1),
        version=terms >> 31,
        findings=which,
    )
