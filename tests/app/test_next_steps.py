"""What the Home page tells each person to do."""

import pytest

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.next_steps import next_steps
from polypdesk.core.progress import study_progress
from polypdesk.db.terms import Level, Role
from tests.models.trained import labelled

pytestmark = pytest.mark.sqlite_only


def steps(clinic, user, study):
    return clinic.do(next_steps, user, study, clinic.do(study_progress, user, study))


def actions(clinic, user, study):
    return [step.action for step in steps(clinic, user, study)]


def test_an_admin_is_led_from_an_empty_study_to_a_model_and_a_dataset(clinic):
    study, admin = clinic.study(), clinic.user("ada", role=Role.ADMIN)
    assert actions(clinic, admin, study) == ["Import frames", "Enrol readers"]
    clinic.cases(study, 1)
    assert actions(clinic, admin, study) == ["Enrol readers", "Become a reader", "Import pathology"]
    labelled(clinic, study, range(15))
    assert actions(clinic, admin, study)[2:] == ["Train a model", "Export"]
    clinic.user("nia", study, Level.NOVICE)
    assert actions(clinic, admin, study)[-1] == "Choose cases"


def test_a_novice_is_sent_to_the_guide_until_their_first_read(clinic):
    study = clinic.study()
    novice = clinic.user("nia", study, Level.NOVICE)
    clinic.cases(study, 2)
    assert actions(clinic, novice, study) == ["Read the guide", "Start labelling"]
    clinic.answer(novice, clinic.lease(novice, study).assignments[0])
    assert actions(clinic, novice, study) == ["Continue labelling"]


def test_a_reader_hears_of_cases_in_their_other_studies_only(clinic):
    empty, theirs, foreign = (clinic.study(name) for name in ("Empty", "Theirs", "Foreign"))
    reader = clinic.user("ann", empty)
    clinic.do(studies.enrol, OPERATOR, theirs, reader, Level.EXPERT)
    clinic.cases(theirs, 2), clinic.cases(foreign, 1)
    _, step = steps(clinic, reader, empty)
    assert (step.text, step.query) == (
        "You have 2 cases to read in Theirs.",
        {"study": theirs.code},
    )
