"""What a reader is told of the model under each protocol, and what that makes of their reads."""

import pytest
from sqlalchemy import select, update

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement import report
from polypdesk.core.agreement.cache import analyse
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.errors import Forbidden, NotFound
from polypdesk.core.library import browsing, history
from polypdesk.core.reading import blinding
from polypdesk.core.suggestions import ordering, showing
from polypdesk.db.tables import Assignment, Read, Suggestion
from polypdesk.db.terms import ReadKind, Role
from tests.suggestions.unit import Unit, other_than, truth

FIRST = {"suggestion": "before the read"}


def aided(clinic, assignment):
    reads = select(Read.aided).filter_by(case_id=assignment.case_id).order_by(Read.id)
    return clinic.all(reads)


def copy_to_another_study(unit, reader, case, **terms):
    study = unit.clinic.study("Another", **terms)
    unit.clinic.do(studies.enrol, OPERATOR, study, reader, "expert")
    label, seed = case.name.split("-")
    unit.add(label, int(seed), study)
    return study


def test_before_the_read_only_a_suggestion_that_was_sent_makes_a_read_aided(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, **FIRST)
    ann = clinic.user("ann", unit.study, role=Role.ADMIN)
    shown, prefetched, offline, *_ = clinic.lease(ann, unit.study).assignments
    assert not unit.exposed(ann)

    advice = unit.suggestion(ann, shown)
    assert advice.label == truth(unit.cases[shown.case_id])
    assert [len(grid) for grid in advice.heat] == [9]
    with pytest.raises(browsing.Masked):
        clinic.do(browsing.get_case, ann, unit.cases[shown.case_id].code)
    unit.suggestion(ann, offline)
    clinic.answer(ann, shown)
    clinic.answer(ann, prefetched)
    clinic.answer(ann, offline, age=60)
    assert [aided(clinic, each) for each in (shown, prefetched, offline)] == [
        [True],
        [False],
        [False],
    ]

    with pytest.raises(NotFound, match="not in your queue"):
        unit.suggestion(clinic.user("ben", unit.study), shown)


@pytest.mark.sqlite_only
def test_the_mask_can_still_be_lifted_from_a_case_whose_suggestion_was_seen(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, **FIRST)
    ann = clinic.user("ann", unit.study, role=Role.ADMIN)
    unit.suggestion(ann, clinic.lease(ann, unit.study).assignments[0])
    assert clinic.do(blinding.count_masked, ann, unit.study) == 30
    clinic.do(blinding.lift_mask, ann, unit.study)
    assert clinic.do(blinding.count_masked, ann, unit.study) == 0


@pytest.mark.sqlite_only
def test_a_case_with_no_suggestion_yet_is_read_unaided(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, **FIRST)
    ann = clinic.user("ann", unit.study)
    unit.read(ann, 30)
    unit.add("adenoma", 1000)
    [turn] = clinic.lease(ann, unit.study).assignments
    assert unit.suggestion(ann, turn) is None
    clinic.answer(ann, turn)
    assert aided(clinic, turn) == [False]


@pytest.mark.sqlite_only
def test_a_stricter_study_that_shares_the_image_withholds_the_suggestion(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, **FIRST)
    ann = clinic.user("ann", unit.study)
    turn = clinic.lease(ann, unit.study).assignments[0]
    strict = copy_to_another_study(unit, ann, unit.cases[turn.case_id])
    assert unit.suggestion(ann, turn) is None
    assert not unit.exposed(ann)
    clinic.read(ann, strict)
    assert unit.suggestion(ann, turn)


