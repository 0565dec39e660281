"""The counts and agreement of a dataset card, taken from the cases as they are written."""

from array import array
from collections import Counter
from collections.abc import Iterator

import numpy as np

from polypdesk.core.exports.contents import Entry
from polypdesk.core.statistics.agreement import Agreement, agreement
from polypdesk.core.statistics.reads import Reads
from polypdesk.db.terms import Answer, CaseStatus, Level

# As on the Agreement page, "cannot assess" is no opinion.
_OPINIONS = {answer.value: n for n, answer in enumerate(Answer) if answer != Answer.CANNOT_ASSESS}
_OUT_OF_USE = CaseStatus.EXCLUDED, CaseStatus.REPLACED
_EXPERT = Level.EXPERT.value


class Tally:
    def __init__(self) -> None:
        self.cases = self.frames = self.reads = self.without_patient = self.excluded = 0
        # Of cases in use, by label, source and split.
        self.counts: Counter[tuple[Answer | None, str, str | None]] = Counter()
        self._readers: dict[str, int] = {}
        self._groups: dict[int, int] = {}
        self._votes = array("i")

    def add(self, entry: Entry) -> None:
        case = entry.frozen
        if case.status in _OUT_OF_USE:
            self.excluded += case.status == CaseStatus.EXCLUDED
            return
        self.counts[case.label, case.source, entry.split] += 1
        self.frames += len(entry.stills)
        self.reads += len(entry.reads)
        self.without_patient += not case.patient
        for read in entry.reads:
            reader = self._readers.setdefault(read.reader, len(self._readers))
            if read.round == 1 and not read.aided and read.answer in _OPINIONS:
                expert = read.level == _EXPERT
                self._votes.extend((case.case_id, reader, _OPINIONS[read.answer], expert))
        self._groups[case.case_id] = case.group_id
        self.cases += 1

    @property
    def readers(self) -> int:
        return len(self._readers)

    @property
    def groups(self) -> int:
        return len(set(self._groups.values()))

    def agreements(self) -> Iterator[tuple[str, Agreement]]:
        """Of each panel that has read some case twice."""
        if not self._votes:
            return
        case, reader, answer, expert = np.array(self._votes).reshape(-1, 4).T
        used, category = np.unique(answer, return_inverse=True)
        ids = sorted(self._groups)
        reads = Reads.of(
            np.searchsorted(ids, case),
            reader,
            category,
            categories=max(2, len(used)),
            group=[self._groups[each] for each in ids],
        )
        panels = {"All readers": expert >= 0, "Experts": expert == 1, "Novices": expert == 0}
        for name, keep in panels.items():
            if keep.any() and np.bincount(case[keep]).max() > 1:
                yield name, agreement(reads.where(keep))
