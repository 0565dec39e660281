from collections import Counter

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import groups, snapshots
from polypdesk.core.reading.protocol import Preset
from polypdesk.db.tables import Case, Read
from polypdesk.db.terms import Answer, Source


@pytest.fixture
def study(clinic):
    return clinic.study(preset=Preset.JUST_ME)


def frozen(clinic, snapshot):
    return clinic.do(lambda session: list(snapshots.cases_of(session, snapshot)))


def test_a_snapshot_keeps_what_stood_when_it_was_made(clinic, study):
    [case] = clinic.cases(study, 1)
    clinic.read(clinic.user("expert", study), study, Answer.ADENOMA)
    first = clinic.do(snapshots.freeze, OPERATOR, study)
    assert clinic.do(snapshots.freeze, OPERATOR, study).id == first.id
    clinic.histology(case, "hyperplastic polyp")
    second = clinic.do(snapshots.freeze, OPERATOR, study)
    [then], [later] = frozen(clinic, first), frozen(clinic, second)
    assert (then.label, then.source, then.histology_id) == (Answer.ADENOMA, Source.CONSENSUS, None)
    assert (later.label, later.source) == (Answer.HYPERPLASTIC, Source.HISTOLOGY)
    assert then.read_ids == clinic.all(select(Read.id))
    assert then.frames[0].crop == (0, 0, 320, 240)
    assert first.sha256 != second.sha256


def test_groups_get_stratified_folds_once_they_are_labelled_and_keep_them(clinic, study):
    cases = clinic.cases(study, 22)
    for number, case in enumerate(cases):
        clinic.do(lambda _, fresh, n=number: setattr(fresh, "patient", f"p{n // 2}"), case)
    clinic.do(groups.regroup, study)
    for number, case in enumerate(cases[:20:2]):
        clinic.histology(case, ("tubular adenoma", "hyperplastic polyp")[number % 2])
    first = frozen(clinic, clinic.do(snapshots.freeze, OPERATOR, study, Case.label.is_not(None)))
    assert set(Counter((case.label, case.fold) for case in first).values()) == {1}
    folds = clinic.all(select(Case.fold).order_by(Case.id))
    assert folds[::2] == folds[1::2]
    assert folds[20:] == [None, None]
    clinic.histology(cases[20], "tubular adenoma")
    later = [case.fold for case in frozen(clinic, clinic.do(snapshots.freeze, OPERATOR, study))]
    assert later[:20] == folds[:20]
    assert later[20] == later[21] is not None
