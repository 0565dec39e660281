"""How large a table may be. Each limit is checked before the memory is spent."""

from pathlib import Path

from polypdesk.core.errors import Refused

MAX_ROWS = 2_000_000
MAX_CELLS = 40_000_000
MAX_BYTES = 500_000_000  # of a file, and of what a workbook or a zipped XML file unpacks to
MAX_JSON_BYTES = 2_000_000_000  # Label Studio spends over a kilobyte on a read


def within(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise Refused(f"The table has {count:,} {unit} and the limit is {limit:,}; split it.")


def file_bytes(path: Path, limit: int) -> bytes:
    within(size_of(path), limit, "bytes")
    return path.read_bytes()


def size_of(path: Path) -> int:
    if not path.is_file():
        raise Refused(f"{path.name} is not a file; check the path.")
    return path.stat().st_size
