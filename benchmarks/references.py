"""Published values against the functions that the Agreement page uses.

Run as `python -m benchmarks.references FOLDER`. FOLDER/agreement holds rater tables as item, rater,
label; FOLDER/uah holds the UAH study (Mesejo et al., IEEE TMI 35(9), 2016), which goes through the
command line from import to `polypdesk agreement --json`.
"""

import csv
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from polypdesk.core.settings import Settings
from polypdesk.core.statistics.agreement import agreement, ordinal_alpha
from polypdesk.core.statistics.dawid_skene import dawid_skene
from polypdesk.core.statistics.pairs import reader_pairs
from polypdesk.core.statistics.reads import Reads
from tests.harness.server import polypdesk

# A figure's name, what we get, and the reference with as many decimals as it is known to.
Check = tuple[str, float | None, str]


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def table(path: Path, label: Callable[[str], str] = str) -> Reads:
    rows = [(row["item"], row["rater"], label(row["label"])) for row in rows_of(path)]
    case, reader, category = (np.unique_inverse(each)[1] for each in zip(*rows, strict=True))
    return Reads.of(case, reader, category, categories=category.max() + 1)


def published(folder: Path) -> Iterator[Check]:
    found = agreement(table(folder / "fleiss1971.csv"))
    yield "Fleiss 1971, kappa", found.fleiss_kappa.value, ".4302445"
    yield "Fleiss 1971, alpha", found.krippendorff_alpha.value, ".4334098"
    for at, kappa in enumerate([".245", ".245", ".520", ".471", ".566"]):
        yield f"Fleiss 1971, category {at + 1}", found.by_category[at].value, kappa
    reads = table(folder / "krippendorff2011.csv")
    yield "Krippendorff 2011, nominal", agreement(reads).krippendorff_alpha.value, ".743421"
    yield "Krippendorff 2011, ordinal", ordinal_alpha(reads), ".815388"
    found = agreement(table(folder / "gwet_raw4raters.csv"))
    yield "Gwet, 4 raters, agreement", found.raw.value, ".8181818"
    yield "Gwet, 4 raters, AC1", found.gwet_ac1.value, ".77544"
    yield "Gwet, 4 raters, its SE", found.ac1_se, ".14295"
    yield "Gwet, 4 raters, kappa", found.fleiss_kappa.value, ".76117"
    yield "Gwet, 4 raters, its SE", found.fleiss_se, ".15302"
    found = agreement(table(folder / "gwet_distrib6raters.csv"))
    yield "Gwet, 6 raters, AC1", found.gwet_ac1.value, ".4448007"
    yield "Gwet, 6 raters, its SE", found.ac1_se, ".0841876"
    yield "Gwet, 6 raters, kappa", found.fleiss_kappa.value, ".4139265"
    yield "Gwet, 6 raters, its SE", found.fleiss_se, ".0811929"
    yield "Gwet, 6 raters, alpha", found.krippendorff_alpha.value, ".4204384"
    reads = table(folder / "gwet_abstractors.csv")
    yield "Gwet, abstractors, Cohen", reader_pairs(reads)[0, 1].kappa.value, ".7964094"
    yield "Gwet, abstractors, AC1", agreement(reads).gwet_ac1.value, ".8493305"
    fit = dawid_skene(table(folder / "dawid_skene1979.csv"))
    for share, expected in zip(fit.prevalence or (), [".40", ".42", ".11", ".07"], strict=True):
        yield "Dawid and Skene 1979, prevalence", share, expected
    apart = 0
    for row in rows_of(folder / "dawid_skene1979_error_rates.csv"):
        rater, true, given = (int(row[key]) - 1 for key in ("rater", "true_label", "given_label"))
        apart += abs((fit.errors[rater][true] or ())[given] - float(row["probability"])) > 0.01
    yield "Dawid and Skene 1979, error rates more than .01 off", apart, "0"
    fit = dawid_skene(table(folder / "holmquist1967.csv", lambda grade: str(int(grade) > 2)))
    yield "Holmquist 1967, log-likelihood", fit.log_likelihood, "-317.2568"


def uah(folder: Path) -> Iterator[Check]:
    with TemporaryDirectory() as scratch:
        for command in (
            ("import", "frames", folder / "stills", "--manifest", folder / "stills.csv"),
            ("import", "reads", folder / "reads.csv"),
            ("import", "histology", folder / "histology.csv"),
            ("agreement", "--json"),
        ):
            done = polypdesk(Settings(home=Path(scratch)), *command, "--study", "UAH")
            done.check_returncode()
    printed = json.loads(done.stdout)
    for panel, measure, expected in (
        ("all", "fleiss_kappa", ".3894232"),
        ("expert", "fleiss_kappa", ".463447"),
        ("novice", "fleiss_kappa", ".3099622"),
        ("all", "krippendorff_alpha", ".3905709"),
        ("all", "gwet_ac1", ".437008"),
        ("expert", "accuracy", ".6480"),
        ("novice", "accuracy", ".5833"),
    ):
        yield f"UAH, {panel}, {measure}", printed[panel][measure]["value"], expected


def main(folder: Path) -> int:
    missed = 0
    for name, value, expected in (*published(folder / "agreement"), *uah(folder / "uah")):
        decimals = len(expected.partition(".")[2])
        same = value is not None and round(value, decimals) == float(expected)
        missed += not same
        print(f"{name}: {value:.{decimals}f} (reference {expected}){'' if same else ' MISSED'}")
    return missed


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
