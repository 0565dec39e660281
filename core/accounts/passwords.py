"""Passwords and tokens, and the hashes that are stored in their place."""

import hashlib
import secrets
import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from polypdesk.core.errors import Refused

MIN_LENGTH = 10
MAX_LENGTH = 1024

_hasher = PasswordHasher()
# Each hash takes 64 MiB, so a flood of sign-ins must queue.
_slots = threading.Semaphore(2)


def hash_password(password: str) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Refused(f"A password has {MIN_LENGTH} to {MAX_LENGTH} characters.")
    with _slots:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def matches(password_hash: str | None, password: str) -> bool:
    """Takes as long with no hash as with one, so that timing does not tell which names exist."""
    against = password_hash or _decoy()
    try:
        with _slots:
            return _hasher.verify(against, unicodedata.normalize("NFKC", password))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return hash_password(new_token())


def new_token() -> str:
    return secrets.token_urlsafe(32)


def hash_token(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
