"""A row's answer: from its label or, failing that, from the labels of the shapes drawn on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from polypdesk.core.errors import Refused
from polypdesk.core.tables import read_row
from polypdesk.core.tables.cells import key
from polypdesk.db.terms import Answer

# A column of the tables that Label Studio's and CVAT's files are turned into.
SHAPE_LABELS = "shape labels"
JOINER = " + "


@dataclass
class Answers:
    meanings: Mapping[str, str]
    """What the admin says that words mean, in our own words."""
    unknown: dict[str, None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for meaning in self.meanings.values():
            read_row.label(meaning)
        self.meanings = {key(word): meaning for word, meaning in self.meanings.items()}

    def of_label(self, text: str) -> Answer | None:
        return read_row.label(self._in_our_words(text)) if text else None

    def of_shapes(self, text: str) -> Answer | None:
        """None where no shape names a class, as when each is a "polyp"."""
        words = map(self._in_our_words, filter(None, text.split(JOINER)))
        answers = set(filter(None, map(read_row.label, filter(read_row.is_label, words))))
        if len(answers) > 1:
            raise Refused(f"it is marked both {' and '.join(sorted(answers))}; keep one class")
        return next(iter(answers), None)

    def _in_our_words(self, text: str) -> str:
        if not read_row.is_label(text):
            self.unknown[text] = None
        return self.meanings.get(key(text), text)
