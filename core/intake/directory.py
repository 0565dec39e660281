"""Finding the case that a row of a table means."""

import random
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.errors import Refused
from polypdesk.core.exports import file_names
from polypdesk.core.intake.files import MAX_PATH
from polypdesk.core.intake.matching import PathIndex, by_source, stem
from polypdesk.core.names import fold
from polypdesk.db.bulk import insert_rows, random_codes
from polypdesk.db.tables import Case, Frame, Image, Study, now
from polypdesk.db.terms import CaseStatus


class Directory:
    """A study's cases by name, by the pseudonym that exports give them, and by file."""

    def __init__(self, session: Session, study: Study, listed: Iterable[str | None]) -> None:
        """`listed` has the file or name by which each of the table's rows gives its case."""
        self.session, self.study, self._listed = session, study, listed
        self._current = Case.study_id == study.id, Case.status != CaseStatus.REPLACED
        framed = select(Case.id).join(Frame).where(Case.study_id == study.id)
        # A study with no frames holds labels alone, so a table may bring its own cases.
        self.labels_only = not session.scalar(select(framed.exists()))
        self.supposed: dict[str, int] = {}
        self._load()

    def _load(self) -> None:
        listing = select(Case.id, Case.name, Case.code).where(*self._current)
        rows = self.session.connection().execute(listing).all()
        self._exact = {code: case_id for case_id, _, code in rows}
        self._exact |= {name: case_id for case_id, name, _ in rows}

    def create(self, names: Iterable[str]) -> int:
        """Make a case that waits for its frames for each name that is not known."""
        new, dice = self._new(names), random.Random()
        codes = random_codes("case", len(new))
        rows = [(name, code, dice.random()) for name, code in zip(new, codes, strict=True)]
        shared = {"study_id": self.study.id, "status": CaseStatus.NO_FRAMES, "created_at": now()}
        insert_rows(self.session, Case, ("name", "code", "shuffle"), rows, **shared)
        self._load()
        return len(rows)

    def suppose(self, names: Iterable[str]) -> int:
        """As `create`, for a preview: nothing is stored, and the cases' ids are negative."""
        self.supposed = {name: -place for place, name in enumerate(self._new(names), 1)}
        self._exact |= self.supposed
        return len(self.supposed)

    def _new(self, names: Iterable[str]) -> list[str]:
        """A name that differs from a known one in letter case alone is that case's."""
        known = set(self._folded)
        del self._folded
        fresh = (n for n in dict.fromkeys(names) if n not in self._exact and n not in self._heirs)
        return [n for n in fresh if len(n) <= MAX_PATH and not (known and fold(n) in known)]

    def find(self, name: str | None, file: str | None = None) -> int | None:
        """By file, then by name, then by a name that is a file's or differs in letter case."""
        if name and name not in self._exact and name in self._heirs:
            if len(self._heirs[name]) != 1:
                raise Refused(f"{name} was split or merged since, and no one case has its frames")
            return next(iter(self._heirs[name]))
        if exported := self.exported(file) or (name not in self._exact and self.exported(name)):
            return exported[0]
        holders = (
            {case for case, _ in self.files.find(file)} if file and not self.labels_only else set()
        )
        if len(holders) == 1:
            return holders.pop()
        if name in self._exact:
            return self._exact[name]
        for wanted in filter(None, (file, name, file and stem(file))):
            found = {case for case, _ in self.files.find(wanted)} or self._folded.get(fold(wanted))
            if found and len(found) > 1:
                raise Refused(f"{wanted!r} fits {len(found)} cases; give the case's exact name")
            if found:
                return next(iter(found))
        return None

    def exported(self, path: str | None) -> tuple[int, int] | None:
        """The case and frame that now hold the picture which an export of ours gave this name."""
        if not path or self.labels_only:
            return None
        key = file_names.frame_code_in(path) or file_names.hash_in(path)
        return self._exported.get(key) if key else None

    @cached_property
    def _exported(self) -> dict[str, tuple[int, int]]:
        """A frame of a case that was merged or split since stands for the new case's frame."""
        listing = select(Frame.case_id, Frame.id, Frame.code, Image.sha256, Case.status)
        listing = listing.join_from(Case, Frame).join(Image).where(Case.study_id == self.study.id)
        rows = self.session.connection().execute(listing).all()
        found, holders = {}, defaultdict(list)
        for case_id, frame_id, code, sha256, status in rows:
            if status != CaseStatus.REPLACED:
                found[code] = case_id, frame_id
                holders[sha256].append(found[code])
        for _, _, code, sha256, _ in rows:
            if len(holders[sha256]) == 1:
                found[code] = found[sha256[: file_names.HASH_DIGITS]] = holders[sha256][0]
        return found

    @cached_property
    def _heirs(self) -> dict[str, set[int]]:
        """By the pseudonym of a case that was merged or split: those that now hold its pictures."""
        replaced = Case.study_id == self.study.id, Case.status == CaseStatus.REPLACED
        listing = select(Case.code, Frame.code).outerjoin_from(Case, Frame).where(*replaced)
        heirs: dict[str, set[int]] = {}
        for case, frame in self.session.connection().execute(listing).all():
            heirs.setdefault(case, set()).update(self._exported.get(frame, ())[:1])
        return heirs

    @cached_property
    def files(self) -> PathIndex[tuple[int, int]]:
        """Case and frame ids, by the frame's source file and by its pseudonym."""
        listing = select(Frame.case_id, Frame.id, Frame.file, Frame.code).join(Case)
        rows = self.session.connection().execute(listing.where(*self._current))
        held = [(path, (case, frame)) for case, frame, *paths in rows for path in paths]
        return by_source(held, self._listed)

    @cached_property
    def _folded(self) -> dict[str, set[int]]:
        folded = defaultdict(set)
        for name, case_id in self._exact.items():
            folded[fold(name)].add(case_id)
        return folded
