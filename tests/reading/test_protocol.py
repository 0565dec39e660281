import pytest
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.reading.protocol import PRESETS, Preset, protocol_of
from polypdesk.db.tables import Case
from polypdesk.db.terms import Answer, Level, Role


def team(**terms):
    return PRESETS[Preset.TEAM].model_copy(update=terms)


def test_just_me_enrols_its_creator(clinic):
    admin = clinic.user("admin", role=Role.ADMIN)
    study = clinic.do(studies.create_study, admin, "Mine", Preset.JUST_ME)
    assert clinic.do(studies.enrolment_of, admin, study).level == Level.EXPERT
    assert clinic.do(studies.shortfalls, study, PRESETS[Preset.JUST_ME]) == []


def test_the_study_says_when_its_readers_cannot_meet_the_protocol(clinic):
    study = clinic.study()
    clinic.user("expert", study)
    assert clinic.do(studies.shortfalls, study, team()) == [
        "The protocol needs 2 experts, and 1 is enrolled.",
        "The protocol needs 2 novices, and none is enrolled.",
    ]


def test_a_change_has_the_effect_that_it_showed_and_keeps_the_old_version(clinic):
    study = clinic.study()
    clinic.cases(study, 3)
    clinic.read(clinic.user("expert", study), study, Answer.SERRATED)
    effect = clinic.do(studies.effect_of, OPERATOR, study, team(quorum=1))
    assert (effect.labels_gained, effect.labels_lost) == (3, 0)
    assert clinic.all(select(Case.label)) == [None] * 3
    clinic.do(studies.change_protocol, OPERATOR, study, team(quorum=1))
    assert clinic.all(select(Case.label)) == [Answer.SERRATED] * 3
    assert clinic.do(protocol_of, study, study.protocol_version).quorum == 2


@pytest.mark.parametrize(
    ("terms", "cause"),
    [({"quorum": 3}, "quorum of 3 cannot be met"), ({"experts": 0, "novices": 0}, "Nobody")],
)
def test_a_protocol_that_cannot_work_is_refused(clinic, terms, cause):
    with pytest.raises(Refused, match=cause):
        clinic.do(studies.change_protocol, OPERATOR, clinic.study(), team(**terms))


def test_annotators_know_only_of_their_own_studies(clinic):
    mine, other = clinic.study("Mine"), clinic.study("Other")
    reader = clinic.user("reader", mine)
    assert [study.name for study in clinic.do(studies.studies_of, reader)] == ["Mine"]
    with pytest.raises(NotFound):
        clinic.do(studies.get_study, reader, other.code)
