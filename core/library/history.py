"""One case with everything that has happened to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.intake.specimens import jar
from polypdesk.core.library.browsing import get_case
from polypdesk.core.reading import blinding
from polypdesk.db.statements import among
from polypdesk.db.tables import (
    Assignment,
    Case,
    CaseChange,
    Clip,
    Decision,
    Frame,
    Histology,
    Image,
    Read,
    User,
)
from polypdesk.db.terms import CaseStatus


@dataclass(frozen=True)
class Dossier:
    case: Case
    clip: Clip | None
    frames: list[tuple[Frame, Image]]
    reads: Sequence[Read]
    standing: set[int]
    histology: Sequence[Histology]
    decisions: Sequence[Decision]
    changes: Sequence[CaseChange]
    # Cases that this one was made from, or that replaced it, less any that are masked.
    relatives: Sequence[Case]
    names: dict[int | None, str]
    # How many other cases went into the same jar.
    jar_mates: int

    @property
    def histology_set_aside(self) -> bool:
        """Whether the standing decision says that the standing record is not of these frames."""
        if not (self.histology and self.decisions):
            return False
        decision = self.decisions[-1]
        return decision.sets_histology_aside and decision.histology_id == self.histology[-1].id


def dossier(session: Session, reviewer: User, code: str, *, where: str = "case page") -> Dossier:
    return dossier_of(session, reviewer, get_case(session, reviewer, code), where=where)


def dossier_of(session: Session, reviewer: User, case: Case, *, where: str) -> Dossier:
    """For a case that this transaction has found not to be masked for the reviewer."""
    changes = session.scalars(select(CaseChange).filter_by(case_id=case.id)).all()
    children = session.scalars(select(CaseChange.case_id).filter_by(parent_id=case.id))
    kin = [*children, *(change.parent_id for change in changes if change.parent_id)]
    relatives: Sequence[Case] = []
    if kin:
        visible = among(session, Case.id, kin), ~blinding.masked(session, reviewer)
        relatives = session.scalars(select(Case).where(*visible)).all()
    blinding.expose(session, reviewer, [case.id, *(other.id for other in relatives)], where=where)
    frames = select(Frame, Image).join(Image).where(Frame.case_id == case.id).order_by(Frame.id)
    stands = select(Assignment.read_id, Assignment.unaided_read_id).filter_by(case_id=case.id)
    return Dossier(
        case=case,
        clip=session.get(Clip, case.clip_id) if case.clip_id else None,
        frames=[(frame, image) for frame, image in session.execute(frames)],
        reads=session.scalars(select(Read).filter_by(case_id=case.id).order_by(Read.id)).all(),
        standing={read for row in session.execute(stands) for read in row if read},
        histology=session.scalars(
            select(Histology).filter_by(case_id=case.id).order_by(Histology.id)
        ).all(),
        decisions=session.scalars(
            select(Decision).filter_by(case_id=case.id).order_by(Decision.id)
        ).all(),
        changes=changes,
        relatives=relatives,
        jar_mates=_jar_mates(session, case),
        names={None: OPERATOR.name, **dict(session.execute(select(User.id, User.name)).all())},
    )


def _jar_mates(session: Session, case: Case) -> int:
    if not (case.patient and case.specimen) or case.status == CaseStatus.REPLACED:
        return 0
    same = select(Case.specimen).filter_by(
        study_id=case.study_id, patient=case.patient, date=case.date
    )
    others = session.scalars(same.where(Case.id != case.id, Case.status != CaseStatus.REPLACED))
    return sum(jar(other) == jar(case.specimen) for other in others)
