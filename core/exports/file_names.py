"""The names of exported images, by which labels made on them find their way home."""

import re

HASH_DIGITS = 16
_PSEUDONYMOUS = re.compile(r"(frame_[0-9a-f]{16})[^/]*$")
_IDENTIFIED = re.compile(r"\.([0-9a-f]{16})\.(?:jpg|png)$")
_UNSAFE = re.compile(r"[^\w-]+")


def pseudonymous(frame_code: str) -> str:
    return f"{frame_code}.png"


def identified(case_name: str, sha256: str, format: str) -> str:
    """The case's name as far as every file system takes it, and a start of the picture's hash."""
    name = _UNSAFE.sub("_", case_name).encode()[-150:].decode(errors="ignore")
    return f"{name}.{sha256[:HASH_DIGITS]}.{'jpg' if format == 'jpeg' else format}"


def frame_code_in(path: str) -> str | None:
    """Other tools put the file in folders, add to its name and change its extension."""
    found = _PSEUDONYMOUS.search(path)
    return found[1] if found else None


def hash_in(path: str) -> str | None:
    found = _IDENTIFIED.search(path)
    return found[1] if found else None
