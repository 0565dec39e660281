"""Suggestions as the job left them. Nothing here is masked: callers decide who is told."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.core.network.examples import Array
from polypdesk.db.statements import among
from polypdesk.db.tables import Frame, Model, Prediction, Suggestion


@dataclass(frozen=True)
class Advice:
    """A suggestion as a browser gets it. `heat` has a grid, row by row, for each frame shown."""

    version: int | None
    label: str
    probabilities: dict[str, float]
    unsure: str | None
    heat: list[list[int]]


def current(session: Session, home: Home, model: Model, case_ids: Collection[int]) -> set[int]:
    """The cases whose suggestion still holds: it is of their frames, by the right head.

    A group can change after its suggestion was made, and a head that was right may now have been
    trained on it.
    """
    made = select(Suggestion.case_id, Suggestion.held_out_fold, Suggestion.frames)
    made = made.where(Suggestion.model_id == model.id, among(session, Suggestion.case_id, case_ids))
    rows = session.execute(made).all()
    if not rows:
        return set()
    found = [case_id for case_id, _, _ in rows]
    heads, frames = registry.heads(session, home, model, found), defaultdict(list)
    shown = select(Frame.case_id, Frame.id).where(among(session, Frame.case_id, found))
    for case_id, frame_id in session.execute(shown.where(~Frame.dropped).order_by(Frame.id)):
        frames[case_id].append(frame_id)
    return {
        case_id
        for case_id, fold, frame_ids in rows
        if case_id in heads and heads[case_id] == fold and frames[case_id] == frame_ids
    }


def advice(session: Session, model: Model, case_id: int, frame_ids: Sequence[int]) -> Advice:
    """For a case that is `current`, with the heat maps of these frames in this order."""
    said = session.get_one(Suggestion, (model.id, case_id))
    maps = select(Prediction.frame_id, Prediction.heat).filter_by(model_id=model.id)
    heat = dict(session.execute(maps.where(Prediction.frame_id.in_(frame_ids))).all())
    grids = [list(heat.get(frame_id, b"")) for frame_id in frame_ids]
    return Advice(model.version, said.label, said.probabilities, said.unsure, grids)


def pack_heat(heat: Array) -> bytes:
    return np.rint(255 * heat).astype(np.uint8).tobytes()


def pack_embedding(embedding: Array) -> bytes:
    """A byte a channel. Only its direction is kept, which is all that a cosine needs."""
    scale = 127 / max(float(np.abs(embedding).max()), 1e-12)
    return bytes(np.rint(scale * embedding).astype(np.int8))


def unpack_embedding(packed: bytes) -> Array:
    return np.frombuffer(packed, np.int8).astype(np.float32)
