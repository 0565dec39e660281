"""Where agreement fails: between which readers, on which classes, and within one reader."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.exhibits import (
    Cell,
    Exhibit,
    Figure,
    Heatmap,
    Table,
    estimate_cell,
    percent,
)
from polypdesk.core.agreement.overview import by_panel
from polypdesk.core.agreement.records import NONE, Flags
from polypdesk.core.names import counted
from polypdesk.core.statistics.agreement import coincidences
from polypdesk.core.statistics.pairs import reader_pairs, repeats
from polypdesk.core.statistics.reads import Ints


def readers(analysis: Analysis) -> Iterator[Exhibit]:
    yield _pairs(analysis)
    yield _repeats(analysis)


def classes(analysis: Analysis) -> Iterator[Exhibit]:
    if not by_panel(analysis)[analysis.panels[0].key].raw.n:
        yield Table("classes", "Agreement on each answer", "No case has been read twice yet.")
        return
    yield _by_class(analysis)
    yield _confused(analysis)


def _compared(analysis: Analysis, one: Flags, other: Flags) -> dict[str, Ints]:
    """The cases in both sets of reads, by whether the answers differ."""
    a, b = np.full((2, len(analysis.cases.id)), NONE)
    for sheet, keep in ((a, one), (b, other)):
        sheet[analysis.rows.case[keep]] = analysis.value[keep]
    both, ids = (a != NONE) & (b != NONE), analysis.cases.id
    return {"Different answers": ids[both & (a != b)], "Same answer": ids[both & (a == b)]}


def _pairs(analysis: Analysis) -> Exhibit:
    key, title, team = "pairs", "Each pair of readers", analysis.readers
    pairs = {frozenset(two): pair for two, pair in reader_pairs(analysis.answers()).items()}
    cells = {}
    for (column, one), (row, other) in combinations(enumerate(team), 2):
        pair = pairs[frozenset((one.reader or 0, other.reader or 0))]
        if pair.cases:
            cells[row - 1, column] = estimate_cell(
                Figure(pair.kappa), percent(pair.raw), pair.cases
            )
    if not cells:
        return Table(key, title, "No two readers have read the same case yet.")

    def cases(row: int, column: int) -> dict[str, Ints]:
        one, other = (analysis.counted & team[at].own for at in (row + 1, column))
        return _compared(analysis, one, other)

    note = "Cohen's kappa and its 95% interval, on the cases that both read."
    headers = "Reader", "Other reader", "Cohen's kappa", "Raw agreement", "Cases"
    names = [who.name for who in team]
    return Heatmap(key, title, note, headers, names[1:], names[:-1], cells, cases)


def _repeats(analysis: Analysis) -> Exhibit:
    """A repeat passes the filters if its first read does; of several, the earliest counts."""
    key, title, rows = "repeats", "Each reader against themselves", analysis.rows
    seat = rows.case << 32 | rows.reader
    later = analysis.visible & (rows.round > 1) & ~rows.aided & (analysis.value != NONE)
    at = np.flatnonzero(later)
    repeated = analysis.counted & analysis.among(later)[rows.case]
    at = at[np.isin(seat[at], seat[repeated])]
    if not len(at):
        note = "No hidden repeat has been read. The study's protocol sets their share."
        return Table(key, title, note)
    at = at[np.argsort(rows.round[at], kind="stable")]
    again = np.zeros_like(later)
    again[at[np.unique(seat[at], return_index=True)[1]]] = True
    both = (
        analysis.reads(keep, analysis.value, len(analysis.subject.values))
        for keep in (analysis.counted, again)
    )
    found = repeats(*both)
    team = [(who, found[who.reader]) for who in analysis.readers if who.reader in found]
    cells = {}
    for row, (_, pair) in enumerate(team):
        cells[row, 0] = estimate_cell(Figure(pair.kappa), pair.cases)
        cells[row, 1] = estimate_cell(percent(pair.raw), pair.cases)

    def cases(row: int, _: int) -> dict[str, Ints]:
        own = team[row][0].own
        return _compared(analysis, analysis.counted & own, again & own)

    note = "The first read of a case against its hidden repeat, with 95% intervals."
    names = [f"{who.name}, {counted(pair.cases, 'repeat')}" for who, pair in team]
    headers, columns = ("Reader", "Measure", "Value", "Cases"), ("Cohen's kappa", "Raw agreement")
    return Heatmap(key, title, note, headers, names, columns, cells, cases)


def _by_class(analysis: Analysis) -> Heatmap:
    panels = analysis.panels
    cells = {
        (row, column): estimate_cell(Figure(by_panel(analysis)[who.key].by_category[row]))
        for row in range(len(analysis.used))
        for column, who in enumerate(panels)
    }

    def cases(row: int, column: int) -> dict[str, Ints]:
        votes, ids = analysis.answers(panels[column].own).votes(), analysis.cases.id
        given, size = votes[:, row], votes.sum(axis=1)
        return {
            "Some gave this answer": ids[(given > 0) & (given < size)],
            "All gave it": ids[(given > 1) & (given == size)],
        }

    return Heatmap(
        "classes",
        "Agreement on each answer",
        "Fleiss' kappa for one answer against all the others, with its 95% interval.",
        ("Answer", "Who", "Fleiss' kappa"),
        analysis.labels,
        [who.name for who in panels],
        cells,
        cases,
    )


def _confused(analysis: Analysis) -> Heatmap:
    reads, labels = analysis.answers(), analysis.labels
    pairs, votes = coincidences(reads), reads.votes().astype(np.int16)

    def behind(row: int, column: int) -> Ints:
        return analysis.cases.id[(votes[:, row] > 0) & (votes[:, column] > (row == column))]

    cells = {}
    for row in np.flatnonzero(pairs.sum(axis=1)).tolist():
        for column in range(len(labels)):
            share, n = float(pairs[row, column] / pairs[row].sum()), len(behind(row, column))
            cells[row, column] = Cell(f"{share:.0%}", counted(n, "case"), share, [share, n])
    return Heatmap(
        "confused",
        "Which answers get confused",
        "When one reader gave the row's answer, how often another gave the column's.",
        ("One reader", "Another reader", "Share", "Cases"),
        labels,
        labels,
        cells,
        lambda row, column: {"Both answers were given": behind(row, column)},
    )
