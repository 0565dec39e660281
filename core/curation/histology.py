"""Recording pathology text, and asking the admin once about wording that is not understood."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import labels
from polypdesk.core.tables.pathology import Diagnosis, interpret, wording
from polypdesk.db.statements import among, insert_many, lock
from polypdesk.db.tables import Case, Histology, Study, User, Wording
from polypdesk.db.terms import Answer, CaseStatus, Role


@dataclass
class Recorded:
    added: list[int] = field(default_factory=list)
    # Texts that were stored with no answer, until the admin says what they mean.
    unknown: set[str] = field(default_factory=set)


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
    """A sheet that still says what it said last time does not undo a correction made by hand."""
    earlier = select(Histology.case_id, Histology.text, Histology.imported).order_by(Histology.id)
    rows = session.execute(earlier.where(among(session, Histology.case_id, texts))).all()
    stands = {case_id: text for case_id, text, _ in rows}
    last_sheet = {case_id: text for case_id, text, from_sheet in rows if from_sheet and imported}
    return {
        case_id: text
        for case_id, text in texts.items()
        if text not in (stands.get(case_id), last_sheet.get(case_id))
    }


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
    texts = list(session.scalars(_UNKNOWN.where(Case.study_id == study.id)))
    example = {wording(row.text): row.text for row in texts}
    counts = Counter(wording(row.text) for row in texts)
    return [(example[key], count) for key, count in counts.most_common()]


def explain(session: Session, admin: User, text: str, answer: Answer | None) -> None:
    """Say what a wording means, in every study and from now on. None means no histology."""
    require(admin, Role.ADMIN)
    session.merge(Wording(wording_hash=_hash(text), answer=answer))
    for study in session.scalars(select(Study).order_by(Study.id)).all():
        lock(session, study.id)
        waiting = session.scalars(_UNKNOWN.where(Case.study_id == study.id))
        settled = [row for row in waiting if wording(row.text) == wording(text)]
        session.add_all(
            Histology(
                case_id=row.case_id,
                text=row.text,
                answer=answer,
                user_id=admin.id,
                imported=row.imported,
            )
            for row in settled
        )
        labels.refresh(session, study, [row.case_id for row in settled])
    audit.record(session, admin, "wording.explained")


def _hash(text: str) -> str:
    return hashlib.sha256(wording(text).encode()).hexdigest()


_UNKNOWN = (
    select(Histology)
    .join_from(Case, Histology, labels.STANDING_HISTOLOGY)
    .where(Histology.unknown_wording, Case.status != CaseStatus.REPLACED)
)
