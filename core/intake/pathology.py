"""Matching a pathology sheet to cases: by name, or by patient, date and jar. Never by guessing."""

import datetime as dt
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import histology
from polypdesk.core.errors import Refused
from polypdesk.core.exports.pseudonyms import patient_pseudonym
from polypdesk.core.intake.directory import Directory
from polypdesk.core.intake.preview import LabelEffect, label_effect
from polypdesk.core.intake.report import Report
from polypdesk.core.names import fold
from polypdesk.core.reading import blinding
from polypdesk.core.tables.cells import quoted
from polypdesk.core.tables.histology import HistologyRow
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Case, PathologyLine, Study, User
from polypdesk.db.terms import CaseStatus, Role

MOST_CANDIDATES = 12
ASKED = "on the Pathology page."
SHARED_JAR = "Several cases share this jar. Pick those that the diagnosis describes"
RIVALS = "Another row gives this case a different diagnosis. Pick the right one"


class Lesion(NamedTuple):
    id: int
    name: str
    patient: str | None
    date: dt.date | None
    specimen: str | None
    site: str | None


@dataclass
class Match:
    row: HistologyRow
    identity: str
    # With a question these are only candidates.
    case_ids: list[int]
    question: str | None = None


def add_sheet(
    session: Session,
    admin: User,
    study: Study,
    rows: Sequence[HistologyRow],
    report: Report,
    *,
    name: str,
) -> None:
    """Record what matches, and keep the rest for the pick-list. Importing again is harmless."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    directory = Directory(session, study)
    if directory.labels_only:
        report.new_cases = directory.create(row.case for row in rows if row.case)
    lines = _lines(session, study)
    matches = _match(session, directory, rows, lines)
    recorded = _apply(session, admin, study, matches, lines)
    _tell(report, name, matches, recorded)
    audit.record(session, admin, "histology.imported", study_id=study.id, rows=report.added)


def preview_sheet(
    session: Session,
    admin: User,
    study: Study,
    rows: Sequence[HistologyRow],
    report: Report,
    *,
    name: str,
) -> LabelEffect:
    """Fill in the report as `add_sheet` would, by reading alone."""
    require(admin, Role.ADMIN)
    directory = Directory(session, study)
    if directory.labels_only:
        report.new_cases = directory.suppose(row.case for row in rows if row.case)
    matches = _match(session, directory, rows, _lines(session, study))
    texts = {case: m.row.text for m in matches if not m.question for case in m.case_ids}
    meanings = {text: histology.meaning_of(session, text) for text in set(texts.values())}
    news = histology.changed(session, texts, imported=True)
    unknown = {text for text, meaning in meanings.items() if meaning["unknown_wording"]}
    _tell(report, name, matches, histology.Recorded(list(news), unknown))
    answers = {case: meanings[text]["answer"] for case, text in news.items()}
    return label_effect(session, study, {}, answers)


def _tell(
    report: Report, name: str, matches: Sequence[Match], recorded: histology.Recorded
) -> None:
    added, aside = set(recorded.added), 0
    for match in matches:
        if match.question:
            report.refuse(name, f"Row {match.row.line}: {match.question} {ASKED}")
        elif not match.case_ids:
            aside += 1
        elif match.row.text in recorded.unknown:
            cause = f"The wording {quoted(match.row.text)} is not known. Explain it"
            report.refuse(name, f"Row {match.row.line}: {cause} {ASKED}")
        elif added.intersection(match.case_ids):
            report.added += 1
            added.difference_update(match.case_ids)
        else:
            report.duplicates += 1
    if aside:
        report.notes.append(f"Rows that were set aside earlier, as having no case: {aside:,}.")


def retry_waiting(session: Session, admin: User, study: Study) -> None:
    """Call when cases are made or edited: a row may have arrived before its case."""
    lines = _lines(session, study)
    waiting = [line for line in lines.values() if line.question]
    if waiting:
        rows = [_as_row(line) for line in waiting]
        matches = _match(session, Directory(session, study), rows, lines, waiting)
        _apply(session, admin, study, matches, lines)


def waiting_lines(session: Session, admin: User, study: Study) -> list[PathologyLine]:
    """Less those that may be about a case which is masked for this admin."""
    require(admin, Role.ADMIN)
    waiting = select(PathologyLine).filter_by(study_id=study.id).order_by(PathologyLine.id)
    lines = session.scalars(waiting.where(PathologyLine.question.is_not(None))).all()
    named = among(session, Case.id, {case for line in lines for case in line.case_ids})
    hidden = set(session.scalars(select(Case.id).where(named, blinding.masked(session, admin))))
    return [line for line in lines if hidden.isdisjoint(line.case_ids)]


def count_waiting(session: Session, admin: User, study: Study) -> int:
    require(admin, Role.ADMIN)
    lines = select(func.count(PathologyLine.id)).filter_by(study_id=study.id)
    return session.scalar(lines.where(PathologyLine.question.is_not(None))) or 0


def candidates(session: Session, admin: User, line: PathologyLine, search: str) -> list[Lesion]:
    """The likely cases, then those whose name or patient holds the searched text."""
    require(admin, Role.ADMIN)
    cases = _lesions(line.study_id).where(~blinding.masked(session, admin)).order_by(Case.name)
    rows = list(session.execute(cases.where(among(session, Case.id, line.case_ids))))
    if search := search.replace("\0", "").strip():
        holds = Case.name.icontains(search, autoescape=True)
        holds |= Case.patient.icontains(search, autoescape=True)
        rows += session.execute(cases.where(holds).limit(MOST_CANDIDATES))
    found = list(dict.fromkeys(Lesion(*row) for row in rows))
    blinding.expose(session, admin, [lesion.id for lesion in found], where="pathology")
    return found


def settle(session: Session, admin: User, line: PathologyLine, case_ids: Sequence[int]) -> None:
    """The admin's pick, which later imports of the sheet follow. With no case, it is set aside."""
    require(admin, Role.ADMIN)
    study = session.get_one(Study, line.study_id)
    chosen = _lesions(study.id).where(among(session, Case.id, case_ids))
    if len(session.execute(chosen).all()) != len(set(case_ids)):
        raise Refused("One of these cases has changed meanwhile. Pick again.")
    line.case_ids, line.question = list(case_ids), None
    histology.record(session, admin, study, dict.fromkeys(case_ids, line.text), imported=True)
    _adopt_patients(session, study, dict.fromkeys(case_ids, line.patient))
    audit.record(session, admin, "pathology.matched", case_ids=list(case_ids))


