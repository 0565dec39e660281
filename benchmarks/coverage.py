"""How often the 95% intervals hold the true value, when a patient has several similar cases.

Run as `python -m benchmarks.coverage`. Each study is analysed twice: by patient, as the product
does, and naively, as if every case came from a different patient.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from polypdesk.core.statistics.accuracy import accuracy
from polypdesk.core.statistics.agreement import agreement, difference
from polypdesk.core.statistics.intervals import Estimate
from polypdesk.core.statistics.learning import lc_cusum
from polypdesk.core.statistics.pairs import reader_pairs
from polypdesk.core.statistics.reads import Ints, Reads

READERS, EXPERTS = 6, 3
SERRATED, ADENOMA = 2, 3


@dataclass(frozen=True)
class Population:
    """`slips` is how often an expert and a novice guess on a case of average difficulty."""

    prevalence: tuple[float, ...]
    slips: tuple[float, float]
    cases_per_patient: float
    missing: float


POPULATIONS = {
    "moderate agreement": Population((0.2, 0.25, 0.15, 0.4), (0.3, 0.5), 3, 0.15),
    "high agreement, rare class": Population((0.1, 0.2, 0.05, 0.65), (0.1, 0.25), 4, 0.3),
}


@dataclass(frozen=True)
class Coverage:
    """Shares of the studies that gave an interval; `studies` counts those."""

    by_patient: float
    naive: float
    studies: int


def simulate(population: Population, patients: int, rng: np.random.Generator) -> tuple[Reads, Ints]:
    """Reads and histology. A patient's cases share their difficulty, and often their class."""
    k, prevalence = len(population.prevalence), population.prevalence
    group = np.repeat(
        np.arange(patients), 1 + rng.poisson(population.cases_per_patient - 1, patients)
    )
    usual = rng.choice(k, patients, p=prevalence)[group]
    truth = np.where(rng.random(len(group)) < 0.6, usual, rng.choice(k, len(group), p=prevalence))
    difficulty = 2 * rng.beta(0.7, 0.7, patients)[group]
    case, reader = np.nonzero(rng.random((len(group), READERS)) >= population.missing)
    slips = np.where(reader < EXPERTS, *population.slips) * difficulty[case]
    guess = rng.choice(k, len(case), p=prevalence)
    category = np.where(rng.random(len(case)) < slips, guess, truth[case])
    return Reads.of(case, reader, category, categories=k, group=group), truth


def figures(reads: Reads, truth: Ints) -> dict[str, Estimate]:
    experts, novices = reads.where(reads.reader < EXPERTS), reads.where(reads.reader >= EXPERTS)
    everyone = agreement(reads)
    one = accuracy(reads.where(reads.reader == 0), truth).by_category[ADENOMA]
    level = accuracy(novices, truth)
    return {
        "raw agreement": everyone.raw,
        "Fleiss' kappa": everyone.fleiss_kappa,
        "Krippendorff's alpha": everyone.krippendorff_alpha,
        "Gwet's AC1": everyone.gwet_ac1,
        "kappa, experts minus novices": difference(experts, novices).fleiss_kappa,
        "kappa for the rarest class": everyone.by_category[SERRATED],
        "Cohen's kappa": reader_pairs(reads.where(reads.reader < 2))[0, 1].kappa,
        "accuracy of a level": level.overall,
        "sensitivity of a level": level.by_category[ADENOMA].sensitivity,
        "sensitivity of a reader": one.sensitivity,
        "NPV of a reader": one.npv,
    }


def coverage(
    population: Population, patients: int, *, studies: int, seed: int = 0
) -> dict[str, Coverage]:
    """The true values are those of one study of 100,000 patients."""
    rng = np.random.default_rng([seed, patients])
    true = figures(*simulate(population, 100_000, rng))
    held: defaultdict[tuple[str, bool], list[bool]] = defaultdict(list)
    for _ in range(studies):
        reads, truth = simulate(population, patients, rng)
        alone = Reads.of(
            reads.case,
            reads.reader,
            reads.category,
            categories=reads.categories,
            group=np.arange(len(truth)),
        )
        for naive in (False, True):
            for name, found in figures(alone if naive else reads, truth).items():
                value = true[name].value
                if value is not None and found.low is not None and found.high is not None:
                    held[name, naive].append(found.low <= value <= found.high)
    return {
        name: Coverage(
            float(np.mean(held[name, False])),
            float(np.mean(held[name, True])),
            len(held[name, False]),
        )
        for name in true
    }


def cusum_passes(error_rate: float, *, reads: int, readers: int) -> float:
    """The share of simulated readers whose LC-CUSUM reaches the limit."""
    answers = np.random.default_rng(1).random((readers, reads)) >= error_rate
    return sum(lc_cusum(row).reached_at is not None for row in answers) / readers


def run(*, studies: int = 1000, seed: int = 0) -> list[tuple[str, str]]:
    rows = [
        (
            f"{name}; {label}; {patients} patients",
            f"{found.by_patient:.1%} (naive {found.naive:.1%}) of {found.studies}",
        )
        for label, population in POPULATIONS.items()
        for patients in (20, 40, 150)
        for name, found in coverage(population, patients, studies=studies, seed=seed).items()
    ]
    return rows + [
        (
            f"LC-CUSUM passes at {rate:.0%} errors within {reads} reads",
            f"{cusum_passes(rate, reads=reads, readers=20_000):.1%}",
        )
        for rate in (0.20, 0.10)
        for reads in (100, 300, 1000)
    ]


def main() -> None:
    for what, figure in run():
        print(f"{what:<72}{figure}")


if __name__ == "__main__":
    main()
