"""Creating users, changing their role, and deactivating them."""

from collections.abc import Sequence

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.passwords import hash_password
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.names import clean_name, fold
from polypdesk.db.statements import ACCOUNTS_LOCK, lock
from polypdesk.db.tables import Assignment, Link, SignIn, User, now
from polypdesk.db.terms import Role, Turn


def find_user(session: Session, name: str) -> User | None:
    return session.scalar(select(User).where(User.folded_name == fold(name)))


def user_named(session: Session, admin: User, name: str) -> User:
    require(admin, Role.ADMIN)
    user = find_user(session, name)
    if user is None:
        raise NotFound(f"There is no user named {name!r}.")
    return user


def all_users(session: Session, admin: User) -> Sequence[User]:
    require(admin, Role.ADMIN)
    return session.scalars(select(User).order_by(User.folded_name)).all()


def add_user(session: Session, admin: User, name: str, role: Role) -> User:
    """The new user cannot sign in until a password is set, directly or through a link."""
    require(admin, Role.ADMIN)
    name = clean_name(name, "user")
    lock(session, ACCOUNTS_LOCK)
    if find_user(session, name):
        raise Refused(f"There is already a user named {name!r}.")
    user = User(name=name, folded_name=fold(name), role=role)
    session.add(user)
    session.flush()
    audit.record(session, admin, "user.added", user_id=user.id)
    return user


def add_or_adopt(session: Session, admin: User, name: str, role: Role) -> User:
    """As add_user, but a name that nobody has joined under, such as an imported one, is adopted."""
    user = find_user(session, name)
    if user is None or user.joined or not user.active:
        return add_user(session, admin, name, role)
    set_role(session, admin, user, role)
    return user


def set_password(session: Session, actor: User, user: User, password: str) -> None:
    """Ends the user's sign-ins, voids their links, and replaces their single sign-on."""
    if actor.id != user.id:
        require(actor, Role.ADMIN)
    user.password_hash, user.issuer, user.subject = hash_password(password), None, None
    revoke(session, user)
    audit.record(session, actor, "user.password_set", user_id=user.id)


def set_role(session: Session, admin: User, user: User, role: Role) -> None:
    require(admin, Role.ADMIN)
    if role != Role.ADMIN:
        _keep_an_admin(session, user)
    user.role = role
    audit.record(session, admin, f"user.made_{role}", user_id=user.id)


def set_active(session: Session, admin: User, user: User, *, active: bool) -> None:
    """Deactivation ends sign-ins, links and leases at once. The user's reads stay."""
    require(admin, Role.ADMIN)
    if not active:
        _keep_an_admin(session, user)
        revoke(session, user)
        leases = update(Assignment).filter_by(reader_id=user.id, turn=Turn.LEASED)
        session.execute(leases.values(expires_at=now()))
    user.active = active
    audit.record(session, admin, f"user.{'re' if active else 'de'}activated", user_id=user.id)


def admins_who_can_sign_in(session: Session) -> Sequence[int]:
    able = select(User.id).filter_by(role=Role.ADMIN, active=True)
    return session.scalars(able.where(User.joined)).all()


def _keep_an_admin(session: Session, user: User) -> None:
    lock(session, ACCOUNTS_LOCK)
    if list(admins_who_can_sign_in(session)) == [user.id]:
        raise Refused("This is the only admin who can sign in. Make someone else an admin first.")


def revoke(session: Session, user: User) -> None:
    session.execute(delete(SignIn).filter_by(user_id=user.id))
    session.execute(delete(Link).filter_by(user_id=user.id))
