"""All of a study's cases that are masked for one user, kept between pages and mended as it goes."""

from functools import lru_cache

import numpy as np
from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from polypdesk.core.reading import blinding
from polypdesk.core.revisions import Kept, News, Revision
from polypdesk.core.statistics.reads import Ints
from polypdesk.db.columns import arrays
from polypdesk.db.statements import among, unindexed
from polypdesk.db.tables import Assignment, Case, Frame, Study, User
from polypdesk.db.terms import Turn

_kept = lru_cache(64)(Kept)


def masked_cases(session: Session, user: User, study: Study, now: Revision) -> Ints:
    """Their ids, rising. It follows other studies too, where they hold the same images."""

    def hidden(*chosen: ColumnElement[bool]) -> Ints:
        [ids] = arrays(session, select(Case.id).where(*chosen, blinding.masked(session, user)))
        return np.sort(ids)

    def mend(masked: Ints, since: News) -> Ints | None:
        if since.studies:
            return None
        # A skipped repeat comes back to its reader with neither a read nor an event.
        pending = select(Assignment.case_id).where(
            Assignment.study_id.in_(select(Study.id)),
            Assignment.reader_id == user.id,
            Assignment.turn == Turn.LEASED,
        )
        touched = {*since.cases, *since.shown, *session.scalars(pending)}
        if not touched:
            return masked
        images = select(Frame.image_id).where(among(session, Frame.case_id, touched))
        touched.update(session.scalars(select(Frame.case_id).where(Frame.image_id.in_(images))))
        again = hidden(among(session, Case.id, touched), unindexed(Case.study_id) == study.id)
        return np.sort(np.concatenate([masked[~np.isin(masked, list(touched))], again]))

    kept = _kept((study.code, user.id))
    return kept.at(session, now, lambda: hidden(Case.study_id == study.id), mend)
