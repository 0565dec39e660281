"""Simulated readers: their reads of the demo study, and their practice."""

from collections.abc import Mapping
from random import Random

from sqlalchemy.orm import Session

from polypdesk.core.demo.drawing import Scene
from polypdesk.core.intake.reads import bare_read
from polypdesk.core.practice import attempts
from polypdesk.core.tables.read_row import ImportedBox, ReadRow
from polypdesk.db.tables import Study, User
from polypdesk.db.terms import Answer, Level

POLYPS = (Answer.HYPERPLASTIC, Answer.SERRATED, Answer.ADENOMA)
# Each one's level, and how often they are right.
READERS: Mapping[str, tuple[Level, float]] = {
    "simulated expert 1": (Level.EXPERT, 0.88),
    "simulated expert 2": (Level.EXPERT, 0.82),
    "simulated novice 1": (Level.NOVICE, 0.68),
    "simulated novice 2": (Level.NOVICE, 0.6),
}


def opinion(
    case: str, truth: Answer, scene: Scene, file: str, reader: str, chance: Random
) -> ReadRow:
    level, skill = READERS[reader]
    answer = _guess(truth, skill, chance)
    sure = chance.random() < (0.8 if answer == truth else 0.4)
    findings = {"confidence": "high" if sure else "low"}
    if answer != Answer.NORMAL:
        kind = "2" if answer == Answer.ADENOMA else "1"
        for feature in ("nice_colour", "nice_vessels", "nice_surface"):
            findings[feature] = kind if chance.random() < 0.9 else chance.choice("12")
        findings["sano"] = "II" if kind == "2" else "I"
        for feature in ("wasp_cloud", "wasp_border", "wasp_shape", "wasp_spots"):
            seen = chance.random() < (0.75 if answer == Answer.SERRATED else 0.1)
            findings[feature] = "yes" if seen else "no"
    read = bare_read(case, reader, level, answer)
    read = read._replace(findings=findings, seconds=round(chance.uniform(3, 15), 1))
    if scene.box and level is Level.EXPERT:
        x, y, width, height = (side + chance.randint(-12, 12) for side in scene.box)
        read = read._replace(boxes=(ImportedBox(file, x, y, width, height, percent=False),))
    if not sure and chance.random() < 0.1:
        read = read._replace(flagged=True, note="Simulated note: the pattern is hard to make out.")
    return read


def practise(session: Session, reader: User, study: Study, answers: int, chance: Random) -> None:
    """The reader starts poorly, and learns."""
    for done in range(answers):
        exercise = attempts.deal(session, reader, study)
        assert exercise
        _, case = attempts.dealt(session, reader, study, exercise.ticket)
        assert case.label
        guess = _guess(case.label, 0.45 + 0.5 * done / answers, chance)
        attempts.answer(session, reader, study, exercise.ticket, attempts.Response(answer=guess))


def _guess(truth: Answer, skill: float, chance: Random) -> Answer:
    wrong = chance.choice([each for each in POLYPS if each != truth])
    return truth if chance.random() < skill else wrong
