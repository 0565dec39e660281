"""Cases with no histology: agreement with their labels, and a model of each reader's errors."""

from collections.abc import Iterator

import numpy as np

from polypdesk.core.agreement.analysis import Analysis, Who
from polypdesk.core.agreement.exhibits import Cell, Exhibit, Heatmap, Table, Value, percent
from polypdesk.core.agreement.records import ANSWERS, CODES, NONE, Flags
from polypdesk.core.curation.labels import consensus
from polypdesk.core.names import counted
from polypdesk.core.statistics.dawid_skene import DawidSkene, dawid_skene
from polypdesk.core.statistics.reads import Ints, crosstab
from polypdesk.db.terms import Answer


def exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    unverified = analysis.counted & (analysis.cases.histology == NONE)[analysis.rows.case]
    if not unverified.any():
        note = "Every case read has histology, so there is nothing to estimate."
        yield Table("labels", "Agreement with the labels", note)
        return
    if analysis.subject.of is None:
        yield _labels(analysis, unverified)
    yield from _errors(analysis, unverified)


def _labels(analysis: Analysis, unverified: Flags) -> Table:
    key, title, cases, rows = "labels", "Agreement with the labels", analysis.cases, analysis.rows
    decider = cases.decider[rows.case]
    decided = decider != NONE
    references = {
        "a reviewer's decision": np.where(
            decided & (decider != rows.reader), cases.label[rows.case], NONE
        ),
        "the other experts' consensus": np.where(decided, NONE, _others_consensus(analysis)),
    }
    table: list[list[Value]] = []
    for source, reference in references.items():
        usable = (reference != NONE) & (reference != CODES[Answer.CANNOT_ASSESS])
        same = analysis.value == reference
        for who, own in analysis.everyone(unverified & usable):
            found = analysis.share(same, own)
            table.append([who.name, source, percent(found), found.n, len(analysis.case_ids(own))])
    if not table:
        return Table(key, title, "No case without histology has a label set by someone else.")
    note = (
        "This is not accuracy: the labels are opinions. Nobody is compared with their own decision "
        "or vote. An expert is compared with a majority of the other experts, with the quorum "
        "less one behind it, so experts' and novices' figures can rest on different cases."
    )
    return Table(key, title, note, ("Who", "Label from", "Agreement", "Reads", "Cases"), table)


def _others_consensus(analysis: Analysis) -> Ints:
    """For each read, the experts' consensus without that reader's vote, or NONE.

    The stored label will not do: it exists only where the reader's own vote was in the majority.
    """
    rows, kinds, quorum = analysis.rows, len(ANSWERS), analysis.records.protocol.quorum
    voting = analysis.visible & rows.expert & (rows.round == 1)
    votes = crosstab(rows.case[voting], rows.answer[voting], (len(analysis.cases.id), kinds))
    as_bytes = votes.view(f"V{votes.itemsize * kinds}").ravel()
    _, first, pattern = np.unique(as_bytes, return_index=True, return_inverse=True)
    # The last column is for a reader with no vote, which NONE indexes.
    found = np.full((len(first), kinds + 1), NONE)
    for at, tally in enumerate(votes[first].tolist()):
        cast = [answer for answer, n in zip(ANSWERS, tally, strict=True) for _ in range(n)]
        found[at, NONE] = CODES[consensus(cast, quorum) or ""]
        for own in set(cast):
            others = cast.copy()
            others.remove(own)
            found[at, CODES[own]] = CODES[consensus(others, quorum - 1) or ""]
    result: Ints = found[pattern[rows.case], np.where(voting, rows.answer, NONE)]
    return result


def _errors(analysis: Analysis, unverified: Flags) -> Iterator[Exhibit]:
    key, title = "dawid-skene", "Estimated errors (Dawid-Skene)"
    fit = dawid_skene(analysis.answers(unverified))
    if fit.prevalence is None:
        yield Table(key, title, str(fit.reason))
        return
    team = [who for who in analysis.readers if who.reader in fit.errors]
    rows: list[list[Value]] = []
    for who in team:
        errors = fit.errors[who.reader or 0]
        met = [(fit.prevalence[k], row[k]) for k, row in enumerate(errors) if row]
        wrong = 1 - sum(share * right for share, right in met) / sum(share for share, _ in met)
        rows.append([who.name, max(0.0, wrong), int(np.count_nonzero(unverified & who.own))])
    note = (
        f"Fitted to {counted(fit.counts.cases, 'case')} with no histology, read twice or more. "
        "The model assumes that readers err independently, so a mistake that most of them share "
        "is taken for the truth. These estimates have no intervals."
    ) + " The fit stopped before it had settled." * (not fit.converged)
    yield Table(key, title, note, ("Who", "Estimated share of wrong answers", "Reads"), rows)
    for who in team:
        yield _error_matrix(analysis, fit, who, unverified)


def _error_matrix(analysis: Analysis, fit: DawidSkene, who: Who, unverified: Flags) -> Heatmap:
    cells = {
        (row, column): Cell(f"{chance:.0%}", "", chance, [chance])
        for row, chances in enumerate(fit.errors[who.reader or 0])
        for column, chance in enumerate(chances or ())
    }

    def cases(row: int, column: int) -> dict[str, Ints]:
        assert fit.likeliest is not None
        keep = unverified & who.own & (analysis.value == analysis.used[column])
        keep &= fit.likeliest[analysis.rows.case] == row
        return {"Likeliest to be such": analysis.case_ids(keep)}

    return Heatmap(
        f"dawid-skene-{who.key}",
        "Estimated confusion",
        "For each estimated truth in the rows, the chance of each answer in the columns.",
        ("Estimated truth", "Answer", "Chance"),
        analysis.labels,
        analysis.labels,
        cells,
        cases,
        whose=who.name,
    )
