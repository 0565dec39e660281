"""A study whose readers have answered as a test says, and short ways to review it."""

from polypdesk.core.review import evidence, queue, verdicts
from polypdesk.db.terms import Level, Role


class Panel:
    """Two experts, a novice and a reviewer who does not read."""

    def __init__(self, clinic, **terms):
        self.clinic, self.study = clinic, clinic.study(**terms)
        self.experts = [clinic.user(name, self.study) for name in ("ann", "ben")]
        self.novice = clinic.user("nia", self.study, Level.NOVICE)
        self.reviewer = clinic.user("rae", role=Role.REVIEWER)
        self.turns = {}

    def case(self, *answers, histology=None, **last):
        """A new case, answered by the experts and then the novice. `last` goes with the last."""
        [case] = self.clinic.cases(self.study, 1)
        for place, reader in enumerate([*self.experts, self.novice][: len(answers)]):
            more = last if place == len(answers) - 1 else {}
            self.answer(reader, case, answers[place], **more)
        if histology:
            self.clinic.histology(case, histology)
        return case

    def answer(self, reader, case, answer, **more):
        if (reader.id, case.id) not in self.turns:
            hand = self.clinic.lease(reader, self.study).assignments
            self.turns |= {(reader.id, each.case_id): each for each in hand}
        self.clinic.answer(reader, self.turns[reader.id, case.id], answer, **more)

    def queue(self, reviewer=None):
        """The ids of the whole queue, in order."""
        found = []
        while more := self.clinic.do(
            queue.upcoming, reviewer or self.reviewer, self.study, passed=[c.code for c in found]
        ):
            found += more
        return [case.id for case in found]


def judge(clinic, reviewer, case, **terms):
    """On the case as it stands now, unless a stamp is given."""
    usual = {"reason": "a made-up reason", "stamp": clinic.do(evidence.stamp_of, case)}
    clinic.do(verdicts.judge, reviewer, case, verdicts.Judgement(**usual | terms))
