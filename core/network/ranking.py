"""Orders of cases: for the audit, for reading, and by likeness."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from polypdesk.core.network.examples import Array

Probabilities = Mapping[str, float]


@dataclass(frozen=True)
class Contradiction:
    """`margin` is the probability of the suggested class less that of the label."""

    case: int
    label: str
    suggested: str
    margin: float


def contradictions(
    probabilities: Mapping[int, Probabilities], labels: Mapping[int, str]
) -> list[Contradiction]:
    """Cases whose out-of-fold probabilities go against their label, the most confident first.

    This is the normalised margin of Kuan and Mueller (2022). A label that the model never saw is
    not contradicted.
    """
    found = []
    for case, label in labels.items():
        if label in (chances := probabilities.get(case, {})):
            suggested = max(chances, key=chances.__getitem__)
            if (margin := chances[suggested] - chances[label]) > 0:
                found.append(Contradiction(case, label, suggested, margin))
    return sorted(found, key=lambda each: (-each.margin, each.case))


def informativeness(probabilities: Probabilities) -> float:
    """From 0, when the model is certain, to 1, when its first two classes tie."""
    *_, second, first = sorted(probabilities.values())
    return 1 - (first - second)


def most_similar(
    embedding: Array, others: Mapping[int, Array], *, limit: int = 5
) -> list[tuple[int, float]]:
    """The nearest keys with their cosines. For a case, pass the mean of its frames' embeddings."""
    if not others:
        return []
    keys, rows = list(others), np.stack(list(others.values()))
    lengths = np.linalg.norm(rows, axis=1) * np.linalg.norm(embedding)
    cosines = rows @ embedding / np.maximum(lengths, 1e-12)
    return [(keys[at], float(cosines[at])) for at in np.argsort(-cosines, kind="stable")[:limit]]
