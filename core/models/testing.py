"""Testing a model on a study's labelled cases, less those that share a group with its training."""

import numpy as np
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.connected import components
from polypdesk.core.curation.snapshots import GROUP
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import orders, registry, scores
from polypdesk.core.models.sources import freeze_labelled, labelled_cases
from polypdesk.core.names import counted
from polypdesk.core.pixels.likeness import near_duplicates
from polypdesk.core.report import Report, Watch
from polypdesk.db.statements import among, lock
from polypdesk.db.tables import Case, Clip, Frame, Image, Job, Model, Score, Study, User
from polypdesk.db.terms import Role


def ask(session: Session, admin: User, model: Model, other: Study) -> Job:
    study = session.get_one(Study, model.study_id)
    orders.refuse_if_busy(session, admin, study)
    _check(model, other)
    return ledger.ask(session, admin, study, Kind.MODEL_TEST, model=model.code, on=other.code)


def run(home: Home, admin: User, model: Model, study: Study, watch: Watch) -> Report:
    """Score the model on this study, in place of any earlier test there."""
    require(admin, Role.ADMIN)
    _check(model, study)
    with home.db.write() as session:
        snapshot = freeze_labelled(session, admin, session.get_one(Study, study.id))
    with home.db.read() as session:
        labelled = labelled_cases(session, snapshot)
        shared = _shared_groups(session, home, model, study)
    cases = [case for case in labelled if case.group_id not in shared]
    if not labelled:
        raise Refused("That study has no case labelled with one of the four classes yet.")
    if not cases:
        raise Refused(
            "Every labelled case of that study shares a picture, a video or a patient with the "
            "model's training, so none can test it."
        )
    found = scores.predict(
        home, model, cases, lambda done: watch.step(done, "Testing the model"), afresh=True
    )
    report = Report(added=len(found))
    if left_out := len(labelled) - len(found):
        report.notes.append(
            f"Left out for sharing a group with the model's training: {counted(left_out, 'case')}."
        )
    with home.db.write() as session:
        lock(session, study.id)
        theirs = Score.case_id.in_(select(Case.id).filter_by(study_id=study.id))
        session.execute(delete(Score).where(Score.model_id == model.id, theirs))
        scores.save(session, model, cases, found)
        stored = session.get_one(Model, model.id, with_for_update=True)
        tests = stored.metrics.get("left_out", {}) | {study.code: left_out}
        stored.metrics = stored.metrics | {"left_out": tests}
        audit.record(session, admin, "model.tested", study_id=study.id, model_id=model.id)
        watch.finish(session, report)
    return report


def _check(model: Model, study: Study) -> None:
    if not model.has_weights:
        raise Refused("This model's weights were not kept, so it cannot be tested.")
    if model.study_id == study.id and model.snapshot_id is not None:
        raise Refused("The model was trained on that study. Choose another to test it on.")


def _shared_groups(session: Session, home: Home, model: Model, study: Study) -> set[int]:
    """The study's groups with a picture, near-duplicate or video of a group that was trained on.

    Patient ids belong to one study, so they link nothing across two.
    """
    listed = among(session, Image.sha256, registry.card(home, model).images)
    holders = select(GROUP).join_from(Case, Frame).join(Image).where(listed)
    trained = set(session.scalars(holders))
    frames = select(GROUP, Case.study_id, Image.likeness, Image.id, Clip.sha256)
    frames = frames.join_from(Case, Frame).join(Image).outerjoin(Clip, Clip.id == Frame.clip_id)
    frames = frames.where((Case.study_id == study.id) | among(session, GROUP, trained))
    rows = session.connection().execute(frames).all()
    first: dict[object, int] = {}
    links = [
        (first.setdefault(what, at), at)
        for at, (group, _, _, image, clip) in enumerate(rows)
        for what in (("group", group), image, clip)
        if what
    ]
    alike = near_duplicates([row[2] for row in rows])
    ends = np.concatenate([np.array(links, np.intp).reshape(-1, 2), alike]).T
    joined = components(len(rows), *ends).tolist()
    tainted = {each for each, row in zip(joined, rows, strict=True) if row[0] in trained}
    return {row[0] for each, row in zip(joined, rows, strict=True) if each in tainted}
