"""The societies' thresholds for optical diagnosis of polyps up to 5 mm.

The caller picks the reads: high-confidence calls on such polyps, and for leaving in place only
those in the rectosigmoid.
"""

from dataclasses import dataclass

from polypdesk.core.statistics.accuracy import Diagnostic
from polypdesk.core.statistics.intervals import Estimate


@dataclass(frozen=True)
class Criterion:
    measure: str
    threshold: float
    estimate: Estimate


@dataclass(frozen=True)
class Verdict:
    """Whether every estimate reaches its threshold, and whether every lower 95% limit does.

    Either is None when a figure that it needs is missing, and `reason` says why.
    """

    criteria: tuple[Criterion, ...]
    met: bool | None
    met_by_lower_bound: bool | None
    reason: str | None


def pivi(adenoma: Diagnostic) -> Verdict:
    """ASGE PIVI, the leave-in-place criterion only."""
    return _judge(Criterion("negative predictive value", 0.90, adenoma.npv))


def soda_leave_in_place(neoplasia: Diagnostic) -> Verdict:
    return _judge(
        Criterion("sensitivity", 0.90, neoplasia.sensitivity),
        Criterion("specificity", 0.80, neoplasia.specificity),
    )


def soda_resect_and_discard(neoplasia: Diagnostic) -> Verdict:
    return _judge(
        Criterion("sensitivity", 0.80, neoplasia.sensitivity),
        Criterion("specificity", 0.80, neoplasia.specificity),
    )


def _judge(*criteria: Criterion) -> Verdict:
    def reached(figures: list[float | None]) -> bool | None:
        known = [figure for figure in figures if figure is not None]
        if len(known) < len(criteria):
            return None
        return all(x >= each.threshold for x, each in zip(known, criteria, strict=True))

    estimates = [each.estimate for each in criteria]
    return Verdict(
        criteria,
        met=reached([each.value for each in estimates]),
        met_by_lower_bound=reached([each.low for each in estimates]),
        reason=next((each.reason for each in estimates if each.reason), None),
    )
