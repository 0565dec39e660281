import pytest
from sqlalchemy import select, update

from polypdesk.core.curation.doubts import Doubt
from polypdesk.core.next_steps import next_steps
from polypdesk.core.progress import study_progress
from polypdesk.core.reading import blinding
from polypdesk.core.review import evidence, queue
from polypdesk.db.tables import Assignment, AuditEvent, Exposure
from polypdesk.db.terms import Answer, Level, Role, Turn
from tests.review.panel import Panel, judge

NORMAL, HYPERPLASTIC, SERRATED, ADENOMA, CANCER, OTHER, CANNOT_ASSESS = Answer


def test_the_most_doubtful_come_first_and_clear_cases_never(clinic, panel):
    panel.case(ADENOMA, ADENOMA, NORMAL, histology="TA")
    panel.case(CANCER, CANCER, histology="adenocarcinoma")
    changed = panel.case(ADENOMA, ADENOMA)
    clinic.do(blinding.expose, panel.experts[0], [changed.id], where="suggestion")
    panel.answer(panel.experts[0], changed, SERRATED)
    rising = [
        changed,
        panel.case(ADENOMA, ADENOMA, None, kind="skip", flagged=True),
        panel.case(ADENOMA, ADENOMA, CANCER),
        panel.case(ADENOMA, ADENOMA, histology="SSL"),
        panel.case(ADENOMA, SERRATED, histology="SSL"),
        panel.case(NORMAL, NORMAL, histology="TA"),
        panel.case(ADENOMA, SERRATED),
    ]
    assert panel.queue() == [case.id for case in reversed(rising)]
    assert (clinic.now(changed).label, clinic.now(changed).doubt) == (ADENOMA, Doubt.CHANGED)


def test_an_unaided_change_or_a_withdrawn_flag_leaves_no_doubt(panel):
    case = panel.case(CANCER, ADENOMA, ADENOMA, flagged=True)
    panel.answer(panel.experts[0], case, ADENOMA)
    assert panel.queue() == [case.id]
    panel.answer(panel.novice, case, ADENOMA)
    assert panel.queue() == []


def test_news_brings_a_decided_case_back(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    judge(clinic, panel.reviewer, case, answer=ADENOMA)
    panel.answer(panel.novice, case, NORMAL)
    clinic.histology(case, "TA")
    assert panel.queue() == []
    clinic.histology(case, "HP")
    assert clinic.now(case).doubt == Doubt.HISTOLOGY
    judge(clinic, panel.reviewer, case, answer=HYPERPLASTIC)
    panel.answer(panel.novice, case, NORMAL, flagged=True)
    assert clinic.now(case).doubt == Doubt.FLAGGED


def test_a_reviewer_meets_no_case_before_reading_it_and_its_repeat(clinic, monkeypatch):
    panel = Panel(clinic, experts=3, repeat_share=0.5)
    reader = clinic.user("both", panel.study, role=Role.REVIEWER)
    monkeypatch.setattr("polypdesk.core.reading.reads._chance.random", lambda: 0.9)
    once, twice = panel.case(ADENOMA, SERRATED), panel.case(ADENOMA, SERRATED)
    judge(clinic, panel.reviewer, twice, answer=ADENOMA)
    assert panel.queue(reader) == clinic.do(queue.settled, reader, panel.study) == []
    assert clinic.do(queue.tally, reader, panel.study).waiting == 0
    judge(clinic, panel.reviewer, twice, action="reopen")
    panel.answer(reader, once, NORMAL)
    monkeypatch.setattr("polypdesk.core.reading.reads._chance.random", lambda: 0.1)
    panel.answer(reader, twice, NORMAL)
    assert panel.queue(reader) == [once.id]
    clinic.do(lambda session: session.execute(update(Assignment).values(due_count=0)))
    [repeat] = clinic.lease(reader, panel.study).assignments
    assert (repeat.turn, panel.queue(reader)) == (Turn.LEASED, [once.id])
    clinic.answer(reader, repeat)
    assert panel.queue(reader) == [twice.id, once.id]


@pytest.mark.sqlite_only
def test_a_case_is_found_behind_many_masked_ones(clinic):
    panel = Panel(clinic, experts=3)
    reader = clinic.user("both", panel.study, role=Role.REVIEWER)
    last = panel.case(ADENOMA, ADENOMA, flagged=True)
    panel.answer(reader, last, ADENOMA)
    for _ in range(2 * queue.AHEAD + 1):
        panel.case(ADENOMA, SERRATED)
    assert panel.queue(reader) == [last.id]


def test_only_the_case_on_screen_is_an_exposure_and_names_are_audited(clinic, panel):
    first, _ = panel.case(ADENOMA, SERRATED, NORMAL), panel.case(ADENOMA, ADENOMA, CANCER)
    assert len(panel.queue()) == 2
    assert clinic.all(select(Exposure)) == []
    readers = [*panel.experts, panel.novice]
    asked = select(AuditEvent.subjects).filter_by(action="review.names_shown")
    names = clinic.do(evidence.show, panel.reviewer, first).dossier.names
    assert sorted(names[each.id] for each in readers) == ["Expert 1", "Expert 2", "Novice 1"]
    assert (clinic.all(select(Exposure.case_id)), clinic.all(asked)) == ([first.id], [])
    names = clinic.do(evidence.show, panel.reviewer, first, names=True).dossier.names
    assert [names[each.id] for each in readers] == ["ann", "ben", "nia"]
    assert clinic.all(asked) == [{"case_id": first.id}]


def test_a_second_reviewer_is_given_another_case_first(clinic, panel):
    first, second = panel.case(ADENOMA, SERRATED), panel.case(ADENOMA, ADENOMA, CANCER)
    other = clinic.user("other", role=Role.REVIEWER)
    assert not clinic.do(evidence.show, panel.reviewer, first).open_elsewhere
    assert (panel.queue(), panel.queue(other)) == ([first.id, second.id], [second.id, first.id])
    assert clinic.do(evidence.show, other, first).open_elsewhere


def test_home_points_to_review_while_a_case_waits(clinic, panel):
    def pages(user):
        progress = clinic.do(study_progress, user, panel.study)
        return [step.page for step in clinic.do(next_steps, user, panel.study, progress)]

    case = panel.case(ADENOMA, SERRATED)
    assert "review" in pages(panel.reviewer)
    assert "review" not in pages(clinic.user("new", panel.study, Level.NOVICE))
    judge(clinic, panel.reviewer, case, answer=ADENOMA)
    assert "review" not in pages(panel.reviewer)
