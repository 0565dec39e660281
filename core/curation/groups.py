"""Groups: cases that share a patient, a source clip or a near-duplicate frame."""

import numpy as np
from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from polypdesk.core.connected import components
from polypdesk.core.names import fold
from polypdesk.core.pixels.likeness import near_duplicates
from polypdesk.core.suggestions import background
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, Frame, Image, Study
from polypdesk.db.terms import CaseStatus


def regroup(session: Session, study: Study, *chosen: ColumnElement[bool]) -> None:
    """Call after any change to frames or patients. Groups that merge take the oldest one's fold.

    Where links were only lost, it is enough to choose all the cases of the groups that lost them.
    """
    lock(session, study.id)
    session.flush()
    background.ask(session, study)  # which head may predict a case depends on its group
    current = Case.study_id == study.id, Case.status != CaseStatus.REPLACED, *chosen
    listing = select(Case.id, Case.patient, Case.group_id, Case.fold).where(*current)
    cases = session.connection().execute(listing.order_by(Case.id)).all()
    if not cases:
        return
    place = {case[0]: number for number, case in enumerate(cases)}
    pictures = select(Frame.case_id, Frame.clip_id, Frame.image_id, Image.likeness)
    pictures = pictures.join_from(Case, Frame).join(Image).where(*current)
    frames = session.connection().execute(pictures).all()

    shared: list[tuple[object, int]] = [
        (fold(patient), place[case_id]) for case_id, patient, _, _ in cases if patient
    ]
    for case_id, clip_id, image_id, _ in frames:
        shared.append((image_id, place[case_id]))
        if clip_id:
            shared.append((("clip", clip_id), place[case_id]))
    first: dict[object, int] = {}
    links = np.array([(first.setdefault(what, case), case) for what, case in shared], int)
    owners = np.array([place[frame[0]] for frame in frames], int)
    alike = owners[near_duplicates([frame[3] for frame in frames]).astype(int)]
    ends = np.concatenate([links.reshape(-1, 2), alike.reshape(-1, 2)]).T
    joined = components(len(cases), *ends)

    sizes = np.bincount(joined).tolist()
    leaders: dict[int, int] = {}
    folds: dict[int, int] = {}
    for (case_id, _, _, held), component in zip(cases, joined.tolist(), strict=True):
        leaders.setdefault(component, case_id)
        if held is not None:
            folds.setdefault(component, held)
    changes = []
    for (case_id, _, group_id, held), component in zip(cases, joined.tolist(), strict=True):
        wanted = leaders[component] if sizes[component] > 1 else None, folds.get(component)
        if wanted != (group_id, held):
            changes.append({"id": case_id, "group_id": wanted[0], "fold": wanted[1]})
    session.execute(update(Case), changes)
