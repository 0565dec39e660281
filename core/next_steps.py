"""What a person should do next in a study, most pressing first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from polypdesk.core import studies
from polypdesk.core.accounts.roles import may
from polypdesk.core.curation import histology
from polypdesk.core.intake import pathology
from polypdesk.core.jobs import ledger
from polypdesk.core.library import videos
from polypdesk.core.models import orders, readiness, registry
from polypdesk.core.names import counted
from polypdesk.core.practice import attempts, teaching
from polypdesk.core.progress import StudyProgress, readers
from polypdesk.core.reading import queue
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.review.queue import count_waiting
from polypdesk.core.suggestions.inquiries import any_waiting
from polypdesk.core.suggestions.showing import under_embargo
from polypdesk.db.tables import Study, User
from polypdesk.db.terms import Level, Role, Source


@dataclass(frozen=True)
class Step:
    text: str
    # The page on which it is done, what its button says, and what the page's address asks for.
    page: str = ""
    action: str = ""
    query: Mapping[str, str] = field(default_factory=dict)


def next_steps(session: Session, user: User, study: Study, progress: StudyProgress) -> list[Step]:
    enrolment = studies.enrolment_of(session, user, study)
    mine = enrolment and queue.progress(session, user, study)
    steps = []
    if mine and (mine.left or mine.skipped):
        waiting = counted(mine.left, "case") if mine.left else counted(mine.skipped, "skipped case")
        action = "Continue labelling" if mine.answered else "Start labelling"
        steps.append(Step(f"You have {waiting} to read.", "label", action))
    if mine and enrolment and enrolment.level is Level.NOVICE:
        steps = _for_novice(session, user, study, steps, has_read=bool(mine.answered))
    reviews = may(user, Role.REVIEWER)
    if reviews and (doubtful := count_waiting(session, user, study)):
        text = f"You have {counted(doubtful, 'case')} to review."
        steps.append(Step(text, "review", "Start reviewing"))
    if may(user, Role.ADMIN):
        steps += _to_gather(session, user, study, progress)
        steps += _to_use(session, user, study, progress)
    model = (
        reviews and not under_embargo(session, user, study) and registry.live_model(session, study)
    )
    if model and any_waiting(session, user, model):
        text = "The model contradicts some labels."
        steps.append(Step(text, "review", "Audit the model", {"queue": "audit"}))
    elsewhere = [] if mine and mine.left else list(_elsewhere(session, user, study))
    if steps:
        return steps + elsewhere
    if study.closed:
        rest = "Reading is closed."
    elif mine and mine.answered:
        rest = f"You have read all your cases: {mine.answered:,}. Thank you."
    else:
        rest = "Nothing waits for you in this study at the moment."
    return [Step(rest), *elsewhere]


def _for_novice(
    session: Session, novice: User, study: Study, reading: list[Step], *, has_read: bool
) -> list[Step]:
    """Until their first read, learning comes before reading."""
    supply, learning = attempts.offer(session, novice, study), []
    if not has_read and supply.unseen == supply.cases:
        learning.append(Step("New to NICE, Sano and WASP? Start here.", "guide", "Read the guide"))
    if supply.unseen:
        text = f"You have {counted(supply.unseen, 'new case')} to practise on, with the answers."
        learning.append(Step(text, "practice", "Practise"))
    elif supply.cases:
        reading = [
            *reading,
            Step("You can go over the teaching cases again.", "practice", "Practise"),
        ]
    return reading + learning if has_read else learning + reading


def _to_gather(
    session: Session, admin: User, study: Study, progress: StudyProgress
) -> Iterator[Step]:
    """Frames, readers and pathology."""
    if uncut := sum(not cases for _, cases in videos.clips(session, admin, study)):
        yield Step(f"You have {counted(uncut, 'video')} to cut into cases.", "videos", "Cut videos")
    elif not progress.cases:
        yield Step("The study has no frames yet.", "import", "Import frames")
    questions = len(pathology.waiting_lines(session, admin, study))
    if questions := questions + len(histology.unknown_wordings(session, admin, study)):
        text = f"The pathology sheet leaves {counted(questions, 'question')} for you."
        yield Step(text, "pathology", "Settle pathology")
    if not study.closed and (
        short := studies.shortfalls(session, study, protocol_of(session, study))
    ):
        yield Step(" ".join(short), "study", "Enrol readers")
        if progress.cases and not studies.enrolment_of(session, admin, study):
            yield Step("You can read these cases yourself.", "label", "Become a reader")
    if progress.cases and not questions and Source.HISTOLOGY not in progress.by_source:
        text = "If you have a pathology sheet, its histology gives the surest labels."
        yield Step(text, "pathology", "Import pathology")


def _to_use(session: Session, admin: User, study: Study, progress: StudyProgress) -> Iterator[Step]:
    """What the labels make possible: a model, a dataset and practice."""
    if not progress.labelled:
        return
    job = orders.latest(session, admin, study)
    under_way = job and job.state in ledger.OPEN
    if not (under_way or registry.versions(session, admin, study)) and readiness.is_ready(
        session, study
    ):
        yield Step("A first model can learn from the labels so far.", "models", "Train a model")
    yield Step(f"You can export {counted(progress.labelled, 'labelled case')}.", "export", "Export")
    if Source.HISTOLOGY in progress.by_source and not teaching.listed(session, admin, study):
        team = readers(session, admin, study)
        if any(each.level is Level.NOVICE and each.user.joined for each in team):
            yield Step("The novices have nothing to practise on.", "practice", "Choose cases")


def _elsewhere(session: Session, reader: User, here: Study) -> Iterator[Step]:
    for study in studies.studies_of(session, reader):
        if study.id == here.id or study.closed or not studies.enrolment_of(session, reader, study):
            continue
        if left := queue.progress(session, reader, study).left:
            text = f"You have {counted(left, 'case')} to read in {study.name}."
            yield Step(text, "label", "Label there", {"study": study.code})
