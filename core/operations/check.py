"""Verifying the database, and its rows against the files and their hashes."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import arrivals
from polypdesk.core.cores import THREADS
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.network.card import digest_of
from polypdesk.core.operations.holdings import holdings
from polypdesk.core.pixels.stills import digest
from polypdesk.core.report import Watch
from polypdesk.db.statements import STORE_LOCK, among, lock
from polypdesk.db.tables import Case, Clip, Frame, Image, Moment

BATCH = 64
ALTERED = "It does not match its hash."


@dataclass(frozen=True)
class Problem:
    """`file` is relative to the data folder. `cases` are the codes of those that rely on it."""

    file: str
    reason: str
    cases: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Checked:
    """`strays` are files that no row names. They do no harm, but no erasure will find them."""

    images: int
    videos: int
    models: int
    problems: list[Problem]
    strays: list[str]


def check(home: Home, watch: Watch) -> Checked:
    """It can run while people work: what was added or erased meanwhile is no problem."""
    watch.step(0, "Checking the database")
    problems = [Problem("database", fault) for fault in home.db.faults()]
    if problems:
        return Checked(0, 0, 0, problems, [])
    arrivals.sweep(home)
    found = {
        path
        for pattern in ("images/*/*", "clips/*", "models/*")
        for path in home.path.glob(pattern)
    }
    with home.db.read() as session:
        held = holdings(session, home)
        moments: dict[Path, list[int]] = {folder: [] for folder in held.clips}
        for code, number in session.execute(select(Clip.code, Moment.number).join(Moment)):
            moments[home.clip(code)].append(number)
    tests: list[tuple[Path, Callable[[Path], object]]] = [
        *((path, partial(_image, sha256)) for path, sha256 in held.images.items()),
        *((path, partial(_clip, sha256, moments[path])) for path, sha256 in held.clips.items()),
        *((path, _model) for path in held.models),
    ]
    faults: dict[Path, str] = {}
    batches = [tests[start : start + BATCH] for start in range(0, len(tests), BATCH)]
    with ThreadPoolExecutor(THREADS) as pool:
        for number, batch in enumerate(pool.map(lambda each: dict(_run(each)), batches)):
            watch.step(number / len(batches), "Checking frames, videos and models")
            faults |= batch
    strays = found - held.places()
    if faults or strays:
        with home.db.write() as session:
            lock(session, STORE_LOCK)  # files come and go just before their rows do
        with home.db.read() as session:
            still = holdings(session, home).places()
            strays = {path for path in strays - still if path.exists()}
            problems = _problems(session, home, {p: r for p, r in faults.items() if p in still})
    names = sorted(path.relative_to(home.path).as_posix() for path in strays)
    return Checked(
        len(held.images), len(held.clips), len(held.models), problems + _open(home), names
    )


def _run(tests: list[tuple[Path, Callable[[Path], object]]]) -> Iterator[tuple[Path, str]]:
    for path, test in tests:
        try:
            test(path)
        except FileNotFoundError:
            yield path, "It is missing."
        except OSError as error:
            yield path, f"It cannot be read: {error.strerror}."
        except Refused as error:
            yield path, str(error)


def _image(sha256: str, path: Path) -> None:
    if digest(path.read_bytes()) != sha256:
        raise Refused(ALTERED)


def _clip(sha256: str, moments: list[int], folder: Path) -> None:
    if digest_of(folder / "source") != sha256:
        raise Refused(ALTERED)
    if not all((folder / "moments" / f"{number}.jpg").is_file() for number in moments):
        raise Refused("Pictures of its contact sheet are missing.")


def _model(folder: Path) -> None:
    """Opening it checks the weights and the ONNX files against their hashes."""
    from polypdesk.core.network.predictor import Predictor

    Predictor(folder)


def _problems(session: Session, home: Home, faults: dict[Path, str]) -> list[Problem]:
    cases: dict[str, list[str]] = {path.stem: [] for path in faults}
    shown = select(Image.sha256, Case.code).join_from(Image, Frame).join(Case)
    cut = select(Clip.code, Case.code).join_from(Clip, Case)
    for name, code in session.execute(
        shown.where(among(session, Image.sha256, cases)).union(
            cut.where(among(session, Clip.code, cases))
        )
    ):
        cases[name].append(code)
    return [
        Problem(path.relative_to(home.path).as_posix(), reason, cases[path.stem])
        for path, reason in sorted(faults.items())
    ]


def _open(home: Home) -> list[Problem]:
    """Copying a data folder by hand can lose its permissions."""
    if not home.path.stat().st_mode & 0o077:
        return []
    exposed = [path.name for path in home.path.iterdir() if path.lstat().st_mode & 0o077]
    reason = "Other users of this machine can read it. Run chmod 700 on the data folder."
    return [Problem(name, reason) for name in sorted(exposed)]
