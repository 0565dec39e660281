"""Analyses, kept between visits. After a change, only the cases that it touched are fetched."""

from collections.abc import Callable, Hashable
from functools import lru_cache

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.loading import load, updated, within
from polypdesk.core.agreement.records import Records
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.reading.masked_cases import masked_cases
from polypdesk.core.revisions import Kept, News, Revision, revision
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, Study, User
from polypdesk.db.terms import Role

# A study's records, and their analyses by selection and mask, which are freed with them.
Loaded = tuple[Records, Callable[[Hashable], list[Analysis]]]

_studies = lru_cache(3)(Kept)


def analyse(session: Session, reviewer: User, study: Study, selection: Selection) -> Analysis:
    require(reviewer, Role.REVIEWER)
    now = revision(session)
    records, analyses = _loaded(session, study, now)
    masked = masked_cases(session, reviewer, study, now)
    slot = analyses((selection, masked.tobytes()))
    if not slot:
        slot.append(
            Analysis(records, selection, masked, within(session, study, records, selection))
        )
    return slot[0]


def _loaded(session: Session, study: Study, now: Revision) -> Loaded:
    def unanalysed(records: Records) -> Loaded:
        return records, lru_cache(6)(lambda _: [])

    def mend(loaded: Loaded, since: News) -> Loaded | None:
        if study.id in since.studies:
            return None
        changed = select(Case.id, Case.study_id).where(among(session, Case.id, since.cases))
        ours = [case_id for case_id, holder in session.execute(changed) if holder == study.id]
        return unanalysed(updated(session, study, loaded[0], ours)) if ours else loaded

    return _studies(study.code).at(session, now, lambda: unanalysed(load(session, study)), mend)
