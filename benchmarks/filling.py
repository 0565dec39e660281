"""Large simulated studies, written straight into the tables so that they take seconds to make."""

import datetime as dt
import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sqlalchemy import insert, literal, select, text, update

from polypdesk.core.collector import collector_paused
from polypdesk.core.curation import groups, labels
from polypdesk.core.home import open_home
from polypdesk.core.pixels.picture import Box
from polypdesk.core.settings import Settings
from polypdesk.db.bulk import insert_rows
from polypdesk.db.statements import insert_many
from polypdesk.db.tables import Assignment, Case, Frame, Histology, Image, Read, Study, User, now
from polypdesk.db.terms import Answer, Level, Light, ReadKind, Turn
from tests.harness.clinic import Clinic
from tests.harness.postgres import Postgres
from tests.pixels.samples import HD_FIELD, encoded, screen, textured_frame

DATABASES = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}
CLASSES = list(Answer)[:4]
FULL_HD = Box(0, 0, 1920, 1080)


@contextmanager
def empty_clinic(database: str) -> Iterator[Clinic]:
    """A throwaway home. PostgreSQL syncs its commits to disk, as SQLite does."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        durable = database == "postgresql" and stack.enter_context(Postgres(durable=True))
        url = durable.new_database() if durable else None
        home = open_home(Settings(home=folder / "home", database_url=url))
        stack.callback(home.db.engine.dispose)
        yield Clinic(home)


@cache
def hd_jpeg(seed: int, *, bordered: bool = False) -> bytes:
    """A 1920x1080 frame: all mucosa, or a processor's screen with a field to be cut out."""
    frame = textured_frame(seed, FULL_HD[2:])
    return encoded(screen(frame) if bordered else frame, quality=90)


def add_cases(
    clinic: Clinic, study: Study, count: int, *, pictures: int = 24, bordered: bool = False
) -> list[int]:
    """Cases of one frame, three to a patient. Their files are links to a few real JPEGs."""
    home, random = clinic.home, np.random.default_rng(study.id)
    hashes = [hashlib.sha256(f"{study.id} {n}".encode()).hexdigest() for n in range(count)]
    paths = [home.image(sha256, "jpeg") for sha256 in hashes]
    for folder in {path.parent for path in paths}:
        folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(paths):
        if number < pictures:
            path.write_bytes(hd_jpeg(number, bordered=bordered))
        else:
            path.hardlink_to(paths[number % pictures])
    shape = {"format": "jpeg", "width": 1920, "height": 1080}
    shape["field"] = list(HD_FIELD if bordered else FULL_HD)
    cases = [
        {
            "study_id": study.id,
            "name": f"case {number}",
            "patient": f"patient {number // 3}",
            "date": dt.date(2026, 1, 1) + dt.timedelta(days=number // 3 % 365),
            "site": ("rectum", "sigmoid colon", "caecum")[number % 3],
            "size_mm": float(2 + number % 7),
        }
        for number in range(count)
    ]
    with home.db.write() as session:
        images = [shape | {"sha256": each, "likeness": random.bytes(16)} for each in hashes]
        insert_many(session, Image, images)
        insert_many(session, Case, cases)
        case_ids = session.scalars(select(Case.id).order_by(Case.id)).all()[-count:]
        image_ids = session.scalars(select(Image.id).order_by(Image.id)).all()[-count:]
        lights = Light.WHITE, Light.NARROW_BAND
        frames = [
            {"case_id": case, "image_id": image, "file": f"{case}.jpg", "light": lights[case % 2]}
            for case, image in zip(case_ids, image_ids, strict=True)
        ]
        insert_many(session, Frame, frames)
        groups.regroup(session, study)
    analyse(clinic)
    return list(case_ids)


def shrink_pictures(clinic: Clinic) -> None:
    """Give each image a file of its own, of 1 kB and with a true hash, for what reads them all."""
    home, small = clinic.home, encoded(textured_frame(0, (48, 32)))
    changes = []
    with home.db.write() as session:
        for image_id, old in session.execute(select(Image.id, Image.sha256)).all():
            home.image(old, "jpeg").unlink()
            data = small + old.encode()
            path = home.image(sha256 := hashlib.sha256(data).hexdigest(), "jpeg")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
            changes.append({"id": image_id, "sha256": sha256})
        session.execute(update(Image), changes)


def add_reads(
    clinic: Clinic, study: Study, case_ids: Sequence[int], readers: Sequence[tuple[User, Level]]
) -> None:
    """Each reader reads each of these cases, and half of the cases get histology."""
    random = np.random.default_rng(study.id)
    truth = random.choice(4, len(case_ids), p=[0.15, 0.25, 0.1, 0.5])
    same = {"client_id": "simulated", "sequence": 1, "round": 1, "protocol_version": 1}
    same |= {"kind": ReadKind.ANSWER, "aided": False, "flagged": False, "seconds": 5.0}
    same |= {"frames_seen": [], "frames_without_lesion": [], "boxes": []}
    same |= {"made_at": now(), "stored_at": now()}
    with collector_paused(), clinic.home.db.write() as session:
        for reader, level in readers:
            slips = random.random(len(truth)) < (0.2 if level == Level.EXPERT else 0.4)
            answers = np.where(slips, random.integers(4, size=len(truth)), truth).tolist()
            sure = (random.random(len(truth)) < 0.7).tolist()
            rows = [
                (case, CLASSES[answer], _findings(answer, high))
                for case, answer, high in zip(case_ids, answers, sure, strict=True)
            ]
            names = "case_id", "answer", "findings"
            insert_rows(session, Read, names, rows, reader_id=reader.id, level=level, **same)
        turns = {
            "study_id": literal(study.id),
            "turn": literal(Turn.READ.value),
            "read_id": Read.id,
            "unaided_read_id": Read.id.label("unaided"),
        }
        turns |= {name: getattr(Read, name) for name in ("case_id", "reader_id", "round", "level")}
        made = select(*turns.values()).join(Case).where(Case.study_id == study.id)
        session.execute(insert(Assignment).from_select(list(turns), made))
        reports = [
            {"case_id": case, "text": CLASSES[answer].value, "answer": CLASSES[answer]}
            for case, answer in zip(case_ids[::2], truth[::2].tolist(), strict=True)
        ]
        insert_many(session, Histology, reports)
    analyse(clinic)
    clinic.do(labels.refresh, study)
    analyse(clinic)


@cache
def _findings(answer: int, high: bool) -> dict[str, str]:
    adenoma = CLASSES[answer] == Answer.ADENOMA
    nice = dict.fromkeys(("nice_colour", "nice_vessels", "nice_surface"), "2" if adenoma else "1")
    return nice | {"confidence": "high" if high else "low", "sano": "II" if adenoma else "I"}


def analyse(clinic: Clinic) -> None:
    """What PostgreSQL's autovacuum does by itself within a minute of a large import."""
    if not clinic.home.db.sqlite:
        with clinic.home.db.glance() as connection:
            connection.execute(text("VACUUM ANALYZE"))
