"""The curated label, against the rule written out again as plainly as it can be."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as some

from polypdesk.core import studies
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import labels
from polypdesk.core.curation.doubts import Doubt
from polypdesk.core.curation.labels import Ruling, curate, doubt
from polypdesk.core.reading import blinding
from polypdesk.core.reading.protocol import Preset
from polypdesk.db.terms import Answer, Level, Role, Source, Verdict
from tests.review.panel import judge

NORMAL, HYPERPLASTIC, SERRATED, ADENOMA, CANCER, OTHER, CANNOT_ASSESS = Answer
LESIONS = [HYPERPLASTIC, SERRATED, ADENOMA, CANCER, OTHER]


def plainly(votes, quorum, histology, decision, *, aside=False, looked=False):
    majority = None
    for answer in Answer:
        if votes.count(answer) > len(votes) / 2 and votes.count(answer) >= quorum:
            majority = answer
    if histology is not None and not aside:
        missed = histology == NORMAL and majority in LESIONS
        unseen = histology in LESIONS and majority == NORMAL
        if (missed or unseen) and not looked and decision != histology:
            return None, Source.CONFLICT
        return histology, Source.HISTOLOGY
    if decision is not None:
        return decision, Source.DECISION
    if majority is not None:
        return majority, Source.CONSENSUS
    return None, Source.NONE


answers = some.sampled_from([NORMAL, NORMAL, ADENOMA, ADENOMA, *Answer])
panels = some.lists(answers, max_size=6)
quorums = some.integers(1, 4)
reports = some.none() | some.sampled_from([NORMAL, *LESIONS])
rulings = some.none() | some.one_of(
    some.builds(Ruling, answers, some.booleans()),
    some.builds(Ruling, some.none() | answers, some.just(True), some.just(True)),
)


@given(panels, quorums, reports, rulings)
def test_the_label_follows_the_rule(votes, quorum, histology, ruling):
    decision, looked, aside, *_ = ruling or Ruling(None)
    expected = plainly(votes, quorum, histology, decision, aside=aside, looked=looked)
    assert curate(votes=votes, quorum=quorum, histology=histology, ruling=ruling) == expected


@given(panels, quorums, reports)
def test_a_case_that_disagreement_leaves_unlabelled_heads_the_queue(votes, quorum, histology):
    facts = {"votes": votes, "quorum": quorum, "histology": histology, "ruling": None}
    label, source = curate(**facts)
    stuck = source is Source.CONFLICT or (label is None and len(set(votes)) > 1)
    assert (Doubt.UNLABELLED in doubt(**facts)) == stuck
    if len({*votes, histology} - {None}) < 2:
        assert not doubt(**facts)


@given(panels, quorums, reports, answers, some.sampled_from([Doubt.FLAGGED, Doubt.CHANGED]))
def test_a_decision_settles_all_that_it_saw_and_nothing_later(
    votes, quorum, histology, answer, mark
):
    ruling = Ruling(answer, True, False, Verdict.DECIDED, last_read_id=5)
    facts = {"votes": votes, "quorum": quorum, "histology": histology, "ruling": ruling}
    assert not doubt(**facts, marks=[(5, mark)])
    assert doubt(**facts, marks=[(5, mark), (6, mark)]) == mark


@pytest.mark.parametrize("seed", [1, 2])
def test_the_stored_label_follows_the_rule_through_any_history(clinic, seed):
    chance, study = random.Random(seed), clinic.study(preset=Preset.READER_STUDY, repeat_share=0)
    cases = clinic.cases(study, 2)
    reviewer = clinic.user("reviewer", role=Role.REVIEWER)
    experts = [clinic.user(f"expert {n}", study) for n in range(3)]
    readers = [*experts, clinic.user("novice", study, Level.NOVICE)]
    turns = {(r, a.case_id): a for r in readers for a in clinic.lease(r, study).assignments}
    known = {case.id: {"histology": None, "decision": None} for case in cases}
    unaided, latest, exposed, sources = {}, {}, set(), set()
    for _ in range(70):
        case, reader = chance.choice(cases), chance.choice(readers)
        answer, facts, seat = chance.choice([NORMAL, ADENOMA]), known[case.id], (reader, case.id)
        event = chance.choices(
            ["read", "undo", "show", "report", "decide", "reopen"], [9, 1, 1, 3, 2, 3]
        )[0]
        if event in ("read", "undo"):
            latest[seat] = answer if event == "read" else None
            clinic.answer(
                reader, turns[seat], latest[seat], kind="answer" if latest[seat] else "undo"
            )
            if seat not in exposed:
                unaided[seat] = latest[seat]
        elif event == "show":
            clinic.do(blinding.expose, reader, [case.id], where="a test")
            exposed.add(seat)
        elif event == "report":
            text, meaning = chance.choice([("-", None), ("normal mucosa", NORMAL), ("TA", ADENOMA)])
            if clinic.histology(case, text).added:
                facts |= {"histology": meaning, "aside": False, "looked": False}
        elif event == "decide":
            aside = bool(facts["histology"]) and chance.random() < 0.4
            judge(clinic, reviewer, case, answer=answer, histology_aside=aside)
            facts |= {"decision": answer, "aside": aside, "looked": True}
        else:
            judge(clinic, reviewer, case, action="reopen")
            facts |= {"decision": None, "aside": False, "looked": False}
        votes = [unaided.get((e, case.id)) or latest.get((e, case.id)) for e in experts]
        stored = clinic.now(case)
        assert (stored.label, stored.source) == plainly([v for v in votes if v], 2, **facts)
        sources.add(stored.source)
    assert len(sources) >= 4


def test_enrolling_or_promoting_a_reader_changes_no_label(clinic):
    study = clinic.study(preset=Preset.JUST_ME, novices=2)
    [case] = clinic.cases(study, 1)
    clinic.read(clinic.user("expert", study), study, SERRATED)
    for name in ("one", "two"):
        novice = clinic.user(name, study, Level.NOVICE)
        clinic.read(novice, study, ADENOMA)
        clinic.do(studies.enrol, OPERATOR, study, novice, Level.EXPERT)
    clinic.do(labels.refresh, study)
    assert (clinic.now(case).label, clinic.now(case).source) == (SERRATED, Source.CONSENSUS)
