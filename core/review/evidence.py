"""What a reviewer has before them when they judge a case."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.library import history
from polypdesk.core.review import queue
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, CaseChange, Decision, Histology, Read, Study, User
from polypdesk.db.terms import Level

# The newest read, histology, decision and change of a case. A verdict names the stamp that it was
# made on, and is refused if the case has moved on since.
Stamp = tuple[int, int, int, int]

_STAMP = select(
    *(
        select(func.coalesce(func.max(table.id), 0))
        .where(table.case_id == bindparam("case"))
        .scalar_subquery()
        for table in (Read, Histology, Decision, CaseChange)
    )
)


@dataclass(frozen=True)
class Evidence:
    dossier: history.Dossier
    stamp: Stamp
    open_elsewhere: bool


def stamp_of(session: Session, case: Case) -> Stamp:
    session.flush()
    read, histology, decision, change = session.execute(_STAMP, {"case": case.id}).one()
    return read, histology, decision, change


def show(session: Session, reviewer: User, case: Case, *, names: bool = False) -> Evidence:
    """An exposure. Readers go by level and number, unless their names are asked for."""
    lock(session, case.study_id)
    session.refresh(case)
    dossier = history.dossier(session, reviewer, case.code, where="review")
    return _evidence(session, reviewer, dossier, names)


def show_next(
    session: Session, reviewer: User, study: Study, *, passed: Collection[str], names: bool
) -> tuple[Evidence | None, list[Case]]:
    """As `show`, for the head of the queue, and the cases that follow it."""
    cases = queue.upcoming(session, reviewer, study, passed=passed)
    if not cases:
        return None, []
    dossier = history.dossier_of(session, reviewer, cases[0], where="review")
    return _evidence(session, reviewer, dossier, names), cases[1:]


def _evidence(session: Session, reviewer: User, dossier: history.Dossier, names: bool) -> Evidence:
    case = dossier.case
    if names:
        audit.record(session, reviewer, "review.names_shown", case_id=case.id)
    else:
        dossier = replace(dossier, names=dossier.names | _aliases(dossier, reviewer))
    return Evidence(dossier, stamp_of(session, case), queue.hold(session, reviewer, case))


def _aliases(dossier: history.Dossier, reviewer: User) -> dict[int | None, str]:
    """Numbered anew on each case, so that a number does not come to mean a person."""
    levels = {read.reader_id: read.level for read in dossier.reads}
    counts: Counter[Level] = Counter()
    aliases: dict[int | None, str] = {reviewer.id: "You"}
    for reader in sorted(levels, key=lambda reader: hash((dossier.case.shuffle, reader))):
        if reader != reviewer.id:
            counts[levels[reader]] += 1
            aliases[reader] = f"{levels[reader].title()} {counts[levels[reader]]}"
    return aliases
