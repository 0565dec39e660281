"""Signing in and out, idle timeouts, and slowing down guesses."""

import math
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import bindparam, delete, select, update
from sqlalchemy.orm import Session, make_transient_to_detached

from polypdesk.core import audit
from polypdesk.core.accounts.passwords import hash_token, matches, new_token
from polypdesk.core.accounts.users import find_user
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.names import fold
from polypdesk.db.statements import ACCOUNTS_LOCK, lock
from polypdesk.db.tables import Guesses, SignIn, User, now

LONGEST_SIGN_IN = timedelta(hours=24)
FREE_GUESSES = {"name": 5, "address": 30}
LONGEST_WAIT_SECONDS = 300
GUESS_MEMORY = timedelta(hours=1)

_HOLDER = (
    select(User, SignIn.started_at, SignIn.active_at)
    .join(SignIn)
    .where(SignIn.token_hash == bindparam("token_hash"), User.active)
)


class TooManyGuesses(Refused):
    pass


def sign_in(home: Home, name: str, password: str, *, address: str) -> str:
    """Check a password and return the new sign-in's token.

    The guess is counted before it is checked, so guessing in parallel gains nothing, and the slow
    hash runs outside any transaction.
    """
    keys = {"name": hash_token(f"name {fold(name)}"), "address": hash_token(f"address {address}")}
    with home.db.write() as session:
        _count_guess(session, keys)
        user = find_user(session, name) if name.isprintable() else None
    checked = user.password_hash if user else None
    right = matches(checked, password)
    with home.db.write() as session:
        user = session.get_one(User, user.id) if user else None
        if user and right and user.active and user.password_hash == checked:
            session.execute(delete(Guesses).filter_by(key_hash=keys["name"]))
            forgiven = update(Guesses).filter_by(key_hash=keys["address"])
            session.execute(forgiven.values(count=Guesses.count - 1))
            return start(session, user)
        if user:
            audit.record(session, user, "user.sign_in_failed")
    raise Refused("The name or the password is wrong, or the account is deactivated.")


def start(session: Session, user: User) -> str:
    token = new_token()
    session.execute(delete(SignIn).where(SignIn.started_at < now() - LONGEST_SIGN_IN))
    session.add(SignIn(token_hash=hash_token(token), user_id=user.id))
    audit.record(session, user, "user.signed_in")
    return token


def sign_out(session: Session, user: User, token: str) -> None:
    session.execute(delete(SignIn).filter_by(token_hash=hash_token(token)))
    audit.record(session, user, "user.signed_out")


def signed_in(home: Home, token: str | None, *, activity: bool = False) -> User | None:
    """Who holds the token, as of now. Only `activity`, never polling, puts off the idle timeout."""
    if not token:
        return None
    token_hash, moment = hash_token(token), now()
    idle = timedelta(minutes=home.settings.idle_minutes)
    with home.db.glance() as connection:
        row = connection.execute(_HOLDER, {"token_hash": token_hash}).first()
    if row is None:
        return None
    *values, started_at, active_at = row
    if moment - active_at > idle or moment - started_at > LONGEST_SIGN_IN:
        return None
    if activity and moment - active_at > idle / 30:
        # A full disk must not keep people from the pages that would tell them of it.
        with suppress(Refused), refusing_a_full_disk(), home.db.write() as session:
            touch = update(SignIn).filter_by(token_hash=token_hash)
            session.execute(touch.values(active_at=moment))
    user = User(**dict(zip(row._fields, values, strict=False)))
    make_transient_to_detached(user)
    return user


def _count_guess(session: Session, keys: dict[str, str]) -> None:
    lock(session, ACCOUNTS_LOCK)
    session.execute(delete(Guesses).where(Guesses.last_at < now() - GUESS_MEMORY))
    for kind, key in keys.items():
        guesses = session.get(Guesses, key) or Guesses(key_hash=key, count=0, last_at=now())
        excess = guesses.count - FREE_GUESSES[kind]
        pause = min(5 * 2**excess, LONGEST_WAIT_SECONDS) if excess >= 0 else 0
        wait = pause - (now() - guesses.last_at).total_seconds()
        if wait > 0:
            raise TooManyGuesses(f"Too many wrong tries. Try again in {math.ceil(wait)} seconds.")
        guesses.count, guesses.last_at = guesses.count + 1, now()
        session.add(guesses)
