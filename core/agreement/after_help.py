"""Whether help mended or spoilt the readers' first answers, judged by histology."""

from collections.abc import Iterator

import numpy as np

from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.exhibits import Table, Value, percent
from polypdesk.core.agreement.records import NONE, Flags

_AFTER_MODEL = (
    "after-model",
    "What the model changed",
    "Every unaided read that the model's suggestion followed, whether or not it was answered "
    "again. The other figures keep the first, unaided answer.",
)
_AFTER_MORE = (
    "after-help",
    "Answers given again with other help",
    "Reads that were answered again after their reader had seen the histology, the case's name or "
    "other reads, or were imported as aided. The other figures keep the first, unaided answer.",
)


def exhibits(analysis: Analysis, verified: Flags) -> Iterator[Table]:
    rows = analysis.rows
    yield from _table(analysis, verified & rows.advised, *_AFTER_MODEL)
    yield from _table(analysis, verified & ~rows.advised & (rows.later != NONE), *_AFTER_MORE)


def _table(analysis: Analysis, helped: Flags, key: str, title: str, note: str) -> Iterator[Table]:
    rows = analysis.rows
    truth = analysis.cases.histology[rows.case]
    before = rows.answer == truth
    after = np.where(rows.later == NONE, rows.answer, rows.later) == truth

    def share(hits: Flags, trials: Flags, empty: str) -> list[Value]:
        found = analysis.share(hits, trials, empty=empty)
        return [f"{np.count_nonzero(hits & trials):,} of {found.n:,}", percent(found)]

    table = [
        [
            who.name,
            *share(after, own & ~before, "No first answer was wrong."),
            *share(~after, own & before, "No first answer was right."),
        ]
        for who, own in analysis.everyone(helped)
    ]
    if table:
        columns = "Who", "Wrong to right", "Share mended", "Right to wrong", "Share spoilt"
        yield Table(key, title, note, columns, table)
