import pytest
from sqlalchemy import select

from polypdesk.core.accounts import links, sign_ins
from polypdesk.db.tables import Enrolment, User
from polypdesk.db.terms import Level, Role
from tests.harness.server import PASSWORD, polypdesk


def test_user_add_sets_a_password_and_creates_the_study(clinic):
    arguments = "user add reader --role reviewer --study Pilot --level novice --password-stdin"
    run = polypdesk(clinic.home.settings, *arguments.split(), stdin=f"{PASSWORD}\r\n")
    assert run.returncode == 0, run.stderr
    token = sign_ins.sign_in(clinic.home, "reader", PASSWORD, address="")
    assert sign_ins.signed_in(clinic.home, token).role == Role.REVIEWER
    assert clinic.all(select(Enrolment.level)) == [Level.NOVICE]


@pytest.mark.sqlite_only
def test_user_add_without_a_password_prints_an_invitation(clinic):
    run = polypdesk(clinic.home.settings, "user", "add", "reader", "--role", "annotator")
    assert clinic.do(links.link_owner, run.stdout.strip().rpartition("/")[2]).name == "reader"


@pytest.mark.sqlite_only
def test_a_refusal_is_one_line_and_leaves_nothing_behind(clinic):
    arguments = "user add reader --role admin --study Pilot --level expert --password-stdin"
    run = polypdesk(clinic.home.settings, *arguments.split(), stdin="short")
    assert (run.returncode, run.stderr) == (1, "A password has 10 to 1024 characters.\n")
    assert clinic.all(select(User)) == []
