"""One-time links: the first admin's, invitations and password resets."""

from datetime import timedelta

from sqlalchemy import delete
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts import users
from polypdesk.core.accounts.passwords import hash_token, new_token
from polypdesk.core.accounts.roles import OPERATOR, require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.db.statements import ACCOUNTS_LOCK, lock
from polypdesk.db.tables import Link, User, now
from polypdesk.db.terms import Role

INVITATION_LIFE = timedelta(days=7)
RESET_LIFE = timedelta(days=1)


def first_admin_link(session: Session) -> str | None:
    """The path of a link that creates the admin, for as long as there is none."""
    if users.admins_who_can_sign_in(session):
        return None
    return _issue(session, None, RESET_LIFE)


def password_link(session: Session, admin: User, user: User) -> str:
    """The path of a link with which the user chooses how to sign in. It voids their last one."""
    require(admin, Role.ADMIN)
    if not user.active:
        raise Refused("This user is deactivated. Reactivate them first.")
    audit.record(session, admin, "user.link_made", user_id=user.id)
    return _issue(session, user.id, RESET_LIFE if user.joined else INVITATION_LIFE)


def link_owner(session: Session, token: str) -> User | None:
    """Whose password the link sets; None if it creates the first admin."""
    link = session.get(Link, hash_token(token))
    if (
        link is None
        or link.expires_at < now()
        or (link.user_id is None and users.admins_who_can_sign_in(session))
    ):
        raise NotFound("This link has been used or has expired. Ask an admin for a new one.")
    return session.get_one(User, link.user_id) if link.user_id else None


def redeem(session: Session, token: str, *, name: str, password: str) -> User:
    lock(session, ACCOUNTS_LOCK)
    user = link_owner(session, token) or users.add_or_adopt(session, OPERATOR, name, Role.ADMIN)
    users.set_password(session, user, user, password)
    session.execute(delete(Link).filter_by(token_hash=hash_token(token)))
    return user


def _issue(session: Session, user_id: int | None, life: timedelta) -> str:
    token = new_token()
    session.execute(delete(Link).filter_by(user_id=user_id))
    session.add(Link(token_hash=hash_token(token), user_id=user_id, expires_at=now() + life))
    return f"/join/{token}"
