"""Fetching a study's records, fast enough for 400,000 reads."""

import datetime as dt
import re
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

import numpy as np
from pydantic_core import from_json
from sqlalchemy import BigInteger, ColumnElement, Text, case, cast, exists, func, select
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
from polypdesk.db.statements import among, side_by_side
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

_SOURCES = tuple(source.value for source in Source)
_RECTOSIGMOID = re.compile(r"\b(re[ck]t|sigm)")


def load(session: Session, study: Study) -> Records:
    study = session.get_one(Study, study.id)
    cases = _cases(session, study)
    reads, findings = _reads(session, study, cases)
    users = session.execute(select(User.id, User.name, User.code))
    versions = session.scalars(select(ProtocolVersion).filter_by(study_id=study.id))
    excluded = select(func.count(Case.id)).filter_by(study_id=study.id, status=CaseStatus.EXCLUDED)
    return Records(
        study.name,
        study.closed,
        cases,
        reads,
        findings,
        people={user_id: Person(name, code) for user_id, name, code in users},
        protocols={each.version: Protocol(**each.terms) for each in versions},
        version=study.protocol_version,
        excluded=session.scalar(excluded) or 0,
    )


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
        made = select(joined(Read.case_id), joined(Read.reader_id))
        made = made.join_from(Assignment, Read, Read.id == Assignment.unaided_read_id)
        made = made.where(Assignment.study_id == study.id, Assignment.round == 1)
        made = made.where(Read.made_at.between(start, end))
        case_ids, readers = map(numbers, session.execute(made).one())
        seats = records.cases.id[rows.case] << 32 | rows.reader
        kept &= np.isin(seats, case_ids << 32 | readers)
    if wanted:
        fitting = select(joined(Case.id)).where(Case.study_id == study.id, *wanted)
        kept &= np.isin(records.cases.id, numbers(session.scalars(fitting).one()))[rows.case]
    return kept


def joined(column: Any) -> ColumnElement[str]:
    """A whole column as lines of one text: several times faster to fetch than its rows.

    Aggregates of one query are fed the same rows in turn, so their lines correspond.
    """
    return func.coalesce(func.aggregate_strings(cast(column, Text), "\n"), "")


def numbers(lines: str) -> Ints:
    return np.fromstring(lines, dtype=np.intp, sep="\n")


def _distinct(texts: Iterable[str]) -> tuple[list[str], Ints]:
    """The distinct lines of these texts, and which of them each line is."""
    lines = list(chain.from_iterable(text.split("\n") for text in texts if text))
    places = dict(zip(dict.fromkeys(lines), count()))
    return list(places), np.fromiter(map(places.__getitem__, lines), np.intp, len(lines))


def _cases(session: Session, study: Study) -> Cases:
    in_use = Case.study_id == study.id, Case.status.in_(IN_USE)
    kind = side_by_side(
        "|",
        Case.label,
        Case.source,
        case((Case.patient.is_not(None), 1)),
        case((Case.size_mm <= DIMINUTIVE_MM, 1)),
        func.replace(Case.site, "\n", " "),
    )
    columns = joined(Case.id), joined(func.coalesce(Case.group_id, Case.id)), joined(kind)
    id_lines, group_lines, kind_lines = session.execute(select(*columns).where(*in_use)).one()
    ids = numbers(id_lines)
    order = np.argsort(ids)
    ids = ids[order]
    lines, which = _distinct([kind_lines])
    kinds = [
        (CODES[label], _SOURCES.index(source), bool(patient), bool(small), _is_distal(site))
        for label, source, patient, small, site in (line.split("|", 4) for line in lines)
    ]
    by_case = np.array(kinds, np.intp).reshape(-1, 5).T[:, which[order]]
    label, sources, patient, small, distal = by_case
    by_histology = sources == _SOURCES.index(Source.HISTOLOGY)
    conflict = sources == _SOURCES.index(Source.CONFLICT)

    histology, decider = np.where(by_histology, label, NONE), np.full(len(ids), NONE)
    set_aside = np.zeros(len(ids), bool)
    judged = np.isin(ids, numbers(session.scalars(select(joined(Decision.case_id))).one()))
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
        group=numbers(group_lines)[order],
        label=label,
        histology=histology,
        conflict=conflict,
        set_aside=set_aside,
        decider=decider,
        has_patient=patient > 0,
        diminutive=small > 0,
        rectosigmoid=distal > 0,
    )


def _is_distal(site: str) -> bool:
    """A site that also names the descending colon is not known to be in the rectosigmoid."""
    words = key(site)
    return bool(_RECTOSIGMOID.search(words)) and "desc" not in words


def _reads(session: Session, study: Study, cases: Cases) -> tuple[Standing, list[dict[str, str]]]:
    """The small columns travel as the bits of two numbers, which halves the database's work."""

    def coded(answer: Any) -> ColumnElement[int]:
        codes = {each.value: code - NONE for code, each in enumerate(ANSWERS)}
        return case(codes, value=answer, else_=0)

    second = aliased(Read)
    afterwards = select(coded(second.answer)).where(second.id == Assignment.read_id)
    changed = Assignment.read_id != Assignment.unaided_read_id
    said = (
        cast(Read.case_id, BigInteger) * 2**10
        + case((Read.level == Level.EXPERT, 2**9), else_=0)
        + case((Read.aided, 2**8), else_=0)
        + case((changed, afterwards.scalar_subquery() * 2**4), else_=0)
        + coded(Read.answer)
    )
    version = cast(func.coalesce(Read.protocol_version, IMPORTED), BigInteger)
    columns = joined(said), joined(version * 2**31 + Read.round), joined(Read.findings)
    listing = (
        select(Assignment.reader_id, *columns)
        .join_from(Assignment, Read, COUNTED_READ)
        .where(Assignment.study_id == study.id)
        .group_by(Assignment.reader_id)
    )
    rows = session.execute(listing).all()
    sizes = [row[1].count("\n") + 1 for row in rows]
    reader = np.repeat(np.array([row[0] for row in rows], np.intp), sizes)
    bits = numbers("\n".join(row[1] for row in rows))
    terms = numbers("\n".join(row[2] for row in rows))
    findings, which = _distinct(row[3] for row in rows)
    # The reads of excluded, merged and split cases stay stored, as history.
    keep = np.flatnonzero(np.isin(bits >> 10, cases.id))
    bits, terms = bits[keep], terms[keep]
    seats = advised(study.id).subquery().c
    cases_told, readers_told = map(numbers, session.execute(select(*map(joined, seats))).one())
    told = np.isin(bits >> 10 << 32 | reader[keep], cases_told << 32 | readers_told)
    reads = Standing(
        case=cases.id.searchsorted(bits >> 10),
        reader=reader[keep],
        expert=bits & 2**9 > 0,
        round=terms % 2**31,
        aided=bits & 2**8 > 0,
        answer=(bits & 15) + NONE,
        later=(bits >> 4 & 15) + NONE,
        advised=told & (terms % 2**31 == 1),
        version=terms >> 31,
        findings=which[keep],
    )
    return reads, from_json(f"[{','.join(findings)}]")
