import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation.doubts import Doubt
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.reading.protocol import protocol_of
from polypdesk.core.review import evidence, queue
from polypdesk.core.review.verdicts import Overtaken
from polypdesk.db.tables import Decision
from polypdesk.db.terms import Answer, CaseStatus, Level, Role, Source
from tests.review.panel import Panel, judge

NORMAL, HYPERPLASTIC, SERRATED, ADENOMA, CANCER, OTHER, CANNOT_ASSESS = Answer


def label(clinic, case):
    return clinic.now(case).label, clinic.now(case).source


def test_a_decision_labels_the_case_until_it_is_opened_again(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    judge(clinic, panel.reviewer, case, answer=SERRATED, reason="cloudy")
    assert (label(clinic, case), panel.queue()) == ((SERRATED, Source.DECISION), [])
    assert clinic.do(queue.settled, panel.reviewer, panel.study) == [
        queue.Settled(case.code, case.name, SERRATED)
    ]
    judge(clinic, panel.reviewer, case, action="reopen", reason="a slip")
    assert (label(clinic, case), panel.queue()) == ((None, Source.NONE), [case.id])
    assert clinic.all(select(Decision.reason).order_by(Decision.id)) == ["cloudy", "a slip"]


def test_an_opinion_overrules_pathology_only_by_setting_that_record_aside(clinic, panel):
    case = panel.case(NORMAL, NORMAL, histology="TA")
    assert label(clinic, case) == (None, Source.CONFLICT)
    judge(clinic, panel.reviewer, case, answer=NORMAL)
    assert label(clinic, case) == (ADENOMA, Source.HISTOLOGY)
    judge(clinic, panel.reviewer, case, histology_aside=True)
    assert (label(clinic, case), panel.queue()) == ((NORMAL, Source.CONSENSUS), [])
    clinic.histology(case, "SSL")
    assert (label(clinic, case), panel.queue()) == ((None, Source.CONFLICT), [case.id])


def test_a_split_stays_in_the_queue_when_its_histology_is_set_aside(clinic, panel):
    case = panel.case(ADENOMA, SERRATED, histology="HP")
    judge(clinic, panel.reviewer, case, histology_aside=True)
    assert (label(clinic, case), panel.queue()) == ((None, Source.NONE), [case.id])


def test_another_read_goes_next_to_one_blind_expert_and_comes_back(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    clinic.do(studies.enrol, OPERATOR, panel.study, panel.reviewer, Level.EXPERT)
    clinic.do(evidence.show, panel.reviewer, case)
    with pytest.raises(Refused, match="No expert is left"):
        judge(clinic, panel.reviewer, case, action="reread")
    third, fourth = clinic.user("third", panel.study), clinic.user("fourth", panel.study)
    judge(clinic, panel.reviewer, case, action="reread")
    assert panel.queue() == []
    assert clinic.do(queue.tally, panel.reviewer, panel.study).awaiting_a_read == 1
    assert clinic.lease(panel.reviewer, panel.study).assignments == []
    clinic.cases(panel.study, 12)
    turn = clinic.lease(third, panel.study).assignments[0]
    assert turn.case_id == case.id
    assert case.id not in [each.case_id for each in clinic.lease(fourth, panel.study).assignments]
    clinic.answer(third, turn, SERRATED)
    assert (label(clinic, case), panel.queue()) == ((SERRATED, Source.CONSENSUS), [case.id])
    assert Doubt.RETURNED & clinic.now(case).doubt


def test_asking_for_a_read_settles_no_conflict_and_a_decision_takes_it_back(clinic, panel):
    case, third = panel.case(NORMAL, NORMAL, histology="TA"), clinic.user("third", panel.study)
    judge(clinic, panel.reviewer, case, action="reread")
    assert label(clinic, case) == (None, Source.CONFLICT)
    judge(clinic, panel.reviewer, case, answer=ADENOMA)
    assert clinic.lease(third, panel.study).assignments == []


def test_an_excluded_case_leaves_the_queue_and_can_come_back(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    judge(clinic, panel.reviewer, case, action="exclude")
    assert panel.queue() == []
    assert clinic.do(queue.settled, panel.reviewer, panel.study)[0].outcome is CaseStatus.EXCLUDED
    with pytest.raises(Refused, match="Open it again first"):
        judge(clinic, panel.reviewer, case, answer=ADENOMA)
    judge(clinic, panel.reviewer, case, action="reopen")
    assert panel.queue() == [case.id]


def test_decisions_by_one_of_the_readers_are_marked_and_counted(clinic, panel):
    reader = panel.experts[1] = clinic.user("both", panel.study, role=Role.REVIEWER)
    own, other, undone = (panel.case(ADENOMA, SERRATED) for _ in range(3))
    for reviewer, case in ((reader, own), (panel.reviewer, other), (reader, undone)):
        judge(clinic, reviewer, case, answer=ADENOMA)
    judge(clinic, panel.reviewer, undone, action="reopen")
    assert clinic.do(queue.tally, reader, panel.study) == queue.Tally(1, 0, 2, 1)


def test_a_bad_verdict_is_refused_and_changes_nothing(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    for terms, cause in [
        ({"answer": ADENOMA, "reason": " \0"}, "Give a reason"),
        ({"action": "exclude", "reason": ""}, "Give a reason"),
        ({}, "Choose an answer"),
        ({"histology_aside": True}, "no histology"),
        ({"action": "reopen", "answer": ADENOMA}, "Only a decision"),
    ]:
        with pytest.raises(Refused, match=cause):
            judge(clinic, panel.reviewer, case, **terms)
    with pytest.raises(Forbidden):
        judge(clinic, panel.experts[0], case, answer=ADENOMA)
    assert (clinic.all(select(Decision)), panel.queue()) == ([], [case.id])


def test_a_verdict_on_a_case_that_has_moved_on_is_refused(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    for news, cause in [
        (lambda: panel.answer(panel.novice, case, CANCER), "A read has come in"),
        (lambda: clinic.histology(case, "SSL"), "histology has changed"),
        (lambda: judge(clinic, panel.reviewer, case, answer=SERRATED), "reviewer has judged"),
        (lambda: judge(clinic, panel.reviewer, case, action="exclude"), "was changed"),
    ]:
        seen = clinic.do(evidence.show, panel.reviewer, case).stamp
        news()
        with pytest.raises(Overtaken, match=cause):
            judge(clinic, panel.reviewer, case, answer=ADENOMA, stamp=seen)


def test_of_reviewers_who_race_one_wins_and_the_rest_are_told(clinic, panel):
    case, answers = panel.case(ADENOMA, SERRATED), list(Answer)[:4]
    reviewers = [clinic.user(f"racer {n}", role=Role.REVIEWER) for n in range(len(answers))]
    start = threading.Barrier(len(answers))

    def race(reviewer, answer):
        seen = clinic.do(evidence.show, reviewer, case).stamp
        start.wait()
        try:
            judge(clinic, reviewer, case, answer=answer, stamp=seen)
        except Overtaken:
            return None
        return answer

    with ThreadPoolExecutor(len(answers)) as pool:
        [winner] = filter(None, pool.map(race, reviewers, answers))
    assert clinic.all(select(Decision.answer)) == [winner] == [clinic.now(case).label]


def test_another_read_skips_the_reviewer_who_once_held_the_case(clinic, panel):
    [case] = clinic.cases(panel.study, 1)
    clinic.do(studies.enrol, OPERATOR, panel.study, panel.reviewer, Level.EXPERT)
    clinic.lease(panel.reviewer, panel.study, minutes=-1)
    for expert, answer in zip(panel.experts, (ADENOMA, SERRATED), strict=True):
        panel.answer(expert, case, answer)
    third = clinic.user("third", panel.study)
    clinic.do(evidence.show, panel.reviewer, case)
    judge(clinic, panel.reviewer, case, action="reread")
    hand = clinic.lease(panel.reviewer, panel.study)
    assert (hand.assignments, hand.outlook) == ([], "finished")
    assert len(clinic.read(third, panel.study)) == 1


@pytest.mark.sqlite_only
@pytest.mark.parametrize(("before", "after"), [(2, 1), (2, 3), (None, 2)])
def test_one_more_read_comes_though_the_seats_change_meanwhile(clinic, before, after):
    panel = Panel(clinic, experts=before, quorum=1)
    case = panel.case(ADENOMA, SERRATED)
    others = [clinic.user(name, panel.study) for name in ("third", "fourth")]
    judge(clinic, panel.reviewer, case, action="reread")
    changed = clinic.do(protocol_of, panel.study).model_copy(update={"experts": after})
    clinic.do(studies.change_protocol, OPERATOR, panel.study, changed)
    assert [len(clinic.read(expert, panel.study)) for expert in others] == [1, 0]
    assert panel.queue() == [case.id]
