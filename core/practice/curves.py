"""How a reader is getting on in practice. Only they and reviewers may know."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import may
from polypdesk.core.practice.teaching import TAUGHT, teachable
from polypdesk.core.reading import blinding
from polypdesk.core.statistics.learning import Cusum, lc_cusum, learning_curve
from polypdesk.core.statistics.reads import Floats
from polypdesk.core.studies import get_study
from polypdesk.db.tables import Attempt, Case, Study, User
from polypdesk.db.terms import Answer, Role, Source

WINDOW = 20
NEOPLASTIC = frozenset({Answer.SERRATED, Answer.ADENOMA, Answer.CANCER})


class Scored(NamedTuple):
    answer: Answer
    label: Answer
    source: Source
    aided: bool
    # The case is still ahead of the user who asks.
    masked: bool


@dataclass(frozen=True)
class ClassScore:
    label: Answer
    right: int
    answered: int
    mistaken_for: Answer | None


@dataclass(frozen=True, eq=False)
class Learner:
    code: str
    name: str
    # After each answer: whether it was right, whether it was aided, and the running share right.
    right: list[bool]
    aided: list[bool]
    curve: Floats
    # On unaided answers to cases with histology, neoplastic against not.
    cusum: Cusum
    # Less the answers to masked cases, whose labels it would tell.
    classes: list[ClassScore]


def learners(session: Session, user: User, study: Study) -> list[Learner]:
    """Everyone for a reviewer, and otherwise the user alone. Scored on today's labels."""
    get_study(session, user, study.code)
    answers = select(User.code, User.name, Attempt.answer, Case.label, Case.source, Attempt.aided)
    answers = answers.add_columns(blinding.masked(session, user))
    answers = answers.join_from(Attempt, Case).join(User, User.id == Attempt.reader_id)
    answers = answers.where(Attempt.study_id == study.id, Attempt.answer.is_not(None))
    if not may(user, Role.REVIEWER):
        answers = answers.where(Attempt.reader_id == user.id)
    by_reader = defaultdict(list)
    for code, name, *scored in session.execute(
        answers.where(*teachable(study)).order_by(User.folded_name, Attempt.id)
    ):
        by_reader[code, name].append(Scored._make(scored))
    return [_learner(code, name, scored) for (code, name), scored in by_reader.items()]


def _learner(code: str, name: str, answers: Sequence[Scored]) -> Learner:
    right = [each.answer == each.label for each in answers]
    calls = [
        each.answer is not Answer.CANNOT_ASSESS
        and (each.answer in NEOPLASTIC) == (each.label in NEOPLASTIC)
        for each in answers
        if each.source is Source.HISTOLOGY and not each.aided
    ]
    classes, unmasked = [], [each for each in answers if not each.masked]
    for label in TAUGHT:
        if given := Counter(each.answer for each in unmasked if each.label == label):
            wrong = next((answer for answer, _ in given.most_common() if answer != label), None)
            classes.append(ClassScore(label, given[label], given.total(), wrong))
    aided = [each.aided for each in answers]
    curve = learning_curve(right, window=WINDOW)
    return Learner(code, name, right, aided, curve, lc_cusum(calls), classes)
