"""What follows a practice answer, in the terms of practice.js. Experts go unnamed."""

from typing import Any

from polypdesk.core.practice.attempts import Lesson
from polypdesk.core.reading.hints import hint
from polypdesk.pages.widgets.dossier import SOURCES
from polypdesk.pages.widgets.opinions import boxes, opinion


def lesson_card(lesson: Lesson) -> dict[str, Any]:
    attempt = lesson.attempt
    names = {read.reader_id: f"Expert {n}" for n, read in enumerate(lesson.experts, 1)}
    # One expert's reasoning in words, if any of them both saw it and said why.
    agreeing = (hint(read.findings) for read in lesson.experts if read.answer == lesson.label)
    why = next((h.lines for h in agreeing if h.lines and lesson.label not in h.contradicted), [])
    return {
        "answer": attempt.answer,
        "aided": attempt.aided,
        "label": lesson.label,
        "source": SOURCES[lesson.source],
        "pathology": lesson.pathology,
        "own": opinion("You", attempt.answer, attempt.findings),
        "experts": [opinion(names[r.reader_id], r.answer, r.findings) for r in lesson.experts],
        "why": why,
        "boxes": boxes(lesson.frames, lesson.experts, names),
    }