def jar(text: str | None) -> str:
    """'Jar 02', 'pot 2' and '2' are one jar."""
    bare = re.sub(r"^(jar|pot|specimen|container)\b\W*", "", fold(text or ""))
    return bare.lstrip("0") if bare.isdigit() else bare


def _lesions(study_id: int) -> Select[*tuple[Any, ...]]:
    cases = select(*(getattr(Case, name) for name in Lesion._fields))
    return cases.where(Case.study_id == study_id, Case.status != CaseStatus.REPLACED)


def _lines(session: Session, study: Study) -> dict[str, PathologyLine]:
    lines = session.scalars(select(PathologyLine).filter_by(study_id=study.id))
    return {line.identity: line for line in lines}


def _as_row(line: PathologyLine) -> HistologyRow:
    named = line.case_name, line.patient, line.date, line.specimen, line.site
    return HistologyRow(0, *named, line.text)


def _identities(rows: Sequence[HistologyRow]) -> list[str]:
    """What names a row's specimen; its text too, where the sheet has several rows for that."""
    keys = [(r.case, fold(r.patient or ""), str(r.date), jar(r.specimen), r.site) for r in rows]
    texts = defaultdict(set)
    for key, row in zip(keys, rows, strict=True):
        texts[key].add(row.text)
    return [
        hashlib.sha256(repr((key, len(texts[key]) > 1 and row.text)).encode()).hexdigest()
        for key, row in zip(keys, rows, strict=True)
    ]


