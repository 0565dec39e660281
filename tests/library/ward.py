"""A study whose cases have patients, dates and jars."""

from sqlalchemy import select

from polypdesk.db.tables import Case, Frame
from tests.harness.clinic import jpeg


class Ward:
    def __init__(self, clinic, frames, name="Pilot", **terms):
        """`frames` has a line for each frame: its case, patient, date and jar."""
        self.clinic, self.study = clinic, clinic.study(name, **terms)
        lines = frames.strip().splitlines()
        files = {f"{line.split(',')[0]}-{n}.jpg": jpeg(n) for n, line in enumerate(lines)}
        manifest = clinic.home.path.with_name("manifest")
        rows = map(",".join, zip(files, lines, strict=True))
        manifest.write_text("\n".join(["file,case,patient,date,specimen", *rows]))
        assert clinic.files(self.study, files, manifest=manifest).added == len(files)

    def __getitem__(self, name):
        [case] = self.clinic.all(select(Case).filter_by(study_id=self.study.id, name=name))
        return case

    def frames(self, name):
        return self.clinic.all(select(Frame).filter_by(case_id=self[name].id).order_by(Frame.id))
