"""A model as one zip: its weights in safetensors, its card, and a page for people to read."""

import lzma
import shutil
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import IO

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake import uploads
from polypdesk.core.jobs import ledger
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import exhibits, orders, registry, scores
from polypdesk.core.models.sources import source_of
from polypdesk.core.network.card import CARD, TENSORS, read_card
from polypdesk.core.report import Report, Watch
from polypdesk.core.scratch import workplace
from polypdesk.db.statements import lock
from polypdesk.db.tables import Case, Frame, Image, Job, Model, Study, User
from polypdesk.db.terms import CaseStatus, Role

MAX_BYTES = 4 * 2**30
# A wrong password or compression method is a RuntimeError.
_DAMAGE = zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError


def export(home: Home, admin: User, model: Model, file: IO[bytes]) -> None:
    require(admin, Role.ADMIN)
    if not model.has_weights:
        raise Refused("This model's weights were not kept, so it cannot be exported.")
    folder = registry.folder(home, model)
    read_card(folder)
    with home.db.read() as session:
        page = exhibits.model_card(model, scores.visible(session, admin, model, model.study_id))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("README.md", page)
        for name in (CARD, TENSORS):
            archive.write(folder / name, name)
    with home.db.write() as session:
        audit.record(session, admin, "model.exported", study_id=model.study_id, model_id=model.id)


def ask(session: Session, admin: User, study: Study, home: Home, upload: str) -> Job:
    orders.refuse_if_busy(session, admin, study)
    uploaded(home, admin, upload)
    return ledger.ask(session, admin, study, Kind.MODEL_IMPORT, upload=upload)


def uploaded(home: Home, admin: User, upload: str) -> Path:
    files = uploads.listing(home, admin, upload)
    if len(files) != 1:
        raise Refused("Upload the one zip that a model was exported as.")
    return files[0][1]


def take_in(home: Home, admin: User, study: Study, path: Path, watch: Watch) -> Model:
    """From the exported zip, or a folder of its files. It does not go live."""
    require(admin, Role.ADMIN)
    with workplace(home, "model") as scratch:
        watch.step(0, "Checking the model")
        given = path if path.is_dir() else _unpack(path, scratch)
        read_card(given)
        from polypdesk.core.network.derivation import install
        from polypdesk.core.network.quantisation import CHECKED_FRAMES, TUNING_FRAMES

        frames = select(Image.sha256, Image.format, Image.field).join_from(Case, Frame).join(Image)
        frames = frames.where(Case.study_id == study.id, Case.status == CaseStatus.ACTIVE)
        frames = frames.order_by(Case.shuffle).limit(TUNING_FRAMES + CHECKED_FRAMES)
        with home.db.read() as session:
            sample = session.execute(frames).all()
        folder = scratch / "model"
        card = install(given, folder, [source_of(home, *row) for row in sample])
        watch.step(0.9, "Saving the model")
        with home.db.write() as session:
            lock(session, study.id)
            model = Model(
                study_id=study.id,
                version=registry.next_version(session, study),
                recipe=asdict(card.recipe),
                seed=card.seed,
                classes=list(card.classes),
                metrics={"frames": len(card.images)},
                verdict="It was imported, and an imported model goes live only by an admin's hand.",
            )
            session.add(model)
            session.flush()
            audit.record(session, admin, "model.imported", study_id=study.id, model_id=model.id)
            watch.finish(session, Report(added=1, notes=[f"It is version {model.version}."]))
            registry.move_in(home, model, folder)
    return model


def _unpack(path: Path, folder: Path) -> Path:
    """Only the two files that are needed, under names of our own."""
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (CARD, TENSORS):
                found = [e for e in archive.infolist() if PurePosixPath(e.filename).name == name]
                if len(found) != 1:
                    raise Refused(f"A model's zip holds one {CARD} and one {TENSORS}.")
                if found[0].file_size > MAX_BYTES:
                    raise Refused(f"A model's file is at most {MAX_BYTES // 2**30} GiB.")
                with archive.open(found[0]) as packed, (folder / name).open("wb") as target:
                    shutil.copyfileobj(packed, target)
    except _DAMAGE:
        raise Refused(
            "This is not a model as Polypdesk exports it, or it is damaged. Only a zip of "
            f"{CARD} and {TENSORS} is read, never a pickle such as .pt or .pth."
        ) from None
    except (FileNotFoundError, PermissionError) as error:
        raise Refused(f"Cannot read the model: {error.strerror}.") from None
    return folder
