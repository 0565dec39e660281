import pytest
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import snapshots
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.library import editing
from polypdesk.core.next_steps import next_steps
from polypdesk.core.progress import study_progress
from polypdesk.core.review import evidence, verdicts
from polypdesk.core.suggestions import inquiries, similar
from polypdesk.db.tables import Inquiry, Suggestion
from polypdesk.db.terms import Answer, Role, Source
from tests.review.panel import judge
from tests.suggestions.unit import Unit, truth


class Audit(Unit):
    def __init__(self, clinic, tiny_model, **terms):
        super().__init__(clinic, tiny_model, **terms)
        self.rae = clinic.user("rae", role=Role.REVIEWER)

    def mislabelled(self, seed, *, histology=False):
        """A case that looks like an adenoma and is labelled serrated."""
        case = self.add("adenoma", seed)
        if histology:
            self.clinic.histology(case, "sessile serrated lesion")
        else:
            judge(self.clinic, self.rae, case, answer=Answer.SERRATED)
        self.predict()
        return self.clinic.now(case)

    def queue(self, user=None):
        """The codes of the whole queue, in order."""
        codes, asking = [], (inquiries.upcoming, self.home, user or self.rae, self.study)
        while (found := self.clinic.do(*asking, passed=codes)).cases:
            codes += [case.code for case in found.cases]
        assert found.waiting == len(codes)
        return codes

    def offered(self):
        """Whether Home sends the reviewer here."""
        progress = self.clinic.do(study_progress, self.rae, self.study)
        steps = self.clinic.do(next_steps, self.rae, self.study, progress)
        return "Audit the model" in [step.action for step in steps]

    def answer(self, case, given=Answer.ADENOMA, user=None):
        return self.clinic.do(inquiries.answer, self.home, user or self.rae, case, given)

    def conclude(self, case, finding, **more):
        terms = {"stamp": self.clinic.do(evidence.stamp_of, case), "finding": finding} | more
        self.clinic.do(inquiries.conclude, self.rae, case, inquiries.Conclusion(**terms))
        return self.clinic.now(case)


@pytest.fixture
def audit(clinic, tiny_model):
    return Audit(clinic, tiny_model)


def test_contradictions_are_ranked_and_a_correction_reaches_the_next_snapshot(clinic, audit):
    assert (audit.queue(), audit.offered()) == ([], False)
    cases = {case.id: case for case in map(audit.mislabelled, range(1000, 1003))}
    assert audit.offered()
    made = clinic.all(select(Suggestion).where(Suggestion.case_id.in_(cases)))
    made = sorted(made, key=lambda s: s.probabilities["serrated"] - s.probabilities["adenoma"])
    first, second, third = (cases[each.case_id] for each in made)
    assert audit.queue() == [first.code, second.code, third.code]

    with pytest.raises(Refused, match="your own answer"):
        audit.conclude(first, "model wrong")
    assert audit.answer(first, Answer.HYPERPLASTIC)[1].label == Answer.ADENOMA
    assert audit.answer(first, Answer.ADENOMA)[0].answer == Answer.HYPERPLASTIC
    with pytest.raises(Refused, match="label already"):
        audit.conclude(first, "label wrong", answer="serrated")
    audit.conclude(first, "label wrong", answer="adenoma")
    for case, finding in (second, "model wrong"), (third, "ambiguous"):
        audit.answer(case)
        audit.conclude(case, finding)
    assert audit.queue() == []
    findings = clinic.all(select(Inquiry.finding).order_by(Inquiry.id))
    assert findings == ["label wrong", "model wrong", "ambiguous"]
    snapshot = clinic.do(snapshots.freeze, OPERATOR, audit.study)
    frozen = clinic.do(lambda s: {c.case_id: c.label for c in snapshots.cases_of(s, snapshot)})
    assert [frozen[c.id] for c in (first, second, third)] == ["adenoma", "serrated", "serrated"]

    judge(clinic, audit.rae, third, answer=Answer.HYPERPLASTIC)
    assert audit.queue() == [third.code]
    # Its group was trained on after all, so its suggestion is no longer out-of-fold.
    for case in third, next(iter(audit.cases.values())):
        clinic.do(editing.edit, OPERATOR, case, case.name, editing.Details(patient="p"))
    assert audit.queue() == []


@pytest.mark.sqlite_only
def test_an_opinion_never_overrules_histology(clinic, audit):
    stands, aside = (audit.mislabelled(seed, histology=True) for seed in (1000, 1001))
    audit.answer(stands)
    old = clinic.do(evidence.stamp_of, stands)
    clinic.histology(stands, "SSL")
    with pytest.raises(verdicts.Overtaken):
        audit.conclude(stands, "model wrong", stamp=old)
    stands = audit.conclude(stands, "label wrong", answer="adenoma")
    assert (stands.label, stands.source) == (Answer.SERRATED, Source.HISTOLOGY)
    audit.answer(aside)
    aside = audit.conclude(aside, "label wrong", answer="adenoma", histology_aside=True)
    assert (aside.label, aside.source) == (Answer.ADENOMA, Source.DECISION)
    assert audit.queue() == []


def test_a_reviewer_who_reads_meets_no_case_that_is_ahead_of_them(clinic, audit):
    ann = clinic.user("ann", audit.study, role=Role.REVIEWER)
    read = {turn.case_id for turn in audit.read(ann, 24)}
    case = audit.mislabelled(1000)
    assert audit.queue(ann) == []
    with pytest.raises(NotFound):
        audit.answer(case, user=ann)
    with pytest.raises(Forbidden):
        clinic.do(inquiries.pose, ann, case)

    alike = clinic.do(similar.nearest, ann, audit.model.id, case)
    assert len(alike) == similar.SHOWN
    assert set(alike) <= read
    assert {truth(audit.cases[case_id]) for case_id in alike} == {Answer.ADENOMA}
    shown = clinic.do(similar.show, ann, [*alike, case.id])
    assert [each.label for each in shown] == [Answer.ADENOMA] * similar.SHOWN
    assert audit.exposed(ann) == set(alike)
    with pytest.raises(Forbidden):
        audit.queue(clinic.user("ben", audit.study))


@pytest.mark.sqlite_only
def test_a_reader_study_shows_its_readers_no_audit_until_it_closes(clinic, tiny_model):
    audit = Audit(clinic, tiny_model, suggestion="after closing")
    case, ann = audit.mislabelled(1000), clinic.user("ann", audit.study, role=Role.ADMIN)
    clinic.read(ann, audit.study)
    assert audit.queue() == [case.code]
    for ask in (lambda: audit.queue(ann), lambda: audit.answer(case, user=ann)):
        with pytest.raises(Forbidden, match="until reading closes"):
            ask()
    clinic.do(studies.set_closed, OPERATOR, audit.study, closed=True)
    assert audit.queue(ann) == [case.code]
