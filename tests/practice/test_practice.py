import math

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden, NotFound, Refused
from polypdesk.core.next_steps import next_steps
from polypdesk.core.practice import attempts, curves, teaching
from polypdesk.core.progress import study_progress
from polypdesk.db.tables import Assignment, Attempt, Exposure, Read
from polypdesk.db.terms import Answer, Level, Role
from tests.review.panel import Panel

NORMAL, HYPERPLASTIC, SERRATED, ADENOMA, CANCER, OTHER, CANNOT_ASSESS = Answer


@pytest.fixture
def panel(clinic):
    return Panel(clinic, novices=1)


def teach(panel, *cases):
    ids = [case.id for case in cases]
    panel.clinic.do(teaching.set_aside, OPERATOR, panel.study, ids, giving_up=len(ids))


def attempt(panel, reader, answer):
    ticket = panel.clinic.do(attempts.deal, reader, panel.study).ticket
    response = attempts.Response(answer=answer)
    return panel.clinic.do(attempts.answer, reader, panel.study, ticket, response)


def test_a_bulk_pick_tops_up_each_class_from_cases_that_cost_no_reads(clinic, panel):
    read = panel.case(ADENOMA, ADENOMA, ADENOMA, histology="TA")
    unread = [panel.case(histology=text) for text in ("TA", "TA", "SSL")]
    panel.case(NORMAL, NORMAL)
    chosen = clinic.do(teaching.pick, OPERATOR, panel.study, 1)
    assert sorted(chosen) == [read.id, unread[2].id]
    assert clinic.do(teaching.reads_given_up, OPERATOR, panel.study, chosen) == 1
    with pytest.raises(Refused, match="would cost the study 1 read"):
        clinic.do(teaching.set_aside, OPERATOR, panel.study, chosen)
    clinic.do(teaching.set_aside, OPERATOR, panel.study, chosen, giving_up=1)
    stock = clinic.do(teaching.stock, OPERATOR, panel.study)
    assert stock == ([(SERRATED, 1, 0), (ADENOMA, 1, 2)], 0)
    [more] = clinic.do(teaching.pick, OPERATOR, panel.study, 2)
    assert more in (unread[0].id, unread[1].id)
    assert clinic.all(select(Exposure)) == []


def test_no_count_by_class_tells_an_admin_of_a_case_that_they_have_yet_to_read(clinic, panel):
    ada = clinic.user("ada", panel.study, role=Role.ADMIN)
    read, taught, ahead = (panel.case(histology="TA") for _ in range(3))
    panel.answer(ada, read, ADENOMA)
    teach(panel, taught)
    attempt(panel, panel.novice, NORMAL)

    def shown():
        picks = [clinic.do(teaching.pick, ada, panel.study, most) for most in (1, 2, 3)]
        [nia] = clinic.do(curves.learners, ada, panel.study)
        return clinic.do(teaching.stock, ada, panel.study), picks, nia.classes, nia.right

    before = shown()
    assert before == (([(ADENOMA, 0, 1)], 2), [[read.id]] * 3, [], [False])
    clinic.histology(ahead, "SSL")
    clinic.histology(taught, "HP")
    assert shown() == before


@pytest.mark.sqlite_only
def test_an_admin_who_has_read_nothing_can_draw_among_many_cases(clinic, panel, monkeypatch):
    monkeypatch.setattr(teaching, "CROWD", 3)
    ada = clinic.user("ada", panel.study, role=Role.ADMIN)
    cases = [panel.case(histology=text) for text in ("TA", "HP", "SSL")]
    assert clinic.do(teaching.stock, ada, panel.study) == ([], 3)
    assert sorted(clinic.do(teaching.pick, ada, panel.study, 1)) == [case.id for case in cases]


def test_only_an_admin_sets_aside_and_only_labelled_cases(clinic, panel):
    case = panel.case(ADENOMA, SERRATED)
    with pytest.raises(Refused, match="needs frames and a label"):
        teach(panel, case)
    for rule in (teaching.set_aside, teaching.put_back, teaching.reads_given_up):
        with pytest.raises(Forbidden):
            clinic.do(rule, panel.reviewer, panel.study, [case.id])
    with pytest.raises(NotFound):
        clinic.do(attempts.deal, clinic.user("outsider"), panel.study)


def test_novices_practise_in_place_of_reading_and_experts_read_first(clinic, panel):
    case, expert = panel.case(histology="TA"), panel.experts[0]
    assert clinic.lease(panel.novice, panel.study).assignments
    teach(panel, case)
    assert clinic.lease(panel.novice, panel.study).assignments == []
    assert clinic.do(attempts.deal, panel.novice, panel.study)
    assert clinic.do(attempts.deal, expert, panel.study) is None
    assert clinic.do(attempts.offer, expert, panel.study) == attempts.Offer(0, 0, held_back=1)
    panel.answer(expert, case, ADENOMA)
    assert attempt(panel, expert, ADENOMA).label is ADENOMA


