from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from polypdesk.core import studies
from polypdesk.core.accounts import links, sign_ins, users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.reading.protocol import PRESETS, Preset
from polypdesk.db.tables import AuditEvent, Guesses, Link, SignIn, User
from polypdesk.db.terms import Level, Role
from tests.harness.server import PASSWORD


def redeem(clinic, path, name="", password=PASSWORD):
    return clinic.do(links.redeem, path.rpartition("/")[2], name=name, password=password)


def sign_in(clinic, name, password=PASSWORD, address="127.0.0.1"):
    return sign_ins.sign_in(clinic.home, name, password, address=address)


def wind_back(clinic, column, **span):
    [moment] = clinic.all(select(column).limit(1))
    change = update(column.class_).values({column: moment - timedelta(**span)})
    clinic.do(lambda session: session.execute(change))


def test_the_first_link_makes_one_admin_and_works_once(clinic):
    assert clinic.all(select(User)) == []
    stale, link = clinic.do(links.first_admin_link), clinic.do(links.first_admin_link)
    with pytest.raises(NotFound, match="used or has expired"):
        redeem(clinic, stale, "early")
    admin = redeem(clinic, link, "admin")
    assert (admin.role, admin.password_hash[:10]) == (Role.ADMIN, "$argon2id$")
    with pytest.raises(NotFound, match="used or has expired"):
        redeem(clinic, link, "second")
    assert clinic.do(links.first_admin_link) is None


def test_the_first_link_dies_when_an_admin_is_made_another_way(clinic):
    link = clinic.do(links.first_admin_link)
    clinic.user("admin", role=Role.ADMIN)
    with pytest.raises(NotFound):
        redeem(clinic, link, "second")


def test_a_short_password_leaves_the_link_usable(clinic):
    link = clinic.do(studies.invite, OPERATOR, "reader", Role.ANNOTATOR, None, None)
    with pytest.raises(Refused, match="10 to 1024 characters"):
        redeem(clinic, link, password="short")
    assert redeem(clinic, link).name == "reader"


def test_a_reset_ends_the_old_password_and_its_sign_ins(clinic):
    reader = clinic.user("reader")
    token = sign_in(clinic, "reader")
    redeem(clinic, clinic.do(links.password_link, OPERATOR, reader), password="another password")
    assert sign_ins.signed_in(clinic.home, token) is None
    with pytest.raises(Refused, match="wrong"):
        sign_in(clinic, "reader")
    assert sign_ins.signed_in(clinic.home, sign_in(clinic, " READER ", "another password"))


def test_links_expire(clinic):
    link = clinic.do(links.password_link, OPERATOR, clinic.user("reader"))
    wind_back(clinic, Link.expires_at, days=1, seconds=1)
    with pytest.raises(NotFound, match="expired"):
        redeem(clinic, link)


def test_no_token_is_stored(clinic):
    link = clinic.do(links.password_link, OPERATOR, clinic.user("reader"))
    token = sign_in(clinic, "reader")
    stored = [*clinic.all(select(Link.token_hash)), *clinic.all(select(SignIn.token_hash))]
    assert len(stored) == 2
    assert not any(each in link + token for each in stored)


def test_only_activity_puts_off_the_idle_timeout(clinic):
    clinic.user("reader")
    token = sign_in(clinic, "reader")
    wind_back(clinic, SignIn.active_at, minutes=20)
    assert sign_ins.signed_in(clinic.home, token, activity=True)
    wind_back(clinic, SignIn.active_at, minutes=20)
    assert sign_ins.signed_in(clinic.home, token)
    wind_back(clinic, SignIn.active_at, minutes=11)
    assert sign_ins.signed_in(clinic.home, token, activity=True) is None


def test_a_busy_sign_in_ends_after_a_day(clinic):
    clinic.user("reader")
    token = sign_in(clinic, "reader")
    wind_back(clinic, SignIn.started_at, hours=24, seconds=1)
    assert sign_ins.signed_in(clinic.home, token, activity=True) is None


def test_guessing_is_slowed_even_in_parallel_and_from_many_addresses(clinic):
    clinic.user("reader")

    def guess(number):
        with pytest.raises(Refused) as refusal:
            sign_in(clinic, "reader", f"guess {number}", address=f"127.0.0.{number}")
        return refusal.type

    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(guess, range(9))).count(sign_ins.TooManyGuesses) == 4
    wind_back(clinic, Guesses.last_at, seconds=6)
    assert sign_in(clinic, "reader")


@pytest.mark.sqlite_only
def test_a_wrong_name_and_a_wrong_password_get_the_same_answer(clinic):
    clinic.user("reader")
    clinic.do(users.add_user, OPERATOR, "imported", Role.ANNOTATOR)
    said = set()
    for name, password in ("reader", "wrong"), ("nobody", PASSWORD), ("imported", ""), ("\0", ""):
        with pytest.raises(Refused) as refusal:
            sign_in(clinic, name, password)
        said.add(str(refusal.value))
    assert len(said) == 1


def test_deactivation_ends_sign_ins_and_links_at_once(clinic):
    reader = clinic.user("reader")
    token, link = sign_in(clinic, "reader"), clinic.do(links.password_link, OPERATOR, reader)
    clinic.do(users.set_active, OPERATOR, reader, active=False)
    assert sign_ins.signed_in(clinic.home, token) is None
    with pytest.raises(NotFound):
        redeem(clinic, link)
    with pytest.raises(Refused, match="deactivated"):
        sign_in(clinic, "reader")
    clinic.do(users.set_active, OPERATOR, reader, active=True)
    assert sign_ins.signed_in(clinic.home, token) is None
    assert sign_in(clinic, "reader")


def test_the_last_admin_stays(clinic):
    admin = clinic.user("admin", role=Role.ADMIN)
    with pytest.raises(Refused, match="only admin"):
        clinic.do(users.set_active, admin, admin, active=False)
    with pytest.raises(Refused, match="only admin"):
        clinic.do(users.set_role, admin, admin, Role.REVIEWER)


def test_names_differ_by_more_than_case_and_spacing(clinic):
    clinic.user("Reader É")
    with pytest.raises(Refused, match="already a user"):
        clinic.user("  reader e\u0301")


@pytest.mark.parametrize("role", [Role.ANNOTATOR, Role.REVIEWER])
def test_only_admins_manage_people_and_studies(clinic, role):
    study = clinic.study()
    user, other = clinic.user("user", study, role=role), clinic.user("other")
    events = len(clinic.all(select(AuditEvent)))
    for rule, arguments, options in [
        (users.add_user, ("new", Role.ADMIN), {}),
        (users.all_users, (), {}),
        (users.set_role, (user, Role.ADMIN), {}),
        (users.set_active, (other,), {"active": False}),
        (users.set_password, (other, "another password"), {}),
        (links.password_link, (other,), {}),
        (studies.create_study, ("New", Preset.TEAM), {}),
        (studies.enrol, (study, user, Level.NOVICE), {}),
        (studies.invite, ("new", Role.ADMIN, None, None), {}),
        (studies.set_closed, (study,), {"closed": True}),
        (studies.change_protocol, (study, PRESETS[Preset.JUST_ME]), {}),
    ]:
        with pytest.raises(Forbidden, match="admin role"):
            clinic.do(rule, user, *arguments, **options)
    assert len(clinic.all(select(AuditEvent))) == events
