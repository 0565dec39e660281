"""Accuracy: the reads against histology, and against nothing else."""

from collections.abc import Iterator, Sequence

import numpy as np

from polypdesk.core.agreement import after_help
from polypdesk.core.agreement.analysis import Analysis, Who
from polypdesk.core.agreement.exhibits import Cell, Exhibit, Figure, Heatmap, Table, Value, percent
from polypdesk.core.agreement.records import ANSWERS, CODES, DIMINUTIVE_MM, NONE, Flags
from polypdesk.core.names import counted
from polypdesk.core.reading.schemes import CHOICES, CONFIDENCE
from polypdesk.core.statistics import thresholds
from polypdesk.core.statistics.accuracy import Accuracy, Diagnostic, accuracy
from polypdesk.core.statistics.reads import Ints, crosstab
from polypdesk.db.terms import Answer

DIAGNOSTIC = "Sensitivity", "Specificity", "PPV", "NPV"
_SUMMARY = "Accuracy", *DIAGNOSTIC, "Reads", "Cases"
# Each threshold, and whether it is for the rectosigmoid alone.
THRESHOLDS = {
    "PIVI, leave in place": (thresholds.pivi, True),
    "SODA, leave in place": (thresholds.soda_leave_in_place, True),
    "SODA, resect and discard": (thresholds.soda_resect_and_discard, False),
}


def score(analysis: Analysis, keep: Flags) -> Accuracy:
    """For the diagnosis, every answer; for a scheme, its positive types against the others."""
    subject, truth, keep = analysis.subject, analysis.cases.histology, keep & analysis.counted
    if subject.of is None:
        positive = [CODES[answer] for answer in _neoplastic(analysis)]
        return accuracy(
            analysis.reads(keep, analysis.value, len(ANSWERS)), truth, positive=positive
        )
    called = np.isin(analysis.value, [subject.values.index(each) for each in subject.positive])
    present = np.isin(truth, [CODES[answer] for answer in subject.detects])
    truth = np.where((truth == NONE) | (not subject.positive), NONE, present)
    return accuracy(analysis.reads(keep, called.astype(np.intp), 2), truth, positive=[1])


def exhibits(analysis: Analysis) -> Iterator[Exhibit]:
    verified = analysis.counted & (analysis.cases.histology != NONE)[analysis.rows.case]
    if not verified.any():
        note = "None of the cases read has histology. An admin imports it on the Pathology page."
        yield Table("accuracy", "Accuracy against histology", note)
        return
    diagnosis, everyone = analysis.subject.of is None, list(analysis.everyone(verified))
    scores = [(who, score(analysis, own)) for who, own in everyone]
    scored = diagnosis or bool(analysis.subject.positive)
    if scored:
        rows = [[who.name, *_summary(found)] for who, found in scores]
        columns, note = ["Who", *_SUMMARY], f"{_positive(analysis)} {_cases(analysis, verified)}"
        yield Table(
            "accuracy", "Accuracy against histology", note, columns, rows, plotted=["Accuracy"]
        )
    for who, own in everyone:
        yield _confusion(analysis, who, own, verified)
    if diagnosis:
        yield _by_class(scores)
    if scored:
        yield _by_confidence(analysis, verified)
    if diagnosis:
        yield _thresholds(analysis, verified)
        yield from after_help.exhibits(analysis, verified)


def _summary(found: Accuracy) -> list[Value]:
    assert found.positive
    size = found.counts
    return [percent(found.overall), *_figures(found.positive), size.reads, size.cases]


def _figures(found: Diagnostic) -> list[Figure]:
    return [percent(each) for each in (found.sensitivity, found.specificity, found.ppv, found.npv)]


def _neoplastic(analysis: Analysis) -> list[Answer]:
    serrated = [Answer.SERRATED] * analysis.selection.serrated_neoplastic
    return [Answer.ADENOMA, *serrated, Answer.CANCER]