def test_a_hidden_repeat_keeps_a_case_out_of_practice(clinic, monkeypatch):
    monkeypatch.setattr("polypdesk.core.reading.reads._chance.random", lambda: 0.1)
    panel = Panel(clinic, repeat_share=0.5)
    teach(panel, panel.case(ADENOMA, ADENOMA, ADENOMA, histology="TA"))
    assert clinic.do(attempts.deal, panel.novice, panel.study) is None


def test_an_answer_is_an_exposure_and_never_a_read(clinic, panel):
    case = panel.case(ADENOMA, SERRATED, histology="tubular adenoma, high-grade dysplasia")
    teach(panel, case)
    ticket = clinic.do(attempts.deal, panel.novice, panel.study).ticket
    assert clinic.do(attempts.deal, panel.novice, panel.study).ticket == ticket
    assert clinic.all(select(Exposure)) == []
    for answer in (NORMAL, ADENOMA):
        response = attempts.Response(answer=answer)
        lesson = clinic.do(attempts.answer, panel.novice, panel.study, ticket, response)
    assert (lesson.attempt.answer, lesson.label, len(lesson.pathology)) == (NORMAL, ADENOMA, 2)
    assert [read.answer for read in lesson.experts] == [ADENOMA, SERRATED]
    assert clinic.all(select(Exposure.user_id)) == [panel.novice.id]
    assert clinic.all(select(Read).filter_by(reader_id=panel.novice.id)) == []
    assert clinic.all(select(Assignment).filter_by(reader_id=panel.novice.id)) == []
    clinic.do(teaching.put_back, OPERATOR, panel.study, [case.id])
    panel.answer(panel.novice, case, ADENOMA)
    assert clinic.all(select(Read.aided).filter_by(reader_id=panel.novice.id)) == [True]


def test_a_ticket_works_for_its_reader_and_while_the_case_is_set_aside(clinic, panel):
    case = panel.case(ADENOMA, ADENOMA, histology="TA")
    teach(panel, case)
    ticket = clinic.do(attempts.deal, panel.novice, panel.study).ticket
    response = attempts.Response(answer=NORMAL, findings={"sano": "IX"})
    with pytest.raises(Refused, match="no such finding"):
        clinic.do(attempts.answer, panel.novice, panel.study, ticket, response)
    with pytest.raises(NotFound):
        clinic.do(attempts.dealt, panel.experts[0], panel.study, ticket)
    clinic.do(teaching.put_back, OPERATOR, panel.study, [case.id])
    with pytest.raises(NotFound):
        clinic.do(attempts.dealt, panel.novice, panel.study, ticket)
    assert clinic.do(attempts.deal, panel.novice, panel.study) is None
    assert clinic.all(select(Attempt)) == clinic.all(select(Exposure)) == []


def test_curves_are_private_and_lc_cusum_counts_first_sights_only(clinic, panel):
    teach(panel, *(panel.case(histology="TA") for _ in range(3)))
    other = clinic.user("other", panel.study, Level.NOVICE)
    for answer in (CANNOT_ASSESS, SERRATED, ADENOMA, ADENOMA):
        attempt(panel, panel.novice, answer)
    attempt(panel, other, NORMAL)
    [mine] = clinic.do(curves.learners, panel.novice, panel.study)
    assert (mine.name, mine.aided) == ("nia", [False, False, False, True])
    assert list(mine.curve) == pytest.approx([0, 0, 1 / 3, 1 / 2])
    gain = math.log(0.9 / 0.8)
    assert list(mine.cusum.scores) == pytest.approx([0, gain, 2 * gain])
    assert (mine.classes[0].right, mine.classes[0].answered) == (2, 4)
    assert clinic.do(curves.learners, panel.experts[0], panel.study) == []
    everyone = clinic.do(curves.learners, panel.reviewer, panel.study)
    assert [each.name for each in everyone] == ["nia", "other"]


def test_home_points_a_novice_to_practice_once_there_is_some(clinic, panel):
    def pages():
        progress = clinic.do(study_progress, panel.novice, panel.study)
        return [step.page for step in clinic.do(next_steps, panel.novice, panel.study, progress)]

    case = panel.case(histology="TA")
    assert pages() == ["guide", "label"]
    teach(panel, case)
    assert pages() == ["guide", "practice"]
