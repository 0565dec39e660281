"""The headline coefficients, what they mean, and what they rest on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.exhibits import Exhibit, Figure, Table, Value
from polypdesk.core.agreement.records import CODES, NONE
from polypdesk.core.agreement.subjects import RANKED
from polypdesk.core.names import counted
from polypdesk.core.statistics.agreement import (
    Agreement,
    Coefficients,
    agreement,
    difference,
    ordinal_alpha,
)
from polypdesk.core.statistics.intervals import Estimate
from polypdesk.db.terms import Answer

MEASURES = {
    "raw": "Raw agreement",
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "gwet_ac1": "Gwet's AC1",
}
# Landis and Koch, Biometrics 1977;33:159: the upper end of each band.
BANDS = {0.2: "slight", 0.4: "fair", 0.6: "moderate", 0.8: "substantial", 1.0: "almost perfect"}


@dataclass(frozen=True)
class Headline:
    name: str
    figure: Figure
    meaning: str


def by_panel(analysis: Analysis) -> dict[str, Agreement]:
    if "panels" not in analysis.built:
        found = {who.key: agreement(analysis.answers(who.own)) for who in analysis.panels}
        analysis.built["panels"] = found
    panels: dict[str, Agreement] = analysis.built["panels"]
    return panels


def headlines(analysis: Analysis) -> list[Headline]:
    """For all the chosen readers together."""
    found = by_panel(analysis)[analysis.panels[0].key]
    return [
        Headline(name, figure, _meaning(key, figure.estimate))
        for (key, name), figure in zip(MEASURES.items(), _figures(found), strict=True)
    ]


def exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    rows = [_row(who.name, by_panel(analysis)[who.key]) for who in analysis.panels]
    counts = "Readers", "Reads", "Cases", "Read twice or more", "Groups"
    note = "With 95% intervals."
    if len(analysis.panels) > 1:
        gap = difference(*(analysis.answers(who.own) for who in analysis.panels[1:]))
        rows.append(["Experts less novices", *_figures(gap, signed=True), *[""] * len(counts)])
        note += f" {_comparison(gap.fleiss_kappa)}"
    polyps = analysis.polyps()
    if polyps.counted.any() and (polyps.counted != analysis.counted).any():
        rows.append(_row("Polyps only", agreement(polyps.answers())))
        note += " Normal cases are easy to agree on, so polyps are also shown alone."
    if analysis.subject.key in RANKED and (ranked := ordinal_alpha(analysis.answers())) is not None:
        note += (
            " With the types taken as ranked, so that a near miss counts less, the first row's "
            f"alpha is {ranked:z.3f}, with no interval."
        )
    columns = ["Who", *MEASURES.values(), *counts]
    yield Table("agreement", "Agreement by level", note, columns, rows, plotted=columns[1:5])


def optimism(analysis: Analysis) -> str | None:
    read = analysis.among(analysis.counted)
    unknown, total = int((read & ~analysis.cases.has_patient).sum()), int(read.sum())
    if not unknown:
        return None
    return (
        f"The intervals are optimistic: {unknown:,} of {counted(total, 'case')} "
        f"{'has' if unknown == 1 else 'have'} no patient id, so cases of one patient may count as "
        "independent."
    )


def mask(analysis: Analysis) -> str | None:
    if not analysis.masked:
        return None
    return (
        f"Left out of every figure: {counted(analysis.masked, 'case')} that you have yet to read."
    )


def counting(analysis: Analysis) -> list[str]:
    """How answers outside the four classes are counted, and what else is left out."""
    rows, selection, subject = analysis.rows, analysis.selection, analysis.subject
    unaided = analysis.chosen & ~rows.aided

    def given(answer: Answer) -> str:
        return counted(int(np.count_nonzero(unaided & (rows.answer == CODES[answer]))), "read")

    if subject.of:
        blank = counted(int(np.count_nonzero(unaided & (analysis.value == NONE))), "read")
        notes = [
            f"{subject.rule} Where {subject.name} was not asked, not answered, not assessable or "
            f"undecided ({blank}), the read counts as missing.".strip()
        ]
    else:
        abstention = (
            "is an answer of its own too; against a reference it is wrong, and a negative call"
            if selection.count_cannot_assess
            else "counts as a missing read"
        )
        notes = [
            f"Cancer ({given(Answer.CANCER)}) and other lesion ({given(Answer.OTHER)}) are answers "
            f"of their own, beside the four classes. Cannot assess "
            f"({given(Answer.CANNOT_ASSESS)}) {abstention}."
        ]
    if len(analysis.used) > 1:
        notes.append(
            f"AC1 takes its chance level from the {len(analysis.used)} answers that were given: "
            f"{', '.join(analysis.labels)}."
        )
    notes.append("Each reader counts with their last unaided read of the first round.")
    if aided := np.count_nonzero(analysis.chosen & rows.aided):
        notes.append(f"Left out as aided: {counted(int(aided), 'read')}.")
    if excluded := analysis.records.excluded:
        notes.append(f"Left out as excluded: {counted(excluded, 'case')}.")
    if selection.polyps_only:
        notes.append(
            "Polyps only leaves out the cases that are normal by histology, or else by their "
            "label, or else by most of their reads."
        )
    if selection.since or selection.until:
        notes.append(f"A {selection.date_of} with no date is left out.")
    return notes


def _row(name: str, found: Agreement) -> list[Value]:
    size = found.counts
    return [name, *_figures(found), size.readers, size.reads, size.cases, found.raw.n, size.groups]


def _figures(found: Coefficients, *, signed: bool = False) -> list[Figure]:
    return [
        Figure(found.raw, " points" if signed else "%", signed),
        *(Figure(getattr(found, key), signed=signed) for key in list(MEASURES)[1:]),
    ]


def _meaning(measure: str, estimate: Estimate) -> str:
    value = estimate.value
    if value is None:
        return str(estimate.reason)
    if measure == "raw":
        return f"Two readers of one case gave the same answer {value:.1%} of the time."
    if value < 0.005:
        return "Readers agreed no more often than chance would have them."
    if measure == "krippendorff_alpha":
        return f"Readers disagreed {value:.0%} less than chance would. It suits uneven overlap."
    way = f"{value:.0%} of the way from chance to full agreement"
    if measure == "gwet_ac1":
        return f"{way}. Unlike kappa, it holds when one answer dominates."
    band = next(name for top, name in BANDS.items() if round(value, 2) <= top)
    return f"{way}: \u201c{band}\u201d, in Landis and Koch's words."


def _comparison(gap: Estimate) -> str:
    if gap.low is None or gap.high is None:
        return "There is too little data to compare the levels."
    if gap.low <= 0 <= gap.high:
        return "The difference in kappa between experts and novices could be chance."
    more, less = ("Experts", "novices") if gap.low > 0 else ("Novices", "experts")
    return f"{more} agree with each other more than {less} do: the interval for kappa excludes 0."
