"""Which case a pathology row means: by name, or by patient, date and jar. Never by guessing."""

import datetime as dt
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from polypdesk.core.curation import histology
from polypdesk.core.errors import Refused
from polypdesk.core.exports.pseudonyms import patient_pseudonym
from polypdesk.core.intake.directory import Directory
from polypdesk.core.names import fold
from polypdesk.core.tables.cells import key
from polypdesk.core.tables.histology import HistologyRow
from polypdesk.db.tables import Case, PathologyLine, Study
from polypdesk.db.terms import CaseStatus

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


def jar(text: str | None) -> str:
    """'Jar 02', 'pot 2' and '2' are one jar."""
    bare = re.sub(r"^(jar|pot|specimen|container)\b\W*", "", fold(text or ""))
    return bare.lstrip("0") if bare.isdigit() else bare


def lesions_of(study_id: int) -> Select[*tuple[Any, ...]]:
    cases = select(*(getattr(Case, name) for name in Lesion._fields))
    return cases.where(Case.study_id == study_id, Case.status != CaseStatus.REPLACED)


def _identities(rows: Sequence[HistologyRow]) -> list[str]:
    """What names a row's specimen; its text too, where the sheet has several rows for that."""
    names = [(r.case, fold(r.patient or ""), str(r.date), jar(r.specimen), r.site) for r in rows]
    texts = defaultdict(set)
    for name, row in zip(names, rows, strict=True):
        texts[name].add(row.text)
    return [
        hashlib.sha256(repr((name, len(texts[name]) > 1 and row.text)).encode()).hexdigest()
        for name, row in zip(names, rows, strict=True)
    ]


def match_rows(
    session: Session,
    directory: Directory,
    rows: Sequence[HistologyRow],
    lines: dict[str, PathologyLine],
    retried: Sequence[PathologyLine] = (),
) -> list[Match]:
    """`lines` are the rows kept from earlier sheets; `retried` those of them that `rows` are."""
    lesions = {row.id: Lesion(*row) for row in session.execute(lesions_of(directory.study.id))}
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
    _question_rivals(matches, lines)
    picked = {identity for identity, line in lines.items() if not line.question}
    _question_other_visits(session, [m for m in matches if m.identity not in picked], lesions)
    return matches


def _question_other_visits(
    session: Session, matches: Sequence[Match], lesions: dict[int, Lesion]
) -> None:
    """A case with no date fits the rows of all its patient's visits, so none replaces another."""
    dated = (m for m in matches if m.row.date and not (m.question or m.row.case))
    loose = [(case, m) for m in dated for case in m.case_ids if not lesions[case].date]
    news = histology.changed(session, {case: m.row.text for case, m in loose}, imported=True)
    had = histology.diagnoses(session, news)
    for case, match in loose:
        if case in had and not histology.alike([match.row.text, had[case]]):
            match.question = RIVALS


def _question_rivals(matches: Sequence[Match], lines: dict[str, PathologyLine]) -> None:
    """Of rows that give one case different diagnoses, only the admin's one pick stands."""
    claims = defaultdict(list)
    for match in matches:
        for case_id in [] if match.question else match.case_ids:
            claims[case_id].append(match)
    for rivals in claims.values():
        if not histology.alike(match.row.text for match in rivals):
            picked = [m for m in rivals if m.identity in lines and not lines[m.identity].question]
            for match in rivals:
                match.question = None if picked == [match] else RIVALS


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
    if not row.specimen and _apart(row.site, fitting[0].site):
        return ids, "The patient's case is at another site. Pick it if it is the same lesion"
    return ids, None


def _apart(one: str | None, other: str | None) -> bool:
    """Both name a site, and share no word for it."""
    first, second = (set(key(site or "").split()) - {"colon"} for site in (one, other))
    return bool(first and second) and first.isdisjoint(second)
