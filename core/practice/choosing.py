"""Which teaching case comes next: weak classes more often, and within a class the least seen."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from polypdesk.db.terms import Answer

# A class's weakness is judged on this many of the latest answers to its cases.
MEMORY = 12
# A case does not come again within this many answers, if the set is large enough.
GAP = 10


class Try(NamedTuple):
    case_id: int
    label: Answer | None
    answer: Answer | None


def weakness(history: Sequence[Try], label: Answer) -> float:
    """The recent share of wrong answers, drawn towards a half so that no class ever drops out."""
    wrong = [each.answer != label for each in history if each.label == label][-MEMORY:]
    return (sum(wrong) + 1) / (len(wrong) + 2)


def choose(cases: Mapping[int, Answer], history: Sequence[Try], chance: Random) -> int:
    """From each case's label by its id, and the reader's answers so far, oldest first."""
    gap = min(GAP, len(cases) // 2)
    recent = {each.case_id for each in history[-gap:]} if gap else set()
    by_class = defaultdict(list)
    for case_id, label in cases.items():
        if case_id not in recent:
            by_class[label].append(case_id)
    [label] = chance.choices(list(by_class), [weakness(history, each) for each in by_class])
    seen = Counter(each.case_id for each in history)
    return min(by_class[label], key=lambda case_id: (seen[case_id], chance.random()))
