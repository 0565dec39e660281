"""What a person should do next in a study, most pressing first."""

from typing import NamedTuple

from sqlalchemy.orm import Session

from polypdesk.core import studies
from polypdesk.core.accounts.roles import may
from polypdesk.core.curation import histology
from polypdesk.core.intake import pathology
from polypdesk.core.library import cutting
from polypdesk.core.names import counted
from polypdesk.core.practice import attempts
from polypdesk.core.progress import StudyProgress
from polypdesk.core.reading import queue
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.review.queue import count_waiting
from polypdesk.db.tables import Study, User
from polypdesk.db.terms import Level, Role


class Step(NamedTuple):
    text: str
    # The page on which it is done, and what its button says.
    page: str = ""
    action: str = ""


def next_steps(session: Session, user: User, study: Study, progress: StudyProgress) -> list[Step]:
    steps = []
    enrolment = studies.enrolment_of(session, user, study)
    mine = enrolment and queue.progress(session, user, study)
    if mine and (mine.left or mine.skipped):
        waiting = counted(mine.left, "case") if mine.left else counted(mine.skipped, "skipped case")
        action = "Continue labelling" if mine.answered else "Start labelling"
        steps.append(Step(f"You have {waiting} to read.", "label", action))
    if may(user, Role.REVIEWER) and (doubtful := count_waiting(session, user, study)):
        steps.append(Step(f"{counted(doubtful, 'case')} to review.", "review", "Start reviewing"))
    if enrolment and enrolment.level is Level.NOVICE:
        steps += _for_novice(session, user, study)
    if may(user, Role.ADMIN):
        steps += _for_admin(session, user, study, progress)
    if steps:
        return steps
    if study.closed:
        return [Step("Reading is closed.")]
    if mine and mine.answered:
        return [Step(f"You have read all your cases: {mine.answered:,}. Thank you.")]
    return [Step("Nothing waits for you in this study at the moment.")]


def _for_novice(session: Session, novice: User, study: Study) -> list[Step]:
    supply = attempts.offer(session, novice, study)
    if supply.unseen:
        text = f"You have {counted(supply.unseen, 'new case')} to practise on, with the answers."
        return [Step(text, "practice", "Practise")]
    again = Step("You can go over the teaching cases again.", "practice", "Practise")
    return [again] if supply.cases else []


def _for_admin(session: Session, admin: User, study: Study, progress: StudyProgress) -> list[Step]:
    steps = []
    if uncut := sum(not cases for _, cases in cutting.clips(session, admin, study)):
        steps.append(Step(f"{counted(uncut, 'video')} to cut into cases.", "videos", "Cut videos"))
    elif not progress.cases:
        steps.append(Step("The study has no frames yet.", "import", "Import frames"))
    if not study.closed and (
        short := studies.shortfalls(session, study, protocol_of(session, study))
    ):
        steps.append(Step(" ".join(short), "study", "Enrol readers"))
    questions = len(pathology.waiting_lines(session, admin, study))
    if questions := questions + len(histology.unknown_wordings(session, admin, study)):
        text = f"The pathology sheet leaves {counted(questions, 'question')} for you."
        steps.append(Step(text, "pathology", "Settle pathology"))
    if progress.labelled:
        text = f"{counted(progress.labelled, 'label')} can be taken away."
        steps.append(Step(text, "export", "Export labels"))
    return steps
