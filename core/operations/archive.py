"""The layout of a backup: a zip of a manifest, a file of rows for each table, and data files."""

from datetime import datetime

import msgspec

FORMAT = 1
MANIFEST = "polypdesk-backup.json"
PIECE = 2**20


class Rows(msgspec.Struct):
    columns: list[str]
    last_id: int


class Manifest(msgspec.Struct):
    """`revision` names the migration whose tables these are. `files` is None before an upgrade,
    when only the database is kept."""

    format: int
    version: str
    revision: str
    code: str
    made_at: datetime
    tables: dict[str, Rows]
    files: int | None


def rows_member(table: str) -> str:
    return f"tables/{table}.jsonl"
