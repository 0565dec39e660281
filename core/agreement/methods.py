"""What a paper must say of its reliability study: a methods paragraph, and the GRRAS items.

Kottner et al. 2011. Nothing is claimed that the stored reads do not show.
"""

from collections.abc import Iterator

import numpy as np

from polypdesk.core.agreement import overview
from polypdesk.core.agreement.analysis import Analysis
from polypdesk.core.agreement.exhibits import Exhibit, Table, Value
from polypdesk.core.agreement.records import ANSWERS, IMPORTED, NONE
from polypdesk.core.names import counted
from polypdesk.core.reading.protocol import Protocol
from polypdesk.core.reading.reads import REPEAT_DELAY, REPEAT_GAP
from polypdesk.core.reading.schemes import SCHEMES

AUTHORS = "For the authors to add:"
STATISTICS = (
    "Answers were treated as unordered. Agreement was measured as the share of pairs of reads that "
    "agree, Fleiss' kappa, Krippendorff's alpha and Gwet's AC1, allowing for missing reads, and "
    "between two readers or two rounds as Cohen's kappa. The 95% intervals are Wilson score "
    "intervals on a jackknife that leaves out whole groups of cases, a group being the cases that "
    "share a patient, a clip or a near-duplicate frame. The levels were compared by the method of "
    "variance estimates recovery. Accuracy was measured against histology alone."
)


def paragraph(analysis: Analysis) -> str:
    parts = _raters(analysis), _sample(analysis), _process(analysis), _blinding(analysis)
    caveats = filter(None, [overview.optimism(analysis)])
    return " ".join([*parts, *overview.counting(analysis), STATISTICS, *caveats])


def exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    size = overview.by_panel(analysis)[analysis.panels[0].key]
    estimates = "; ".join(f"{each.name} {each.figure}" for each in overview.headlines(analysis))
    items = {
        "What was rated": (
            f"{analysis.subject.name}, from colonoscopy frames. The answers on offer: "
            f"{', '.join(analysis.subject.values)}."
        ),
        "Raters": f"{_raters(analysis)} {AUTHORS} their training and years of experience.",
        "Cases": f"{_sample(analysis)} {AUTHORS} the patients, the setting and the equipment.",
        "Sampling": f"{AUTHORS} how the cases and raters were chosen, and why that many.",
        "Rating process": _process(analysis),
        "Blinding and independence": _blinding(analysis),
        "Counts": (
            f"{counted(size.counts.reads, 'read')} of {counted(size.counts.cases, 'case')}, "
            f"{size.raw.n:,} of them read twice or more. {' '.join(overview.counting(analysis))}"
        ),
        "Analysis": STATISTICS,
        "Estimates": f"With 95% intervals: {estimates}. {overview.optimism(analysis) or ''}",
    }
    note = "The Guidelines for Reporting Reliability and Agreement Studies (Kottner et al. 2011)."
    yield Table("grras", "What GRRAS asks for", note, ("Item", "This study"), list(items.items()))
    rows: list[list[Value]] = [
        [who.name, who.key, int(np.count_nonzero(analysis.counted & who.own))]
        for who in analysis.readers
    ]
    note = "The pseudonyms are those of the study's exports." if rows else "Nobody has read yet."
    yield Table("readers", "Readers", note, ("Reader", "Pseudonym", "Reads"), rows)


def _raters(analysis: Analysis) -> str:
    panels = overview.by_panel(analysis)
    sizes = {key: found.counts.readers for key, found in panels.items()}
    levels = " and ".join(counted(size, key) for key, size in sizes.items() if key != "all")
    return f"{counted(len(analysis.readers), 'reader')} took part: {levels}."


def _sample(analysis: Analysis) -> str:
    size = overview.by_panel(analysis)[analysis.panels[0].key].counts
    histology = analysis.cases.histology[analysis.among(analysis.counted)]
    tally = np.bincount(histology[histology != NONE]).tolist()
    found = ", ".join(f"{n:,} {answer}" for answer, n in zip(ANSWERS, tally, strict=False) if n)
    text = f"The reads cover {counted(size.cases, 'case')} in {counted(size.groups, 'group')}"
    text += f", {sum(tally):,} with histology ({found})." if found else ", none with histology."
    if filters := analysis.selection.describe():
        text += f" The analysis was limited to {'; '.join(filters)}."
    if analysis.masked:
        text += (
            f" It leaves out {counted(analysis.masked, 'case')} that the person who made this "
            "report had yet to read."
        )
    return text


def _versions(analysis: Analysis) -> dict[int, int]:
    tally = np.bincount(analysis.rows.version[analysis.counted]).tolist()
    return {version: reads for version, reads in enumerate(tally) if reads}


def _process(analysis: Analysis) -> str:
    told = [
        f"{counted(reads, 'read')} came from another tool, under a protocol that is not recorded."
        if version == IMPORTED
        else f"{counted(reads, 'read')} followed version {version} of the protocol. "
        + _protocol(analysis.records.protocols[version])
        for version, reads in _versions(analysis).items()
    ]
    if set(_versions(analysis)) <= {IMPORTED}:
        told.append(
            f"For reads yet to be made, the protocol is: {analysis.records.protocol.describe()}"
        )
    return " ".join(
        [*told, "Reading is closed." if analysis.records.closed else "Reading is still open."]
    )


def _protocol(protocol: Protocol) -> str:
    asked = ["the diagnosis", *(SCHEMES[f].name if f in SCHEMES else f for f in protocol.fields)]
    hints = "were told" if protocol.hints else "were not told"
    text = (
        f"{protocol.describe()} Readers were asked for {', '.join(asked)}, and {hints} what their "
        f"own findings point to. A model's suggestion, if any, came {protocol.suggestion}."
    )
    if protocol.repeat_share:
        text += (
            f" A share of {protocol.repeat_share:.0%} of each reader's cases came back unannounced,"
            f" after {REPEAT_GAP[0]} to {REPEAT_GAP[1]} other cases or, failing that, "
            f"{REPEAT_DELAY.total_seconds() / 3600:.0f} hours."
        )
    return text


def _blinding(analysis: Analysis) -> str:
    versions, told = _versions(analysis), []
    if set(versions) - {IMPORTED}:
        told.append(
            "In Polypdesk, each read that counts was made before its reader had been shown the "
            "case's name, patient, histology, other reads or a model's suggestion. Text burnt "
            "into the field of view was not hidden."
        )
    if IMPORTED in versions:
        told.append("Whether the imported reads were blind and independent is not recorded.")
    return " ".join(told) or "There are no reads yet."
