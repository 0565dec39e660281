"""Analyses, kept until something changes in their study or in their user's mask."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.loading import joined, load, numbers, within
from polypdesk.core.agreement.revisions import Revision, changed, revision
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.reading import blinding
from polypdesk.core.statistics.reads import Ints
from polypdesk.db.tables import Case, Exposure, Study, User
from polypdesk.db.terms import Role

T = TypeVar("T")

# By study: the revision last looked at, and the one at which the study was found changed.
_looks: dict[str, tuple[Revision, Revision]] = {}


def analyse(session: Session, reviewer: User, study: Study, selection: Selection) -> Analysis:
    require(reviewer, Role.REVIEWER)
    now = revision(session)
    state = study.code, _last_change(session, study, now)
    records = _records(state).get(lambda: load(session, study))
    masked = _masked(session, reviewer, study, now)

    def afresh() -> Analysis:
        return Analysis(records, selection, masked, within(session, study, records, selection))

    return _analyses((state, selection, masked.tobytes())).get(afresh)


class _Slot:
    """Holds one result. Whoever asks while it is being made waits for it."""

    def __init__(self, _: Hashable) -> None:
        self._lock = Lock()
        self._held: Any = None

    def get(self, make: Callable[[], T]) -> T:
        with self._lock:
            held: T = make() if self._held is None else self._held
            self._held = held
            return held


_records, _analyses, _masks = lru_cache(3)(_Slot), lru_cache(6)(_Slot), lru_cache(16)(_Slot)


def _last_change(session: Session, study: Study, now: Revision) -> Revision:
    looked, last = _looks.get(study.code, (now, now))
    if looked != now and changed(session, study, looked, now):
        last = now
    _looks[study.code] = now, last
    return last


def _masked(session: Session, user: User, study: Study, now: Revision) -> Ints:
    """It follows other studies too, where they hold the same images."""
    exposures = session.scalar(select(func.count()).where(Exposure.user_id == user.id))

    def afresh() -> Ints:
        hidden = Case.study_id == study.id, blinding.masked(session, user)
        return np.sort(numbers(session.scalars(select(joined(Case.id)).where(*hidden)).one()))

    return _masks((study.code, now.events, now.reads, user.id, exposures)).get(afresh)
