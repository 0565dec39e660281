"""Accounts that sign in through single sign-on.

An identity is tied to an account only by that account's one-time link. The name and the e-mail
address that a provider reports are never looked at: people can often choose their own.
"""

from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts import links, sign_ins, users
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.db.statements import ACCOUNTS_LOCK, lock
from polypdesk.db.tables import User


class Identity(NamedTuple):
    issuer: str
    subject: str


def sign_in(home: Home, identity: Identity) -> str:
    """Returns the new sign-in's token."""
    with home.db.write() as session:
        lock(session, ACCOUNTS_LOCK)
        user = _owner(session, identity)
        if user and user.active:
            return sign_ins.start(session, user)
        if user:
            audit.record(session, user, "user.sign_in_failed")
    raise Refused(
        "That sign-on has no account here, or a deactivated one. Ask an admin for a link."
    )


def join(home: Home, identity: Identity, link: str) -> str:
    """It replaces the password, so that whoever the provider locks out is locked out here too."""
    with home.db.write() as session:
        lock(session, ACCOUNTS_LOCK)
        user = links.link_owner(session, link)
        if user is None:
            raise Refused("The first admin needs a password. Open the link again.")
        if _owner(session, identity) not in (None, user):
            raise Refused("That sign-on already belongs to another account here. Ask an admin.")
        user.issuer, user.subject, user.password_hash = *identity, None
        users.revoke(session, user)
        audit.record(session, user, "user.single_sign_on_set", user_id=user.id)
        return sign_ins.start(session, user)


def _owner(session: Session, identity: Identity) -> User | None:
    return session.scalar(select(User).filter_by(**identity._asdict()))
