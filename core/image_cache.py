"""What is made from a stored image, kept on disk within a budget. The oldest gives way."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from polypdesk.core.home import Home
from polypdesk.db.tables import random_code

# Each has an equal share of the budget, so that making room looks at a few files only.
SHELVES = 256


@dataclass(frozen=True)
class ImageCache:
    name: str
    budget: int

    def get(self, home: Home, source: Path, variant: str, make: Callable[[], bytes]) -> bytes:
        """`source` is the image's file in the store."""
        path = self._shelf(home, source) / f"{source.stem}-{variant}"
        with suppress(OSError):
            kept = path.read_bytes()
            # Nothing here is synced to disk, so a power cut can leave a part of a file.
            if len(kept) > 4 and _checksum(memoryview(kept)[4:]) == kept[:4]:
                return kept[4:]
        data = make()
        part = path.with_name(f"{source.stem}-{random_code('part')}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            part.write_bytes(_checksum(data) + data)
            part.replace(path)
            self._make_room(path.parent)
        except OSError:  # a full disk must not keep a frame from its reader
            part.unlink(missing_ok=True)
        if not source.exists():  # erased while we worked
            self.forget(home, source)
        return data

    def forget(self, home: Home, source: Path) -> None:
        for path in self._shelf(home, source).glob(f"{source.stem}-*"):
            path.unlink(missing_ok=True)

    def _shelf(self, home: Home, source: Path) -> Path:
        return home.path / "cache" / self.name / source.name[:2]

    def _make_room(self, shelf: Path) -> None:
        with os.scandir(shelf) as entries:
            files = [(entry.stat(), entry.name) for entry in entries]
        room = self.budget // SHELVES
        for stat, name in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            if (room := room - stat.st_size) < 0:
                (shelf / name).unlink(missing_ok=True)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
