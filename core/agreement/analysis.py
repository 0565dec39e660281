"""The reads that one user may analyse under one selection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polypdesk.core.agreement.records import (
    CODES,
    NONE,
    Flags,
    Records,
)
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.agreement.subjects import DIAGNOSIS, SUBJECTS, Subject
from polypdesk.core.names import fold
from polypdesk.core.reading.schemes import CONFIDENCE
from polypdesk.core.statistics.intervals import Estimate, proportion
from polypdesk.core.statistics.reads import Ints, Reads
from polypdesk.db.terms import Answer, Level

PANELS = {"all": "All readers", Level.EXPERT.value: "Experts", Level.NOVICE.value: "Novices"}


@dataclass(frozen=True, eq=False)
class Who:
    """One reader, or a panel of them. `own` marks their rows among the standing reads."""

    key: str
    name: str
    own: Flags
    reader: int | None = None


class Analysis:
    """Every `Flags` here runs along `records.reads`, and each figure starts from `counted`.

    Masked cases are dropped before anything is derived, even the list of answers in use.
    """

    def __init__(self, records: Records, selection: Selection, masked: Ints, within: Flags) -> None:
        self.records, self.selection, self.masked = records, selection, len(masked)
        self._bounds = masked, within
        self.subject = SUBJECTS[selection.subject]
        self.cases, self.rows = cases, rows = records.cases, records.reads
        self.built: dict[str, Any] = {}

        self.visible: Flags = ~np.isin(cases.id, masked)[rows.case]
        first = self.visible & (rows.round == 1)
        chosen = first & within
        if selection.confidence:
            chosen &= self.confident(selection.confidence)
        if selection.polyps_only:
            chosen &= ~self._normal(first & ~rows.aided)[rows.case]
        self.value = self._values()
        usable = chosen & ~rows.aided & (self.value != NONE)
        # Taken before the levels part, so that AC1 has one meaning for experts and novices.
        self.used: list[int] = np.flatnonzero(np.bincount(self.value[usable])).tolist()
        if selection.level:
            chosen &= rows.expert == (selection.level == Level.EXPERT)
        self.chosen: Flags = chosen
        self.counted: Flags = chosen & usable

    def polyps(self) -> "Analysis":
        """The same, with polyps only."""
        selection = self.selection.model_copy(update={"polyps_only": True})
        narrowed = Analysis(self.records, selection, *self._bounds)
        narrowed.frame = self.frame
        return narrowed

    @cached_property
    def frame(self) -> Reads:
        """No reads yet, but the cases, groups and blocks that every figure shares."""
        return Reads.of([], [], [], categories=2, group=self.cases.group)

    def reads(self, keep: Flags, category: Ints, categories: int) -> Reads:
        at = np.flatnonzero(keep)
        case, reader = self.rows.case[at], self.rows.reader[at]
        return replace(
            self.frame, case=case, reader=reader, category=category[at], categories=categories
        )

    def answers(self, keep: Flags | None = None) -> Reads:
        """The counted reads, or those of them in `keep`, with `used` as their categories."""
        keep = self.counted if keep is None else self.counted & keep
        return self.reads(keep, self._category, max(2, len(self.used)))

    @cached_property
    def _category(self) -> Ints:
        return np.searchsorted(self.used, self.value)

    @property
    def labels(self) -> list[str]:
        return [self.subject.values[value] for value in self.used]

    @cached_property
    def panels(self) -> list[Who]:
        expert = self.rows.expert
        own = zip(PANELS.items(), (np.ones_like(expert), expert, ~expert), strict=True)
        wanted = self.selection.level
        return [Who(key, name, flags) for (key, name), flags in own if wanted in (None, key)]

    @cached_property
    def readers(self) -> list[Who]:
        """Experts first. A reader's number follows their account, whatever the filters."""
        rows, people = self.rows, self.records.people
        experts, novices, present = (
            set(np.flatnonzero(np.bincount(rows.reader[keep])).tolist())
            for keep in (rows.expert, ~rows.expert, self.counted)
        )
        found = []
        for number, reader in enumerate([*sorted(experts), *sorted(novices - experts)], 1):
            levels = [Level.NOVICE] * (reader in novices) + [Level.EXPERT] * (reader in experts)
            name = people[reader].name if self.selection.identified else f"Reader {number}"
            if reader in present:
                name = f"{name} ({' and '.join(levels)})"
                found.append(Who(people[reader].code, name, rows.reader == reader, reader))
        if self.selection.identified:
            found.sort(key=lambda who: (who.reader not in experts, fold(who.name)))
        return found

    def everyone(self, keep: Flags) -> Iterator[tuple[Who, Flags]]:
        """Each panel and reader with a counted read in `keep`, and those reads."""
        keep = keep & self.counted
        for who in (*self.panels, *self.readers):
            if (own := keep & who.own).any():
                yield who, own

    @cached_property
    def subjects(self) -> list[Subject]:
        """The diagnosis, and each scheme for which a read that this user may see has a value."""
        seen = np.flatnonzero(np.bincount(self.rows.findings[self.visible]))
        given = {pair for at in seen.tolist() for pair in self.records.findings[at].items()}
        keys = {key for key, value in given if key in SUBJECTS and value in SUBJECTS[key].values}
        keys |= {DIAGNOSIS, *(key.partition("_")[0] for key in keys)}
        return [subject for subject in SUBJECTS.values() if subject.key in keys]

    def confident(self, confidence: str) -> Flags:
        said = [each.get(CONFIDENCE) == confidence for each in self.records.findings]
        return np.array(said, bool)[self.rows.findings]

    def among(self, keep: Flags) -> Flags:
        """Which cases have a read in `keep`: (cases,)."""
        return np.bincount(self.rows.case[keep], minlength=len(self.cases.id)) > 0

    def case_ids(self, keep: Flags) -> Ints:
        return self.cases.id[self.among(keep)]

    def share(self, hits: Flags, trials: Flags, *, empty: str = "No such read.") -> Estimate:
        block, blocks = self.frame.block[self.rows.case[trials]], self.frame.blocks
        sums = np.bincount(block, hits[trials], blocks), np.bincount(block, minlength=blocks)
        return proportion(*(each.astype(float) for each in sums), empty=empty)

    def _values(self) -> Ints:
        subject, answer = self.subject, self.rows.answer
        if subject.of is None:
            abstained = (answer == CODES[Answer.CANNOT_ASSESS]) & (
                not self.selection.count_cannot_assess
            )
            return np.where(abstained, NONE, answer)
        codes = {value: code for code, value in enumerate(subject.values)}
        found = [codes.get(subject.of(each) or "", NONE) for each in self.records.findings]
        return np.array(found, np.intp)[self.rows.findings]

    def _normal(self, reads: Flags) -> Flags:
        """By histology; else by the curated label; else by most of the reads: (cases,)."""
        cases, rows, normal = self.cases, self.rows, CODES[Answer.NORMAL]
        reads = reads & (rows.answer != CODES[Answer.CANNOT_ASSESS])
        lead = np.where(rows.answer[reads] == normal, 1, -1)
        by_reads = np.bincount(rows.case[reads], lead, len(cases.id)) > 0
        known = np.where(cases.histology != NONE, cases.histology, cases.label)
        return np.where(known != NONE, known == normal, by_reads)
