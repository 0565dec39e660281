"""Files that are moved into the store before their rows are committed.

They are listed first, so that a cancel, a crash or a power cut leaves no patient's pixels that
no row names, and that no erasure would find.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.durable import write_durably
from polypdesk.core.home import Home
from polypdesk.db.statements import STORE_LOCK, among, lock
from polypdesk.db.tables import Clip, Image, random_code


def announce(home: Home, targets: Iterable[Path]) -> None:
    """`targets` are images' files or clips' folders. The caller holds `STORE_LOCK`."""
    if names := "\n".join(target.name for target in targets):
        (home.path / "arrivals").mkdir(exist_ok=True)
        write_durably(home.path / "arrivals" / random_code("list"), names.encode())


def sweep(home: Home) -> None:
    """Call after a transaction that stored images or clips, however it ended."""
    if any((home.path / "arrivals").glob("*")):
        with home.db.write() as session:
            lock(session, STORE_LOCK)
            _remove_strays(session, home)


def _remove_strays(session: Session, home: Home) -> None:
    for listing in list((home.path / "arrivals").glob("*")):
        names = [name.partition(".") for name in listing.read_text().split()]
        codes = {code for code, _, _ in names if code.startswith("clip_")}
        formats = {sha256: format for sha256, _, format in names if format}
        clips = session.scalars(select(Clip.code).where(among(session, Clip.code, codes)))
        for code in codes - set(clips):
            shutil.rmtree(home.clip(code), ignore_errors=True)
        held = session.scalars(select(Image.sha256).where(among(session, Image.sha256, formats)))
        for sha256 in formats.keys() - set(held):
            home.image(sha256, formats[sha256]).unlink(missing_ok=True)
        listing.unlink()