def test_after_the_read_a_recap_lists_the_differences_and_a_change_is_aided(clinic, tiny_model):
    unit = Unit(clinic, tiny_model)
    ann = clinic.user("ann", unit.study)
    done = unit.read(ann, 24, wrong=7)
    for turn in done[0], clinic.lease(ann, unit.study).assignments[0]:
        with pytest.raises(Forbidden, match="no suggestion before the read"):
            unit.suggestion(ann, turn)

    by_itself = unit.recap(ann, asked=False)
    assert [each.card.ticket for each in by_itself.differences] == [t.ticket for t in done[6:1:-1]]
    assert unit.exposed(ann) == {turn.case_id for turn in done[2:22]}
    clinic.answer(ann, done[-1], None, kind=ReadKind.UNDO)
    clinic.answer(ann, done[-1])
    assert aided(clinic, done[-1]) == [False] * 3

    clinic.answer(ann, done[6], by_itself.differences[0].advice.label)
    assert aided(clinic, done[6]) == [False, True]
    asked = unit.recap(ann)
    assert asked.compared == 20
    assert done[6].ticket not in [each.card.ticket for each in asked.differences]
    with pytest.raises(Forbidden, match="not a reader"):
        unit.recap(clinic.user("rae", role=Role.REVIEWER))


def test_a_recap_leaves_out_repeats_to_come_and_images_still_ahead(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, repeat_share=0.3)
    ann = clinic.user("ann", unit.study)
    read = {turn.case_id for turn in unit.read(ann, 20, wrong=20)}
    repeated = set(clinic.all(select(Assignment.case_id).filter_by(round=2)))
    shared = min(read - repeated)
    copy_to_another_study(unit, ann, unit.cases[shared], **FIRST)
    assert unit.recap(ann).compared == len(read - repeated) - 1
    assert unit.exposed(ann) == read - repeated - {shared}


@pytest.mark.sqlite_only
def test_after_closing_nothing_is_sent_while_reading_is_open(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, suggestion="after closing")
    ann = clinic.user("ann", unit.study)
    done = unit.read(ann, 30, wrong=2)
    assert clinic.do(showing.timing, unit.study) is None
    for ask in (lambda: unit.recap(ann), lambda: unit.suggestion(ann, done[0])):
        with pytest.raises(Forbidden):
            ask()
    assert not unit.exposed(ann)
    clinic.do(studies.set_closed, OPERATOR, unit.study, closed=True)
    recap = unit.recap(ann)
    assert (recap.compared, len(recap.differences)) == (30, 2)


def test_agreement_credits_the_model_only_with_what_it_alone_changed(clinic, tiny_model):
    unit = Unit(clinic, tiny_model)
    ann, cases = clinic.user("ann", unit.study, role=Role.REVIEWER), unit.cases
    mended, peeked, stubborn, spoilt, *_ = unit.read(ann, 10, wrong=3)

    def tables():
        analysis = clinic.do(analyse, OPERATOR, unit.study, Selection.of({}))
        every = (each for name in report.SECTIONS for each in report.section(analysis, name))
        return {e.key: e.rows[0][1::2] for e in every if e.key.startswith("after-")}

    assert tables() == {}
    unit.recap(ann)
    assert tables() == {"after-model": ["0 of 3", "0 of 7"]}
    clinic.do(history.dossier, ann, cases[peeked.case_id].code)
    for turn in mended, peeked:
        clinic.answer(ann, turn, truth(cases[turn.case_id]))
    clinic.answer(ann, spoilt, other_than(truth(cases[spoilt.case_id])))
    for turn in mended, stubborn:
        clinic.do(history.dossier, ann, cases[turn.case_id].code)
    assert tables() == {"after-model": ["1 of 2", "1 of 7"], "after-help": ["1 of 1", "0 of 0"]}


def test_the_queue_can_deal_the_most_informative_cases_first(clinic, tiny_model):
    unit = Unit(clinic, tiny_model, informative_first=True)
    ann = clinic.user("ann", unit.study)
    unpredicted = unit.add("adenoma", 1000)
    with clinic.home.db.write() as session:  # the tiny model is certain of them all
        session.execute(update(Suggestion).values(informativeness=Suggestion.case_id * 7 % 31))
    ranked = clinic.all(select(Suggestion.case_id).order_by(Suggestion.informativeness.desc()))
    dealt = [turn.case_id for turn in clinic.read(ann, unit.study)]
    assert set(dealt[:8]) <= set(ranked[: ordering.POOL])
    assert set(dealt[:16]) <= set(ranked[: ordering.POOL + 8])
    assert sorted(dealt) == sorted([*ranked, unpredicted.id])
