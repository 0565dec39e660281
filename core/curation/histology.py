"""Recording pathology text, and asking the admin once about wording that is not understood."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import labels
from polypdesk.core.errors import Refused
from polypdesk.core.tables.pathology import Diagnosis, interpret, wording
from polypdesk.db.statements import among, insert_many, lock, unindexed
from polypdesk.db.tables import Case, Decision, Histology, Study, User, Wording
from polypdesk.db.terms import Answer, CaseStatus, Role


@dataclass
class Recorded:
    added: list[int] = field(default_factory=list)
    # Texts that were stored with no answer, until the admin says what they mean.
    unknown: set[str] = field(default_factory=set)


class Explained(NamedTuple):
    text: str
    answer: Answer | None
    # Of this study, on which it stands.
    cases: int


def record(
    session: Session, admin: User, study: Study, texts: Mapping[int, str], *, imported: bool
) -> Recorded:
    """Give each case its pathology text. Unchanged text adds no row."""
    require(admin, Role.ADMIN)
    lock(session, study.id)
    news = changed(session, texts, imported=imported)
    meaning = cache(lambda text: meaning_of(session, text))
    rows = [
        {"case_id": case_id, "text": text, "user_id": admin.id, "imported": imported}
        | meaning(text)
        for case_id, text in news.items()
    ]
    insert_many(session, Histology, rows)
    if news:
        labels.refresh(session, study, news)
        audit.record(session, admin, "histology.recorded", case_ids=list(news))
    return Recorded(
        list(news), {text for text in texts.values() if meaning(text)["unknown_wording"]}
    )


def changed(session: Session, texts: Mapping[int, str], *, imported: bool) -> dict[int, str]:
    """A sheet that still says what it said last time does not undo a correction made by hand.

    Nor does one that has a report's answer alone, as an export does, replace that report.
    """
    earlier = select(Histology.case_id, Histology.text, Histology.answer, Histology.imported)
    earlier = earlier.where(among(session, Histology.case_id, texts)).order_by(Histology.id)
    stands, last_sheet = {}, {}
    for case_id, text, answer, from_sheet in session.execute(earlier):
        stands[case_id] = text, answer if imported else None
        if from_sheet and imported:
            last_sheet[case_id] = text, answer
    return {
        case_id: text
        for case_id, text in texts.items()
        if text not in (*stands.get(case_id, ()), *last_sheet.get(case_id, ()))
    }


def outdated(session: Session, texts: Mapping[int, str]) -> list[int]:
    """The cases that have had their text before, and have another now."""
    theirs = select(Histology.case_id, Histology.text).where(
        among(session, Histology.case_id, texts)
    )
    rows = session.execute(theirs.order_by(Histology.id)).all()
    had = {case_id for case_id, text in rows if text == texts[case_id]}
    return [c for c, stands in dict(rows).items() if c in had and stands != texts[c]]


def diagnoses(session: Session, case_ids: Collection[int]) -> dict[int, str]:
    """The standing text of each of these cases, unless it says that there is no histology."""
    standing = select(Case.id, Histology.text).join_from(Case, Histology, labels.STANDING_HISTOLOGY)
    said = Histology.answer.is_not(None) | Histology.unknown_wording
    return dict(session.execute(standing.where(among(session, Case.id, case_ids), said)).all())


def meaning_of(session: Session, text: str) -> dict[str, Any]:
    """The columns of a histology row that follow from its text."""
    found = interpret(text)
    if isinstance(found, Diagnosis):
        return vars(found) | {"unknown_wording": False}
    taught = None if found else session.get(Wording, _hash(text))
    answer = taught.answer if taught else None
    unknown = not found and not taught
    return {"answer": answer, "subtype": None, "grade": None, "unknown_wording": unknown}


def alike(texts: Iterable[str]) -> bool:
    """Whether these texts all say the same."""
    distinct = set(texts)
    return len(distinct) == 1 or len({interpret(text) or wording(text) for text in distinct}) == 1


def unknown_wordings(session: Session, admin: User, study: Study) -> list[tuple[str, int]]:
    """Each wording that waits for the admin, with its number of cases."""
    require(admin, Role.ADMIN)
    waiting = _STANDING.where(unindexed(Case.study_id) == study.id, Histology.unknown_wording)
    some = Case.id.in_(select(Histology.case_id).where(Histology.unknown_wording).correlate(None))
    texts = session.scalars(waiting.where(some)).all()
    example = {wording(row.text): row.text for row in texts}
    counts = Counter(wording(row.text) for row in texts)
    return [(example[key], count) for key, count in counts.most_common()]


def explained_wordings(session: Session, admin: User, study: Study) -> list[Explained]:
    """Those that this study has ever had, in alphabetical order."""
    require(admin, Role.ADMIN)
    meanings = dict(session.execute(select(Wording.wording_hash, Wording.answer)).all())
    if not meanings:
        return []
    stands = labels.STANDING_HISTOLOGY & (Case.status != CaseStatus.REPLACED)
    texts = select(Histology.text, func.count().filter(stands)).join_from(Case, Histology)
    texts = texts.where(Case.study_id == study.id, _UNDETAILED).group_by(Histology.text)
    example, counts = {}, Counter[str]()
    for text, cases in session.execute(texts):
        if (key := _hash(text)) in meanings and not interpret(text):
            example[key] = text
            counts[key] += cases
    found = [Explained(text, meanings[key], counts[key]) for key, text in example.items()]
    return sorted(found, key=lambda each: wording(each.text))


def explain(session: Session, admin: User, text: str, answer: Answer | None) -> int:
    """Say what a wording means, or correct that, in every study. None means no histology.

    Each case whose histology this changes gets a new record. Returns their number.
    """
    require(admin, Role.ADMIN)
    if interpret(text):
        raise Refused("This wording is known. To change a case's histology, open the case.")
    studies, case_ids = session.scalars(select(Study).order_by(Study.id)).all(), []
    for study in studies:
        lock(session, study.id)
    action = "corrected" if session.get(Wording, _hash(text)) else "explained"
    session.merge(Wording(wording_hash=_hash(text), answer=answer))
    differing = _STANDING.where(
        _UNDETAILED, Histology.unknown_wording | Histology.answer.is_distinct_from(answer)
    )
    key, key_of = wording(text), cache(wording)
    for study in studies:
        rows = session.scalars(differing.where(Case.study_id == study.id))
        outdated = [row for row in rows if key_of(row.text) == key]
        _record_again(session, admin, outdated, answer)
        labels.refresh(session, study, [row.case_id for row in outdated])
        case_ids += [row.case_id for row in outdated]
    audit.record(session, admin, f"wording.{action}", case_ids=case_ids or None)
    return len(case_ids)


def _record_again(
    session: Session, admin: User, rows: Sequence[Histology], answer: Answer | None
) -> None:
    """A report that a reviewer set aside is of other tissue whatever it means, and stays aside."""
    again = {
        row.id: Histology(
            case_id=row.case_id,
            text=row.text,
            answer=answer,
            user_id=admin.id,
            imported=row.imported,
        )
        for row in rows
    }
    session.add_all(again.values())
    session.flush()
    asides = labels.ASIDES.where(among(session, Decision.histology_id, again))
    for ruling in session.scalars(asides).all():
        columns = Decision.__table__.columns.keys()
        same = {key: getattr(ruling, key) for key in columns if key not in ("id", "created_at")}
        session.add(Decision(**same | {"histology_id": again[same["histology_id"]].id}))


def _hash(text: str) -> str:
    return hashlib.sha256(wording(text).encode()).hexdigest()


_STANDING = (
    select(Histology)
    .join_from(Case, Histology, labels.STANDING_HISTOLOGY)
    .where(Case.status != CaseStatus.REPLACED)
)
# An admin's explanation gives an answer and no more.
_UNDETAILED = Histology.subtype.is_(None) & Histology.grade.is_(None)
