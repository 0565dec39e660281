"""Audit events in words: people by name, everything else by its random code.

Row ids are never shown, since they follow the order of import. Nor is the code of a case that is
ahead of an admin who reads: that it was decided, or set aside, says something of it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from sqlalchemy import SQLColumnExpression, case, func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.reading import blinding
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, Clip, Job, Model, Snapshot, Study, User

MASKED, ERASED = "masked", "erased"

# By the noun in a key such as study_id or case_ids. Ids of anything else are left out.
_NAMED: dict[str, tuple[SQLColumnExpression[int], SQLColumnExpression[str]]] = {
    "user": (User.id, User.name),
    "study": (Study.id, Study.name),
    "case": (Case.id, Case.code),
    "clip": (Clip.id, Clip.code),
    "job": (Job.id, Job.kind + ", " + Job.code),
    "model": (Model.id, Model.code),
    "snapshot": (Snapshot.id, func.substr(Snapshot.sha256, 1, 12)),
}


@cache
def title(action: str) -> str:
    return action.replace(".", " ").replace("_", " ").capitalize()


class Names:
    """Remembers what it has looked up, for one page or one export."""

    def __init__(self, admin: User, *, most_cases: int | None = None) -> None:
        self.admin, self.most = admin, most_cases
        self._known: dict[str, dict[int, str]] = {noun: {} for noun in _NAMED}

    def look_up(self, session: Session, events: Iterable[Mapping[str, Any]]) -> None:
        wanted: dict[str, set[int]] = defaultdict(set)
        for subjects in events:
            for key, value in subjects.items():
                if value and (noun := _noun(key)) in _NAMED:
                    wanted[noun].update(value if isinstance(value, list) else [value])
        self._known["user"] = dict(session.execute(select(User.id, User.name)).all())
        for noun, ids in wanted.items():
            if new := ids.difference(self._known[noun]):
                number, name = _NAMED[noun]
                if noun == "case":
                    name = case((blinding.masked(session, self.admin), MASKED), else_=name)
                found = select(number, name).where(among(session, number, new))
                self._known[noun] |= dict.fromkeys(new, ERASED)
                self._known[noun] |= dict(session.connection().execute(found).all())

    def person(self, user_id: int | None) -> str:
        return OPERATOR.name if user_id is None else self._known["user"][user_id]

    def details(self, subjects: Mapping[str, Any]) -> str:
        parts = []
        for key, value in subjects.items():
            noun = _noun(key)
            if value is None or (noun and noun not in _NAMED):
                continue
            if not noun:
                parts.append(f"{key.replace('_', ' ')}: {value}")
            elif isinstance(value, list):
                parts.append(f"{noun}s: {self._several(noun, value)}")
            else:
                parts.append(f"{noun}: {self._known[noun].get(value, ERASED)}")
        return "; ".join(parts)

    def _several(self, noun: str, ids: list[int]) -> str:
        names = list(map(self._known[noun].__getitem__, ids))
        shown = sorted(name for name in names if name not in (MASKED, ERASED))
        counts = {"more": len(shown[self.most :]) if self.most else 0}
        counts |= {word: names.count(word) for word in (MASKED, ERASED)}
        return ", ".join(
            [*shown[: self.most], *(f"{n:,} {word}" for word, n in counts.items() if n)]
        )


@cache
def _noun(key: str) -> str:
    """Empty for a key that holds a count."""
    noun, _, last = key.rpartition("_")
    return noun.rpartition("_")[2] if last in ("id", "ids") else ""
