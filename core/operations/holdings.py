"""The files that rows rely on. Everything else in the data folder can be made again."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core.home import Home
from polypdesk.core.models import registry
from polypdesk.db.tables import Clip, Image, Model

FOLDERS = ("images", "clips", "models")
# One step of a path that a restore accepts.
PART = r"/[\w-][\w.-]{0,200}"


@dataclass(frozen=True)
class Holdings:
    """Hashes are those of an image's file, and of the source in a clip's folder."""

    images: dict[Path, str]
    clips: dict[Path, str]
    models: set[Path]

    def places(self) -> set[Path]:
        return {*self.images, *self.clips, *self.models}

    def files(self) -> Iterator[Path]:
        """A place that is missing is given as well, to be found so."""
        yield from self.images
        for folder in self.clips:
            yield folder / "source"
            yield from _ours(folder, "moments/*.jpg")
        for folder in self.models:
            yield from _ours(folder, "**/*") or [folder / "card.json"]


def _ours(folder: Path, pattern: str) -> list[Path]:
    """Less what file managers and NFS leave behind, for which a restore would refuse the backup."""
    ours = re.compile(f"({PART}){{1,5}}", re.ASCII).fullmatch
    files = filter(Path.is_file, folder.glob(pattern))
    return [path for path in files if ours(f"/{path.relative_to(folder).as_posix()}")]


def holdings(session: Session, home: Home) -> Holdings:
    images = session.connection().execute(select(Image.sha256, Image.format).order_by(Image.sha256))
    clips = session.execute(select(Clip.code, Clip.sha256))
    models = session.scalars(select(Model).filter_by(has_weights=True))
    return Holdings(
        {home.image(sha256, format): sha256 for sha256, format in images},
        {home.clip(code): sha256 for code, sha256 in clips},
        {registry.folder(home, model) for model in models},
    )
