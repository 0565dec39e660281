"""The peak memory of `polypdesk train` on 10,000 frames of 1920x1080, five folds included.

Two things that take time but no more memory are cut short: there is one epoch, and the features
of all but 200 frames are cached.
"""

from collections.abc import Iterator

from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, empty_clinic
from benchmarks.meter import command
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import histology
from polypdesk.core.models import orders, registry
from polypdesk.core.models.training import Training
from polypdesk.core.network.augmentation import View
from polypdesk.core.network.feeds import features_of
from polypdesk.core.network.recipe import DEFAULT
from polypdesk.core.network.trunk import pretrained_trunk

PICTURES, UNCACHED = 24, 200
REPORTS = "normal mucosa", "hyperplastic polyp", "sessile serrated lesion", "tubular adenoma"


def measure(options: Options) -> Iterator[Figure]:
    frames = max(60, options.scaled(10_000))
    with empty_clinic("sqlite") as clinic:
        home, study = clinic.home, clinic.study()
        case_ids = add_cases(clinic, study, frames, pictures=PICTURES)
        reports = {case: REPORTS[number % len(REPORTS)] for number, case in enumerate(case_ids)}
        clinic.do(histology.record, OPERATOR, study, reports, imported=False)
        order = clinic.do(orders.prepare, OPERATOR, study)
        examples = sorted(Training(home, OPERATOR, study, order).examples, key=lambda e: e.case)
        assert len(examples) == frames
        trunk, store = pretrained_trunk(DEFAULT, None), registry.feature_store(home)
        tokens = features_of(trunk, [View(0, each.source) for each in examples[:PICTURES]])
        digest = trunk.digest()
        for number, each in enumerate(examples[: -options.scaled(UNCACHED)]):
            store.put(digest, each.source, tokens[number % PICTURES])
        cost = command(home.settings, "train", "--study", study.name, "--epochs", 1, "--json")
    yield Figure(f"Train on {frames:,} frames, peak memory", cost.megabytes, "MB", 4000)