def _either(words: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _positive(analysis: Analysis) -> str:
    subject = analysis.subject
    if subject.of is None:
        serrated = "counts" if analysis.selection.serrated_neoplastic else "does not count"
        return (
            "Accuracy is the share of reads that name the histology exactly. The other figures "
            f"are for neoplasia ({_either(_neoplastic(analysis))}): serrated {serrated} as such."
        )
    calls = _either([value for value in subject.values if value in subject.positive])
    return (
        f"{subject.name} {calls} is taken as a call of {_either(sorted(subject.detects))}, and "
        "any other value as a call against it."
    )


def _cases(analysis: Analysis, verified: Flags) -> str:
    cases, read = analysis.cases, analysis.among(analysis.counted)
    total = counted(int(read.sum()), "case")
    note = f"There is histology for {analysis.among(verified).sum():,} of {total}."
    if aside := int((read & cases.set_aside).sum()):
        note += f" A reviewer set it aside for {aside:,} more, as not describing the frames."
    if conflicts := int((read & cases.conflict).sum()):
        note += (
            f" On {counted(conflicts, 'case')} it differs from the experts on whether there is a "
            "lesion; it counts unless a reviewer sets it aside."
        )
    return note


def _confusion(analysis: Analysis, who: Who, own: Flags, verified: Flags) -> Heatmap:
    """Every reader's has the same rows and columns, so that they can be compared."""
    histology, case, value = analysis.cases.histology, analysis.rows.case, analysis.value
    truths = np.flatnonzero(np.bincount(histology[case[verified]])).tolist()
    given = analysis.used if analysis.subject.of else sorted({*analysis.used, *truths})
    names = analysis.subject.values
    table = crosstab(histology[case[own]], value[own], (len(ANSWERS), len(names)))
    cells = {}
    for row, truth in enumerate(truths):
        for column, answer in enumerate(given if table[truth].any() else ()):
            n = int(table[truth, answer])
            share = n / int(table[truth].sum())
            cells[row, column] = Cell(f"{n:,}", f"{share:.0%}", share, [n, share])

    def cases(row: int, column: int) -> dict[str, Ints]:
        keep = verified & who.own & (histology[case] == truths[row]) & (value == given[column])
        return {"With such a read": analysis.case_ids(keep)}

    return Heatmap(
        f"confusion-{who.key}",
        "Confusion matrix",
        "Histology in the rows, answers in the columns: reads, and their share of the row.",
        ("Histology", "Answer", "Reads", "Share of the row"),
        [ANSWERS[truth].value for truth in truths],
        [names[answer] for answer in given],
        cells,
        cases,
        whose=who.name,
    )


def _by_class(scores: list[tuple[Who, Accuracy]]) -> Table:
    pooled = scores[0][1].confusion
    met = np.flatnonzero(pooled.sum(axis=0) + pooled.sum(axis=1)).tolist()
    rows = [
        [who.name, ANSWERS[code].value, *_figures(found.by_category[code])]
        for who, found in scores
        for code in met
        if ANSWERS[code] != Answer.CANNOT_ASSESS
    ]
    note = "Each class against all the others, with 95% intervals."
    columns = "Who", "Class", *DIAGNOSTIC
    return Table("accuracy-by-class", "Accuracy by class", note, columns, rows, by_reader=True)


def _by_confidence(analysis: Analysis, verified: Flags) -> Table:
    key, title = "accuracy-by-confidence", "Accuracy by confidence"
    said = {confidence: analysis.confident(confidence) for confidence in CHOICES[CONFIDENCE]}
    rows = [
        [who.name, confidence, *_summary(score(analysis, own & keep))]
        for who, own in analysis.everyone(verified)
        for confidence, keep in said.items()
        if (own & keep).any()
    ]
    if not rows:
        return Table(key, title, "None of these reads states a confidence.")
    note = "The figures of the first table, for confident and doubtful reads apart."
    return Table(key, title, note, ["Who", "Confidence", *_SUMMARY], rows, by_reader=True)


def _thresholds(analysis: Analysis, verified: Flags) -> Table:
    key, title, cases, case = "pivi-soda", "PIVI and SODA", analysis.cases, analysis.rows.case
    calls = verified & analysis.confident("high") & cases.diminutive[case]
    calls &= analysis.value != CODES[Answer.CANNOT_ASSESS]
    scope = f"high-confidence calls on polyps up to {DIMINUTIVE_MM} mm"
    if not calls.any():
        return Table(key, title, f"These need {scope} with histology, and there are none.")
    distal = cases.rectosigmoid[case]
    rows: list[list[Value]] = []
    for who, own in analysis.everyone(calls):
        found = {True: score(analysis, own & distal), False: score(analysis, own)}
        for name, (judge, rectosigmoid) in THRESHOLDS.items():
            positive = found[rectosigmoid].positive
            assert positive
            verdict = judge(positive)
            rows += [
                [
                    *(who.name, name, f"{each.measure} \u2265 {each.threshold:.0%}"),
                    *(percent(each.estimate), each.estimate.n, _verdict(verdict)),
                ]
                for each in verdict.criteria
            ]
    note = (
        f"For neoplasia ({_either(_neoplastic(analysis))}), on {scope}. Leaving in place is for "
        "those sited in the rectum or sigmoid. Reading stills cannot certify competence."
    )
    columns = "Who", "Standard", "Asks for", "Found", "Reads", "The standard is"
    return Table(key, title, note, columns, rows, by_reader=True)


def _verdict(verdict: thresholds.Verdict) -> str:
    if verdict.met is None:
        return "not judged"
    if verdict.met_by_lower_bound:
        return "met, even by the lower 95% limit"
    return "met, but not by the lower 95% limit" if verdict.met else "not met"
