"""Which stored cases a loose file shows: by its hash, by its video, or as a near-duplicate."""

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.pixels.likeness import FLAT, NEAR
from polypdesk.core.suggestions.samples import Loose
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, Clip, Frame, Image
from polypdesk.db.terms import CaseStatus

_CURRENT = Case.status != CaseStatus.REPLACED


class Recogniser:
    """Holds the likenesses of every study's frames, for any number of files."""

    def __init__(self, session: Session) -> None:
        listing = select(Frame.case_id, Image.likeness).join_from(Frame, Image).join(Case)
        rows = session.connection().execute(listing.where(_CURRENT, Image.likeness != FLAT)).all()
        self._cases = np.array([case_id for case_id, _ in rows], np.intp)
        self._bits = np.frombuffer(b"".join(each for _, each in rows), np.uint64).reshape(-1, 2).T

    def cases(self, session: Session, loose: Loose) -> set[int]:
        frames = select(Frame.case_id).join(Case).where(_CURRENT)
        images = select(Image.id).where(among(session, Image.sha256, loose.hashes))
        clips = select(Clip.id).where(among(session, Clip.sha256, loose.hashes))
        found = set(session.scalars(frames.where(Frame.image_id.in_(images))))
        found.update(session.scalars(frames.where(Frame.clip_id.in_(clips))))
        for likeness in set(loose.likenesses) - {FLAT}:
            differing = np.bitwise_count(self._bits ^ np.frombuffer(likeness, np.uint64)[:, None])
            found.update(self._cases[differing.sum(axis=0) <= NEAR].tolist())
        return found
