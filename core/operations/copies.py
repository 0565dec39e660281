"""A note of each backup ever made, so that an erasure can say which still hold the patient.

Notes are files, not rows, because a backup is also made of tables that this version cannot write.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from pathlib import Path

import msgspec

from polypdesk.core.durable import sync, write_durably
from polypdesk.core.home import Home
from polypdesk.core.names import counted

FOLDER = "backups"


class Copy(msgspec.Struct):
    """`last_ids` has the highest id that each table had given out."""

    code: str
    path: str
    made_at: datetime
    last_ids: dict[str, int]

    @property
    def part(self) -> Path:
        """Where it lies until it is whole, and stays if the backup is killed."""
        return Path(f"{self.path}.{self.code}.part")


def note_path(home: Home, copy: Copy) -> Path:
    return home.path / FOLDER / f"{copy.code}.json"


def note(home: Home, copy: Copy) -> None:
    path = note_path(home, copy)
    path.parent.mkdir(mode=0o700, exist_ok=True)
    write_durably(path.with_suffix(".part"), msgspec.json.encode(copy))
    path.with_suffix(".part").replace(path)
    sync([path.parent])


def notes(home: Home) -> list[Path]:
    return list((home.path / FOLDER).glob(f"backup_{'?' * 16}.json"))


def holding(home: Home, ids: Mapping[str, Collection[int]]) -> list[str]:
    """A line for each backup made since the first of these rows, whose ids are given by table."""
    firsts = {table: min(each) for table, each in ids.items() if each}
    copies = [msgspec.json.decode(path.read_bytes(), type=Copy) for path in notes(home)]
    # A restore notes its backup, which also holds the note from when it was made.
    once = {(copy.made_at, copy.path): copy for copy in copies}
    lines, moved = [], []
    for _, copy in sorted(once.items()):
        if any(first <= copy.last_ids.get(table, 0) for table, first in firsts.items()):
            if found := next(filter(_is_there, [Path(copy.path), copy.part]), None):
                lines.append(f"{found}, made on {copy.made_at:%Y-%m-%d at %H:%M} UTC")
            else:
                moved.append(copy.made_at)
    if moved:
        lines.append(
            f"{counted(len(moved), 'backup')} made from {moved[0]:%Y-%m-%d} to "
            f"{moved[-1]:%Y-%m-%d}, since deleted, moved or out of this server's reach"
        )
    return lines


def _is_there(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
