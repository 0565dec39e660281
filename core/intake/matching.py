"""Finding the file that a table means, when it may give more or less of the path than we hold."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from polypdesk.core.intake.files import Incoming

T = TypeVar("T", bound=Hashable)


def stem(path: str) -> str:
    """The path less its extension. The dotted numbers of a DICOM file's name are no extension."""
    head, dot, tail = path.rpartition(".")
    extension = dot and len(tail) <= 5 and tail.isalnum() and not tail.isdigit()
    return head if extension and head and not head.endswith("/") else path


class PathIndex(Generic[T]):
    """Holds things by their path. The closest matches win, in any letter case if none is exact."""

    def __init__(self, things: Iterable[tuple[str, T]]) -> None:
        self._whole: dict[str, set[T]] = defaultdict(set)
        self._ends: dict[str, set[T]] = defaultdict(set)
        self._folded: dict[str, set[T]] = defaultdict(set)
        self._folded_whole: dict[str, set[T]] = defaultdict(set)
        for path, thing in things:
            self._whole[path].add(thing)
            self._folded_whole[path.casefold()].add(thing)
            for end in _ends(path):
                self._ends[end].add(thing)
                self._folded[end.casefold()].add(thing)
                self._folded[stem(end).casefold()].add(thing)

    def find(self, path: str) -> set[T]:
        found = self._whole.get(path) or self._ends.get(path) or self._folded.get(path.casefold())
        # The table may have been made on another machine, with folders above ours.
        longer = (self._folded_whole.get(end.casefold()) for end in _ends(path))
        return found or next(filter(None, longer), set())


def by_source(things: Collection[tuple[str, T]], listed: Iterable[str | None]) -> PathIndex[T]:
    """For a table that lists these paths. Each source starts with the folder that was imported.

    A table may know that folder by another name. But once it uses ours, its rows about other
    folders are about other files, however alike their names.
    """
    ends = {end for path in set(listed) if path and "/" in path for end in _ends(path.casefold())}
    used = {source.partition("/")[0] for source, _ in things if source.casefold() in ends}

    def paths(source: str) -> set[str]:
        folder, _, inner = source.partition("/")
        return {source, inner} if inner and folder not in used else {source}

    return PathIndex((path, thing) for source, thing in things for path in paths(source))


def awaited(names: Sequence[str], files: Sequence[Incoming]) -> dict[Incoming, str]:
    """The files that alone fit one case which a table brought, with that case's name."""
    index, claims = PathIndex((file.source, file) for file in files), defaultdict(list)
    extensions = {"", *(file.name.removeprefix(stem(file.name)) for file in files)}
    for name in names:
        found = {file for end in extensions for file in index.find(name + end)}
        if len(found) == 1:
            claims[found.pop()].append(name)
    stems = {file: stem(file.name) for file in files}
    exact = set(stems.values()).intersection(names)
    fitting = {file: name for file, (name, *rivals) in claims.items() if not rivals}
    inexact = {file: name for file, name in fitting.items() if name not in exact}
    return inexact | {file: name for file, name in stems.items() if name in exact}


def _ends(path: str) -> list[str]:
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
