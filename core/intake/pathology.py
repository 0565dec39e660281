"""Importing a pathology sheet, and the rows of it that wait for the admin."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import histology
from polypdesk.core.errors import Refused
from polypdesk.core.intake.directory import Directory
from polypdesk.core.intake.preview import LabelEffect, label_effect
from polypdesk.core.intake.specimens import RIVALS, Lesion, Match, lesions_of, match_rows
from polypdesk.core.names import counted
from polypdesk.core.reading import blinding
from polypdesk.core.report import Refusal, Report
from polypdesk.core.tables.cells import quoted
from polypdesk.core.tables.histology import HistologyRow
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Case, PathologyLine, Study, User
from polypdesk.db.terms import Role

MOST_CANDIDATES = 12
ASKED = "on the Pathology page."
NO_JAR = "The row names no jar, and the patient's video may hold more lesions. Pick one"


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
    directory = Directory(session, study, (row.case for row in rows))
    if directory.labels_only:
        report.new_cases = directory.create(row.case for row in rows if row.case)
    lines = _lines(session, study)
    matches = match_rows(session, directory, rows, lines)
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
    directory = Directory(session, study, (row.case for row in rows))
    if directory.labels_only:
        report.new_cases = directory.suppose(row.case for row in rows if row.case)
    matches = match_rows(session, directory, rows, _lines(session, study))
    texts = {case: m.row.text for m in matches if not m.question for case in m.case_ids}
    meanings = {text: histology.meaning_of(session, text) for text in set(texts.values())}
    news = histology.changed(session, texts, imported=True)
    unknown = {text for text, meaning in meanings.items() if meaning["unknown_wording"]}
    _tell(report, name, matches, histology.Recorded(list(news), unknown))
    answers = {case: meanings[text]["answer"] for case, text in news.items()}
    return label_effect(session, study, {}, answers)


def without_questions(report: Report) -> Report:
    """Rows that wait for an admin's answer are counted in a note, and not as refused."""
    refused = [each for each in report.refused if not each.question]
    asked = len(report.refused) - len(refused)
    notes = [f"{counted(asked, 'row')} raised a question {ASKED}"] * bool(asked)
    return replace(report, refused=refused, notes=report.notes + notes)


def _tell(
    report: Report, name: str, matches: Sequence[Match], recorded: histology.Recorded
) -> None:
    def ask(row: HistologyRow, question: str) -> None:
        report.refused.append(Refusal(name, f"Row {row.line}: {question} {ASKED}", question=True))

    added, aside = set(recorded.added), 0
    for match in matches:
        if match.question:
            ask(match.row, match.question)
        elif not match.case_ids:
            aside += 1
        elif match.row.text in recorded.unknown:
            ask(match.row, f"The wording {quoted(match.row.text)} is not known. Explain it")
        elif added.intersection(match.case_ids):
            report.added += 1
            added.difference_update(match.case_ids)
        else:
            report.duplicates += 1
    if aside:
        report.notes.append(f"Rows that were set aside earlier, as having no case: {aside:,}.")


def retry_waiting(session: Session, admin: User, study: Study, *, cutting: bool = False) -> None:
    """Call when cases are made or edited: a row may have arrived before its case.

    While `cutting`, cases come one at a time, so being a patient's only case proves nothing.
    Nor is it enough to replace a diagnosis that the case has.
    """
    lines = _lines(session, study)
    waiting = [line for line in lines.values() if line.question]
    if not waiting:
        return
    rows = [_as_row(line) for line in waiting]
    directory = Directory(session, study, (row.case for row in rows))
    matches = match_rows(session, directory, rows, lines, waiting)
    vague = [m for m in matches if not (m.question or m.row.case or m.row.specimen)]
    texts = histology.diagnoses(session, [case for match in vague for case in match.case_ids])
    for match in vague:
        known = [texts[case] for case in match.case_ids if case in texts]
        if cutting:
            match.question = NO_JAR
        elif not histology.alike([match.row.text, *known]):
            match.question = RIVALS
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
    cases = lesions_of(line.study_id).where(~blinding.masked(session, admin)).order_by(Case.name)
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
    chosen = lesions_of(study.id).where(among(session, Case.id, case_ids))
    if len(session.execute(chosen).all()) != len(set(case_ids)):
        raise Refused("One of these cases has changed meanwhile. Pick again.")
    line.case_ids, line.question = list(case_ids), None
    histology.record(session, admin, study, dict.fromkeys(case_ids, line.text), imported=True)
    _adopt_patients(session, study, dict.fromkeys(case_ids, line.patient))
    audit.record(session, admin, "pathology.matched", case_ids=list(case_ids))


def _lines(session: Session, study: Study) -> dict[str, PathologyLine]:
    lines = session.scalars(select(PathologyLine).filter_by(study_id=study.id))
    return {line.identity: line for line in lines}


def _as_row(line: PathologyLine) -> HistologyRow:
    named = line.case_name, line.patient, line.date, line.specimen, line.site
    return HistologyRow(0, *named, line.text)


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
        # It loads NumPy and Pillow, which most sheets can do without.
        from polypdesk.core.curation import groups

        groups.regroup(session, study)
