"""The peak memory of `polypdesk train` on 10,000 frames of 1920x1080, five folds included.

Two things that take time but no more memory are cut short: there is one epoch, and the features
of all but 200 frames are cached.
"""

from collections.abc import Iterator

from benchmarks.figures import Figure, Options
from benchmarks.filling import add_cases, add_reads, empty_clinic
from benchmarks.meter import command
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.models import orders, registry
from polypdesk.core.models.training import Training
from polypdesk.core.network.augmentation import View
from polypdesk.core.network.feeds import features_of
from polypdesk.core.network.recipe import DEFAULT
from polypdesk.core.network.trunk import pretrained_trunk
from polypdesk.db.terms import Level

PICTURES, UNCACHED = 24, 200


def measure(options: Options) -> Iterator[Figure]:
    frames = max(60, options.scaled(10_000))
    with empty_clinic("sqlite") as clinic:
        home, study = clinic.home, clinic.study(experts=1, quorum=1)
        case_ids = add_cases(clinic, study, frames, pictures=PICTURES)
        add_reads(clinic, study, case_ids, [(clinic.user("x"), Level.EXPERT)])
        order = clinic.do(orders.prepare, OPERATOR, study)
        examples = sorted(Training(home, OPERATOR, study, order).examples, key=lambda e: e.case)
        trunk, store = pretrained_trunk(DEFAULT, None), registry.feature_store(home)
        tokens = features_of(trunk, [View(0, each.source) for each in examples[:PICTURES]])
        digest = trunk.digest()
        for number, each in enumerate(examples[: -options.scaled(UNCACHED)]):
            store.put(digest, each.source, tokens[number % PICTURES])
        cost = command(home.settings, "train", "--study", study.name, "--epochs", 1, "--json")
    assert cost.json()["cases"]["n"] == frames
    yield Figure(f"Train on {frames:,} frames, peak memory", cost.megabytes, "MB", 4000)
