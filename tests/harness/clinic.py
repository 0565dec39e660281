"""Short ways to set up studies, people, cases and reads, through core's own functions."""

import itertools
import secrets
import tempfile
from functools import cache
from pathlib import Path

from sqlalchemy import inspect, select

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.passwords import hash_password
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import histology
from polypdesk.core.intake.files import on_disk
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.reading import queue, reads
from polypdesk.core.reading.protocol import PRESETS, Preset, Protocol
from polypdesk.core.report import Report, Watch
from polypdesk.db.tables import Base, Case, Study
from polypdesk.db.terms import Answer, Level, Role
from tests.harness.server import PASSWORD
from tests.pixels.samples import encoded, textured_frame

password_hash = cache(hash_password)


@cache
def jpeg(seed):
    return encoded(textured_frame(seed))


class Clinic:
    def __init__(self, home):
        self.home, self._seeds, self._sequences = home, itertools.count(), itertools.count(1)

    def do(self, rule, *arguments, **options):
        """Call a function of core in a transaction of its own, on fresh copies of the rows."""
        with self.home.db.write() as session:
            return rule(session, *(_fresh(session, each) for each in arguments), **options)

    def all(self, statement):
        with self.home.db.read() as session:
            return session.scalars(statement).all()

    def now(self, row):
        """The row as it is stored at present."""
        return self.do(lambda _, fresh: fresh, row)

    def study(self, name="Pilot", preset=Preset.TEAM, **terms):
        """By default it asks for the diagnosis alone."""
        study = self.do(studies.create_study, OPERATOR, name, preset)
        protocol = Protocol(**PRESETS[preset].model_dump() | {"fields": ()} | terms)
        self.do(studies.change_protocol, OPERATOR, study, protocol)
        return self.now(study)

    def user(self, name, study=None, level=Level.EXPERT, role=Role.ANNOTATOR):
        """Someone who can sign in with PASSWORD."""
        with self.home.db.write() as session:
            user = users.add_user(session, OPERATOR, name, role)
            user.password_hash = password_hash(PASSWORD)
        if study:
            self.do(studies.enrol, OPERATOR, study, user, level)
        return user

    def files(self, study, contents, **options):
        """Import a folder that holds these bytes under these names, and return the report."""
        report = Report()
        with tempfile.TemporaryDirectory() as folder:
            for name, data in contents.items():
                path = Path(folder, "frames", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(data)
            given = on_disk([Path(folder, "frames")], report)
            import_frames(
                self.home, OPERATOR, study, given, FrameOptions(**options), report, Watch()
            )
        return report

    def cases(self, study, count, name="lesion"):
        """New cases of one small frame each."""
        contents = {f"{name}-{n}.jpg": jpeg(n) for n in itertools.islice(self._seeds, count)}
        assert self.files(study, contents).added == count
        return self.all(select(Case).filter_by(study_id=study.id).order_by(Case.id))[-count:]

    def histology(self, case, text):
        study = self.all(select(Study).filter_by(id=case.study_id))[0]
        return self.do(histology.record, OPERATOR, study, {case.id: text}, imported=False)

    def lease(self, reader, study, minutes=10):
        return self.do(queue.lease, reader, study, minutes=minutes)

    def submission(self, assignment, answer=Answer.ADENOMA, **more):
        """What the browser would send. Each has a higher sequence number than the last."""
        [version] = self.all(select(Study.protocol_version).filter_by(id=assignment.study_id))
        sent = {"id": secrets.token_hex(8), "ticket": assignment.ticket, "answer": answer}
        return sent | {"sequence": next(self._sequences), "protocol": version} | more

    def deliver(self, reader, sent):
        return self.do(reads.submit, [(self.now(reader), sent)])[0]

    def answer(self, reader, assignment, answer=Answer.ADENOMA, **more):
        receipt = self.deliver(reader, [self.submission(assignment, answer, **more)])
        assert not receipt.refused, receipt.refused

    def read(self, reader, study, answer=Answer.ADENOMA, **more):
        """Read the whole queue, and return it. `answer` is one for all, or one by case id."""
        done = []
        while hand := self.lease(reader, study).assignments:
            for each in hand:
                given = answer[each.case_id] if isinstance(answer, dict) else answer
                self.answer(reader, each, given, **more)
            done += hand
        return done


def _fresh(session, value):
    stored = isinstance(value, Base) and inspect(value).identity
    return session.get_one(type(value), stored) if stored else value