def _match(
    session: Session,
    directory: Directory,
    rows: Sequence[HistologyRow],
    lines: dict[str, PathologyLine],
    retried: Sequence[PathologyLine] = (),
) -> list[Match]:
    lesions = {row.id: Lesion(*row) for row in session.execute(_lesions(directory.study.id))}
    lesions |= {n: Lesion(n, name, *[None] * 4) for name, n in directory.supposed.items()}
    rows = _under_real_names(directory.study, rows, lesions.values())
    by_patient = defaultdict(list)
    for lesion in lesions.values():
        if lesion.patient:
            by_patient[fold(lesion.patient)].append(lesion)
    matches = []
    identities = [line.identity for line in retried] or _identities(rows)
    for row, identity in zip(rows, identities, strict=True):
        line = lines.get(identity)
        if line and not line.question and all(case in lesions for case in line.case_ids):
            matches.append(Match(row, identity, line.case_ids))
        elif retried and line and line.question == RIVALS:
            matches.append(Match(row, identity, line.case_ids, RIVALS))
        else:
            theirs = by_patient.get(fold(row.patient or ""), [])
            matches.append(Match(row, identity, *_find(directory, row, lesions, theirs)))
    claims = defaultdict(list)
    for match in matches:
        for case_id in [] if match.question else match.case_ids:
            claims[case_id].append(match)
    for rivals in claims.values():
        if not histology.alike(match.row.text for match in rivals):
            picked = [m for m in rivals if m.identity in lines and not lines[m.identity].question]
            for match in rivals:
                match.question = None if picked == [match] else RIVALS
    return matches


def _under_real_names(
    study: Study, rows: Sequence[HistologyRow], lesions: Iterable[Lesion]
) -> Sequence[HistologyRow]:
    """A sheet that was filled in on an export names patients by their pseudonyms."""
    if not any((row.patient or "").startswith("patient_") for row in rows):
        return rows
    patients = {lesion.patient for lesion in lesions if lesion.patient}
    real = {patient_pseudonym(study, patient): patient for patient in patients}
    return [row._replace(patient=real.get(row.patient or "", row.patient)) for row in rows]


def _find(
    directory: Directory, row: HistologyRow, lesions: dict[int, Lesion], theirs: list[Lesion]
) -> tuple[list[int], str | None]:
    try:
        named = directory.find(row.case) if row.case else None
    except Refused:
        return [], "Several cases fit this name. Pick one"
    if named and row.patient and fold(lesions[named].patient or row.patient) != fold(row.patient):
        return [named], "The case of this name is another patient's. Pick the right one"
    if named:
        return [named], None
    if not theirs:
        return [], f"No case has this {'patient' if row.patient else 'name'}. Pick one"
    that_day = [each for each in theirs if not row.date or each.date in (None, row.date)]
    if not that_day:
        return [each.id for each in theirs], "The patient's cases have other dates. Pick one"
    fitting = [
        each for each in that_day if not row.specimen or jar(each.specimen) == jar(row.specimen)
    ]
    ids = [each.id for each in fitting or that_day]
    if not fitting:
        return ids, "None of the patient's cases has this jar. Pick one"
    if len(fitting) > 1:
        one_jar = row.specimen and len({each.date for each in fitting}) == 1
        return ids, SHARED_JAR if one_jar else "The patient has several cases. Pick one"
    if row.case and not row.specimen:
        return ids, "No case has this name. Pick one"
    return ids, None


def _apply(
    session: Session,
    admin: User,
    study: Study,
    matches: Sequence[Match],
    lines: dict[str, PathologyLine],
) -> histology.Recorded:
    for match in matches:
        line, row = lines.get(match.identity), match.row
        if match.question and line is None:
            line = lines[match.identity] = PathologyLine(study_id=study.id, identity=match.identity)
            session.add(line)
        if line:
            line.case_name, line.patient, line.date, line.specimen, line.site, line.text = row[1:]
            line.case_ids, line.question = match.case_ids, match.question
    sure = [(case, m.row) for m in matches if not m.question for case in m.case_ids]
    _adopt_patients(session, study, {case: row.patient for case, row in sure})
    texts = {case: row.text for case, row in sure}
    return histology.record(session, admin, study, texts, imported=True)


def _adopt_patients(session: Session, study: Study, patients: dict[int, str | None]) -> None:
    """A sheet that names both case and patient tells us whom to group, and whom to erase."""
    named = among(session, Case.id, [case for case, patient in patients.items() if patient])
    anonymous = session.scalars(select(Case).where(named, Case.patient.is_(None))).all()
    for case in anonymous:
        case.patient = patients[case.id]
    if anonymous:
        # It loads SciPy, which would slow the start of every import.
        from polypdesk.core.curation import groups

        groups.regroup(session, study)
