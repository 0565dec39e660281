"""A study with a live model and its suggestions, and short ways to ask for them."""

from sqlalchemy import select

from polypdesk.core.report import Watch
from polypdesk.core.suggestions import predicting, showing
from polypdesk.db.tables import Case, Exposure
from polypdesk.db.terms import Answer
from tests.models.trained import tinted, trained_study


def truth(case):
    """What the case's frame is tinted as, and so what the model calls it."""
    return Answer(case.name.partition("-")[0])


def other_than(answer):
    return Answer.SERRATED if answer == Answer.ADENOMA else Answer.ADENOMA


class Unit:
    """Thirty cases with histology, on which the model was trained. One expert reads each."""

    def __init__(self, clinic, tiny_model, **terms):
        terms = {"experts": 1, "novices": 0, "quorum": 1} | terms
        self.clinic, self.home = clinic, clinic.home
        self.study, self.model = trained_study(clinic, tiny_model, **terms)
        self.predict()

    def predict(self):
        return predicting.predict_all(self.home, self.study, Watch())

    @property
    def cases(self):
        listing = select(Case).filter_by(study_id=self.study.id).order_by(Case.id)
        return {case.id: case for case in self.clinic.all(listing)}

    def add(self, label, seed, study=None):
        """A case with no label."""
        self.clinic.files(study or self.study, {f"{label}-{seed}.jpg": tinted(label, seed)})
        return self.clinic.all(select(Case).order_by(Case.id))[-1]

    def read(self, reader, count, wrong=0):
        """Answer this many cases, the first few of them wrongly. Returns their assignments."""
        cases, done = self.cases, []
        while len(done) < count:
            for each in self.clinic.lease(reader, self.study).assignments[: count - len(done)]:
                right = truth(cases[each.case_id])
                self.clinic.answer(reader, each, other_than(right) if len(done) < wrong else right)
                done.append(each)
        return done

    def suggestion(self, reader, assignment):
        return self.clinic.do(showing.before_read, self.home, reader, assignment.ticket)

    def recap(self, reader, asked=True):
        return self.clinic.do(showing.recap, self.home, reader, self.study, asked=asked)

    def exposed(self, user):
        return set(self.clinic.all(select(Exposure.case_id).filter_by(user_id=user.id)))
