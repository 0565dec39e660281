"""How many more labels the first model needs."""

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.curation.snapshots import GROUP
from polypdesk.core.models.sources import TRAINABLE
from polypdesk.core.names import counted
from polypdesk.core.network.folds import FOLDS
from polypdesk.core.reading.blinding import masked
from polypdesk.db.tables import Case, Study, User
from polypdesk.db.terms import Answer, CaseStatus, Role

# Two classes, each with a group for every fold.
CLASSES_NEEDED, GROUPS_NEEDED = 2, FOLDS

_COMMONEST_FIRST = Answer.ADENOMA, Answer.HYPERPLASTIC, Answer.SERRATED, Answer.NORMAL


def is_ready(session: Session, study: Study) -> bool:
    return not _lacking(session, study)


def shortfall(session: Session, reviewer: User, study: Study) -> str | None:
    """What training still needs, in words. The counts leave out cases ahead of this reader."""
    require(reviewer, Role.REVIEWER)
    if is_ready(session, study):
        return None
    lacking = _lacking(session, study, ~masked(session, reviewer))
    wanted = " and ".join(counted(more, f"more {label} case") for label, more in lacking.items())
    return (
        f"A model needs {wanted} with a label, each from another patient. "
        f"Any {CLASSES_NEEDED} classes with {GROUPS_NEEDED} patients each will do."
    )


def _lacking(session: Session, study: Study, *chosen: ColumnElement[bool]) -> dict[Answer, int]:
    """For the classes that are nearest to having enough."""
    groups = select(GROUP).where(
        Case.study_id == study.id, Case.status == CaseStatus.ACTIVE, TRAINABLE, *chosen
    )

    def short_of(label: Answer) -> int:
        """PostgreSQL goes through every case for a DISTINCT, and the first few mostly suffice."""
        theirs = groups.where(Case.label == label)
        if len(set(session.scalars(theirs.limit(20 * GROUPS_NEEDED)))) >= GROUPS_NEEDED:
            return 0
        return GROUPS_NEEDED - len(session.scalars(theirs.distinct().limit(GROUPS_NEEDED)).all())

    more = {label: short_of(label) for label in _COMMONEST_FIRST}
    nearest = sorted(more, key=more.__getitem__)[:CLASSES_NEEDED]
    return {label: more[label] for label in nearest if more[label] > 0}
