"""Which of one reader's rows on a case, in one round, stand."""

from collections.abc import Iterable
from operator import attrgetter
from typing import NamedTuple

from polypdesk.db.tables import Read
from polypdesk.db.terms import ReadKind, Turn


class Entry(NamedTuple):
    """As much of a stored read as decides whether it stands."""

    id: int
    sequence: int
    kind: ReadKind
    aided: bool


class Standing(NamedTuple):
    turn: Turn
    sequence: int
    read_id: int | None
    unaided_read_id: int | None


def standing(history: Iterable[Read | Entry]) -> Standing:
    """Reads can arrive out of order, so what stands follows their sequence numbers.

    An undo made after an exposure does not take back the unaided read.
    """
    latest_first = sorted(history, key=attrgetter("sequence", "id"), reverse=True)
    last = latest_first[0]
    unaided = next((read for read in latest_first if not read.aided), None)
    read_id = last.id if last.kind is ReadKind.ANSWER else None
    unaided_id = unaided.id if unaided and unaided.kind is ReadKind.ANSWER else None
    if read_id or unaided_id:
        return Standing(Turn.READ, last.sequence, read_id, unaided_id)
    turn = Turn.SKIPPED if last.kind is ReadKind.SKIP else Turn.LEASED
    return Standing(turn, last.sequence, None, None)
