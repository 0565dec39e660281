"""Finding the files of an import in folders and zips, and naming each by its relative path."""

import lzma
import os
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from polypdesk.core.errors import Refused
from polypdesk.core.report import Report

MAX_FILES = 500_000
MAX_ZIP_BYTES = 200 * 2**30
# Past the first gibibyte, a zip that unpacks to this many times its size is taken for a bomb.
MAX_ZIP_RATIO = 100
MAX_PATH = 500

TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
DOCUMENTS = (*TABLES, ".txt", ".md", ".json", ".xml", ".pdf", ".doc", ".docx", ".html")
# Indexes, and the bins and previews of disks, whose pictures nobody means to import.
CLUTTER = (
    *("thumbs.db", "desktop.ini", ".ds_store", "dicomdir", "__macosx", "sha256sums"),
    *("$recycle.bin", "#recycle", "@eadir", ".thumbnails", "system volume information"),
    *(".spotlight-v100", ".fseventsd"),
)
READ_ERRORS = (OSError, BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)


@dataclass(frozen=True, slots=True, eq=False)
class Incoming:
    # The path within the folder or zip that was given, and that folder's or zip's own name.
    name: str
    origin: str
    open: Callable[[], IO[bytes]]
    size: int
    # Where it lies if it is an upload, which nobody else changes and so need not be copied.
    own: Path | None = None
    # Where its origin lies, since two origins may have one name.
    root: Path | None = None

    @property
    def source(self) -> str:
        return f"{self.origin}/{self.name}" if self.origin else self.name

    @property
    def suffix(self) -> str:
        return os.path.splitext(self.name)[1].lower()  # noqa: PTH122 - ten times faster


def opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def tidy(name: str) -> str:
    """A path as text that any database can hold, with forward slashes and no way upwards."""
    text = unicodedata.normalize("NFC", name.encode(errors="replace").decode().replace("\0", "?"))
    parts = text.replace("\\", "/").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))


def on_disk(
    paths: Sequence[Path], report: Report, *, within: Sequence[Path] | None = None
) -> Iterator[Incoming]:
    """The files at or under these paths. `within` keeps links from leading out of those roots."""
    for given in paths:
        path = Path(os.path.abspath(given))  # noqa: PTH100 - a link keeps its own name
        if not path.exists():
            report.refuse(tidy(str(given)), "There is no such file or folder.")
            continue
        origin, files = (path.name, _walk(path, report)) if path.is_dir() else ("", [path.name])
        folder = path if path.is_dir() else path.parent
        for name in files:
            file = folder / name
            if within is not None and not any(map(file.resolve().is_relative_to, within)):
                report.refuse(tidy(name), "It links to a place outside the import folders.")
            elif not file.is_file():
                report.refuse(tidy(name), "It is not an ordinary file, or is a broken link.")
            else:
                size = file.stat().st_size
                yield Incoming(tidy(name), tidy(origin), opener(file), size, root=folder)


def unpacked(files: Iterable[Incoming], report: Report, stack: ExitStack) -> list[Incoming]:
    """The files with each zip replaced by its contents, less what file managers leave behind."""
    found: list[Incoming] = []
    for file in files:
        if _is_clutter(file.name):
            continue
        try:
            found += _members(file, stack) if file.suffix == ".zip" else [file]
        except Refused as error:
            report.refuse(file.name, error)
        if len(found) > MAX_FILES:
            raise Refused(f"One import takes at most {MAX_FILES:,} files. Import them in parts.")
    for file in found:
        if len(file.name) > MAX_PATH:
            report.refuse(file.name[:MAX_PATH], f"Its path is over {MAX_PATH} characters.")
    return [file for file in found if len(file.name) <= MAX_PATH]


def _is_clutter(name: str) -> bool:
    parts = name.lower().split("/")
    return any(part in CLUTTER or part.startswith(("._", ".trash")) for part in parts)


def _walk(root: Path, report: Report) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        report.refuse(tidy(os.path.relpath(error.filename, root)), f"{error.strerror}.")

    visited = set()
    for folder, folders, files in os.walk(root, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders.sort()
        prefix = os.path.relpath(folder, root)
        yield from (f"{prefix}/{name}" for name in sorted(files))


def _members(file: Incoming, stack: ExitStack) -> list[Incoming]:
    try:
        stream = stack.enter_context(file.open())
        size = stream.seek(0, os.SEEK_END)
        try:
            # macOS and Linux write UTF-8 names without the flag that says so.
            archive = ZipFile(stream, metadata_encoding="utf-8")
        except UnicodeDecodeError:
            archive = ZipFile(stream)
    except (*READ_ERRORS, UnicodeDecodeError):
        raise Refused("The zip is damaged or incomplete. Make it again.") from None
    members = [member for member in archive.infolist() if not member.is_dir()]
    total = sum(member.file_size for member in members)
    if len(members) > MAX_FILES or total > min(MAX_ZIP_BYTES, 2**30 + MAX_ZIP_RATIO * size):
        raise Refused(
            f"The zip unpacks to {len(members):,} files and {total / 2**30:,.1f} GiB. The limits "
            f"are {MAX_FILES:,} files, {MAX_ZIP_BYTES // 2**30} GiB and {MAX_ZIP_RATIO} times "
            "its own size. Unpack it and import the folder."
        )
    if any(member.flag_bits & 1 for member in members):
        raise Refused("The zip has a password. Unpack it and import the folder.")
    # A zip that was given by itself stands for a folder; one found in a folder is a part of it.
    prefix = f"{PurePosixPath(file.name).with_suffix('')}/" if file.origin else ""
    return [
        Incoming(
            prefix + tidy(member.filename),
            file.origin or file.name,
            partial(archive.open, member),
            member.file_size,
            root=file.root or file.own,
        )
        for member in sorted(members, key=lambda member: member.filename)
        if not _is_clutter(tidy(member.filename))
    ]
