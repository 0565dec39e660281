"""The live model on files that are not in a study, for the Classify page and the command line."""

import io
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from polypdesk.core.accounts.roles import require
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.files import Incoming, opener
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.models import registry
from polypdesk.core.names import counted
from polypdesk.core.network.examples import Source
from polypdesk.core.pixels import views
from polypdesk.core.pixels.picture import Picture
from polypdesk.core.reading import blinding
from polypdesk.core.report import Report, Watch
from polypdesk.core.scratch import workplace
from polypdesk.core.suggestions.pooling import Pooled, pool
from polypdesk.core.suggestions.recognition import Recogniser
from polypdesk.core.suggestions.samples import Loose, look_through
from polypdesk.core.suggestions.showing import refuse_under_embargo
from polypdesk.core.suggestions.stored import pack_heat
from polypdesk.db.statements import among
from polypdesk.db.tables import Case, Enrolment, Model, Study, User
from polypdesk.db.terms import Role

# Limits of the page. The command line has none.
MAX_BYTES = 2 * 2**30
MAX_SECONDS = 600
# The longer side of the picture that is sent back: of a still, and of a moment of a video.
STILL_SIDE, MOMENT_SIDE = 1280, 640


@dataclass(frozen=True)
class Point(Pooled):
    """One picture of a file. `jpeg` is its field of view, which `heat` spans."""

    time: float | None
    key: bool
    heat: list[int]
    jpeg: bytes


@dataclass(frozen=True)
class Classified(Pooled):
    version: int | None
    # It is of a group that was trained on, so only the head that held that group out was asked.
    held_out: bool
    points: list[Point]


def classifying_model(session: Session, user: User, study: Study) -> Model:
    """The live model, if this user may put pictures of their own to it.

    A screenshot of a case cannot be told from any other picture. So a reader who has withheld
    cases ahead, in any study, may classify nothing at all.
    """
    require(user, Role.REVIEWER)
    refuse_under_embargo(session, user, study)
    model = registry.live_model(session, study)
    if model is None:
        raise NotFound(f"{study.name} has no live model. An admin trains one on the Models page.")
    reading = select(Enrolment.study_id).filter_by(user_id=user.id, active=True)
    ahead = select(Study.name, func.count()).join(Case).where(Study.id.in_(reading))
    ahead = ahead.where(blinding.withheld(session, user)).group_by(Study.name)
    for name, count in session.execute(ahead.limit(1)):
        raise Forbidden(
            f"You have {counted(count, 'case')} to read blind in {name}, and this page could give "
            "you the model's answers to them. Read them, or lift the mask in that study's Library."
        )
    return model


class Classifier:
    """Threads may share one."""

    def __init__(self, home: Home, user: User, study: Study) -> None:
        self.home, self.user = home, user
        with home.db.read() as session:
            self.model = classifying_model(session, user, study)
            self._recogniser = Recogniser(session)
        self._predictor = registry.predictor(home, self.model)

    def classify(
        self, path: Path, name: str, *, timeline: bool = True, for_page: bool = False
    ) -> Classified:
        """A video's verdict is that of its key frames, as it would be once imported."""
        points, key = [], []
        with workplace(self.home, "classify") as scratch:
            longest = MAX_SECONDS if for_page else None
            loose = look_through(path, name, scratch=scratch, longest=longest)
            with self.home.db.read() as session:
                known = self._recogniser.cases(session, loose)
                fold = self._head(session, loose, known)
            for sample in loose.samples(key_only=not timeline):
                picture = sample.picture
                said = self._predictor.predict(_source(picture), fold=fold)
                key += [said] * sample.key
                side = STILL_SIDE if sample.time is None else MOMENT_SIDE
                jpeg = views.thumbnail(picture.data, picture.field, size=side) if for_page else b""
                verdict = said.label, said.probabilities, said.unsure
                heat = list(pack_heat(said.heat))
                points.append(Point(*verdict, sample.time, sample.key, heat, jpeg))
        if not key:
            raise Refused("The file holds no picture.")
        if known and self.user.id is not None:
            with self.home.db.write() as session:
                kept = session.scalars(select(Case.id).where(among(session, Case.id, known))).all()
                blinding.expose(session, self.user, kept, where=blinding.SUGGESTION)
        return Classified(
            **vars(pool(self._predictor.card, key)),
            version=self.model.version,
            held_out=fold is not None,
            points=points,
        )

    def _head(self, session: Session, loose: Loose, known: set[int]) -> int | None:
        by_case = registry.heads(session, self.home, self.model, known)
        by_hash = registry.heads_for_pictures(session, self.home, self.model, loose.hashes)
        folds = {*by_case.values(), *by_hash.values()} - {None}
        if len(folds) > 1 or known - by_case.keys() or loose.hashes - by_hash.keys():
            raise Refused(
                "The model was trained on this picture or its patient, and has no head that was "
                "not. Its answer would only be the label that it was given."
            )
        return next(iter(folds), None)


def keep(home: Home, admin: User, study: Study, path: Path, name: str) -> Report:
    """Import a file that was classified. Whoever did so has seen it, so their read is aided."""
    report = Report()

    class Seen(Watch):
        def finish(self, session: Session, report: Report) -> None:
            # The import holds the study's lock, so the newest cases are its own.
            newest = select(Case.id).filter_by(study_id=study.id).order_by(Case.id.desc())
            made = session.scalars(newest.limit(report.new_cases)).all()
            blinding.expose(session, admin, made, where="classify")

    file = Incoming(name, "", opener(path), path.stat().st_size, own=path)
    import_frames(home, admin, study, [file], FrameOptions(), report, Seen())
    if report.refused:
        raise Refused(report.refused[0].reason)
    return report


def _source(picture: Picture) -> Source:
    return Source(picture.sha256, lambda: Image.open(io.BytesIO(picture.data)), picture.field)
