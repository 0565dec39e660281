import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from sqlalchemy import select, update

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Forbidden
from polypdesk.core.library import editing
from polypdesk.core.progress import study_progress
from polypdesk.core.reading import blinding, cards, queue, reads
from polypdesk.core.reading.protocol import Preset
from polypdesk.core.reading.queue import Outlook
from polypdesk.db.tables import Assignment, Case, Frame, Read, now
from polypdesk.db.terms import Answer, Level, Role, Source, Turn


def let_leases_expire(clinic):
    past = update(Assignment).values(expires_at=now() - timedelta(seconds=1))
    clinic.do(lambda session: session.execute(past))


def case_ids(hand):
    return [assignment.case_id for assignment in hand.assignments]


def test_three_readers_make_exactly_six_reads_of_three_cases(clinic):
    study = clinic.study(experts=2, novices=0)
    cases = clinic.cases(study, 3)
    readers = [clinic.user(f"reader {n}", study) for n in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda reader: clinic.read(reader, study), readers))
    stored = clinic.all(select(Read))
    assert Counter(read.case_id for read in stored) == {case.id: 2 for case in cases}
    assert len({(read.case_id, read.reader_id) for read in stored}) == 6


def test_eight_readers_race_for_one_seat_and_one_wins(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    clinic.cases(study, 1)
    readers, start = [clinic.user(f"reader {n}", study) for n in range(8)], Barrier(8)

    def race(reader):
        start.wait()
        return clinic.lease(reader, study).outlook

    with ThreadPoolExecutor(8) as pool:
        assert Counter(pool.map(race, readers)) == {Outlook.MORE: 1, Outlook.HELD: 7}


def test_a_case_left_by_one_reader_comes_to_the_next_and_the_late_read_is_kept(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    [case] = clinic.cases(study, 1)
    leaver, waiter = clinic.user("leaver", study), clinic.user("waiter", study)
    [held] = clinic.lease(leaver, study).assignments
    assert clinic.lease(waiter, study).outlook == Outlook.HELD
    let_leases_expire(clinic)
    assert case_ids(clinic.lease(waiter, study)) == [case.id]
    assert clinic.lease(leaver, study) == queue.Hand([], Outlook.HELD)
    clinic.read(waiter, study)
    clinic.answer(leaver, held)
    assert len(clinic.all(select(Read))) == 2
    assert clinic.lease(waiter, study).outlook == Outlook.FINISHED


def test_seats_are_counted_for_each_level(clinic):
    study = clinic.study(experts=1, novices=1, quorum=1)
    clinic.cases(study, 2)
    levels = [Level.NOVICE, Level.NOVICE, Level.EXPERT, Level.EXPERT]
    readers = [clinic.user(f"reader {n}", study, level) for n, level in enumerate(levels)]
    assert [len(clinic.read(reader, study)) for reader in readers] == [2, 0, 2, 0]
    assert clinic.do(study_progress, readers[0], study).reads == dict.fromkeys(Level, (2, 2))


def test_each_reader_has_an_order_of_their_own_and_not_the_import_s(clinic):
    study = clinic.study(preset=Preset.READER_STUDY, repeat_share=0)
    imported = [case.id for case in clinic.cases(study, 16)]
    orders = [
        [each.case_id for each in clinic.read(clinic.user(name, study), study)] for name in "ab"
    ]
    assert [sorted(order) for order in orders] == [imported] * 2
    assert len({tuple(order) for order in (imported, *orders)}) == 3


def test_cases_imported_later_are_dealt_too(clinic):
    study = clinic.study()
    reader = clinic.user("reader", study)
    clinic.cases(study, 10)
    clinic.read(reader, study)
    later = clinic.cases(study, 10)
    assert {each.case_id for each in clinic.read(reader, study)} == {case.id for case in later}


def test_a_skip_frees_the_seat_and_can_be_retried(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    clinic.cases(study, 2)
    skipper, other = clinic.user("skipper", study), clinic.user("other", study)
    clinic.read(skipper, study, None, kind="skip")
    assert clinic.do(queue.progress, skipper, study) == queue.ReaderProgress(0, 0, 2)
    taken, free = clinic.lease(other, study).assignments
    clinic.answer(other, taken)
    let_leases_expire(clinic)
    clinic.do(queue.retry_skipped, skipper, study)
    assert case_ids(clinic.lease(skipper, study)) == [free.case_id]


def test_a_hidden_repeat_keeps_both_reads_and_counts_one_reader(clinic, monkeypatch):
    monkeypatch.setattr(reads._chance, "random", lambda: 0.0)
    study = clinic.study(preset=Preset.READER_STUDY)
    [case] = clinic.cases(study, 1)
    reader = clinic.user("reader", study)
    [first] = clinic.read(reader, study)
    assert clinic.lease(reader, study).outlook == Outlook.LATER
    clinic.do(lambda session: session.execute(update(Assignment).values(due_at=now())))
    [again] = clinic.lease(reader, study).assignments
    [card] = clinic.do(lambda session: cards.cards(session, [again]))
    assert (card.sequence, card.own) == (0, None)
    assert card.ticket != first.ticket
    assert clinic.do(cards.recent, reader, study) == []
    clinic.answer(reader, again)
    assert clinic.all(select(Read.round).order_by(Read.id)) == [1, 2]
    assert clinic.now(case).source == Source.NONE
    assert clinic.lease(reader, study).outlook == Outlook.FINISHED


def test_repeats_come_well_apart_from_the_first_read(clinic):
    study = clinic.study(preset=Preset.READER_STUDY, repeat_share=0.5)
    clinic.cases(study, 70)
    order = [each.case_id for each in clinic.read(clinic.user("reader", study), study)]
    gaps = [place - order.index(case) for place, case in enumerate(order)]
    assert min(gap for gap in gaps if gap) >= reads.REPEAT_GAP[0] > cards.RECENT


def test_a_new_expert_or_a_promotion_changes_no_label(clinic):
    study = clinic.study(preset=Preset.JUST_ME, novices=1)
    clinic.cases(study, 3)
    novice = clinic.user("novice", study, Level.NOVICE)
    clinic.read(clinic.user("expert", study), study, Answer.ADENOMA)
    clinic.read(novice, study, Answer.SERRATED)
    second = clinic.user("second expert", study)
    clinic.do(studies.enrol, OPERATOR, study, novice, Level.EXPERT)
    assert clinic.read(second, study) == clinic.read(novice, study) == []
    labels = {(case.label, case.source) for case in clinic.all(select(Case))}
    assert labels == {(Answer.ADENOMA, Source.CONSENSUS)}


def test_deactivation_frees_the_leases(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    clinic.cases(study, 2)
    gone, other = clinic.user("gone", study), clinic.user("other", study)
    clinic.lease(gone, study)
    clinic.do(users.set_active, OPERATOR, gone, active=False)
    assert len(case_ids(clinic.lease(other, study))) == 2
    with pytest.raises(Forbidden):
        clinic.lease(gone, study)


def test_a_closed_study_deals_nothing_but_keeps_reads_on_their_way(clinic):
    study = clinic.study()
    clinic.cases(study, 2)
    reader = clinic.user("reader", study)
    held = clinic.lease(reader, study).assignments
    clinic.do(studies.set_closed, OPERATOR, study, closed=True)
    assert clinic.lease(reader, study) == queue.Hand([], Outlook.CLOSED)
    clinic.answer(reader, held[0])
    assert len(clinic.all(select(Read))) == 1


@pytest.mark.parametrize("seed", range(3))
def test_whatever_readers_do_no_case_is_leased_beyond_the_protocol(clinic, seed):
    chance, seats = random.Random(seed), {Level.EXPERT: 2, Level.NOVICE: 1}
    study = clinic.study(experts=2, novices=1)
    cases = clinic.cases(study, 10)
    readers = [clinic.user(f"reader {n}", study, list(Level)[n % 2]) for n in range(5)]

    def taken():
        live = (Assignment.turn == Turn.LEASED) & (Assignment.expires_at > now())
        rows = clinic.all(select(Assignment).where(live | (Assignment.turn == Turn.READ)))
        return Counter((row.case_id, row.level) for row in rows)

    for _ in range(25):
        reader, move = chance.choice(readers), chance.random()
        hand = clinic.lease(reader, study).assignments
        if move < 0.15:
            let_leases_expire(clinic)
        elif move < 0.3:
            clinic.do(queue.retry_skipped, reader, study)
        elif hand:
            clinic.answer(reader, hand[0], **chance.choice([{}, {"answer": None, "kind": "skip"}]))
            if move < 0.5:
                clinic.answer(reader, hand[0], None, kind="undo")
        assert all(count <= seats[level] for (_, level), count in taken().items())
    let_leases_expire(clinic)
    for reader in readers:
        clinic.do(queue.retry_skipped, reader, study)
        clinic.read(reader, study)
    assert taken() == {(case.id, level): seats[level] for case in cases for level in Level}


def test_a_lease_ends_when_other_reads_fill_its_seat(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    clinic.cases(study, 2)
    late, other = clinic.user("late", study), clinic.user("other", study)
    filled, free = clinic.lease(late, study).assignments
    let_leases_expire(clinic)
    assert len(clinic.lease(other, study).assignments) == 2
    clinic.answer(late, filled)
    assert case_ids(clinic.lease(other, study)) == [free.case_id]
    assert clinic.do(queue.progress, other, study).left == 1


def test_a_repeat_is_masked_even_if_its_first_read_was_taken_back(clinic, monkeypatch):
    monkeypatch.setattr(reads._chance, "random", lambda: 0.0)
    study = clinic.study(experts=1, novices=0, quorum=1, repeat_share=0.1)
    clinic.cases(study, 1)
    reviewer = clinic.user("reviewer", study, role=Role.REVIEWER)
    [first] = clinic.read(reviewer, study)
    clinic.answer(reviewer, first, None, kind="skip")
    assert len(clinic.read(clinic.user("other", study), study)) == 1
    assert clinic.do(queue.progress, reviewer, study).left == 1
    assert clinic.do(blinding.count_masked, reviewer, study) == 1


def test_a_skipped_case_comes_back_with_the_frames_that_it_has_now(clinic):
    study = clinic.study(experts=1, novices=0, quorum=1)
    case = clinic.do(editing.merge, OPERATOR, [each.code for each in clinic.cases(study, 2)])
    [untouched] = clinic.cases(study, 1)
    reader = clinic.user("reader", study)
    before = {each.case_id: each for each in clinic.read(reader, study, None, kind="skip")}
    blurred, sharp = clinic.all(select(Frame).filter_by(case_id=case.id))
    clinic.do(editing.tag_frames, OPERATOR, case, {blurred.code: (blurred.light, None, True)})
    clinic.do(queue.retry_skipped, reader, study)
    after = {each.case_id: each for each in clinic.read(reader, study)}
    assert after[case.id].frames == [sharp.id]
    assert after[case.id].ticket != before[case.id].ticket
    assert after[untouched.id].ticket == before[untouched.id].ticket
    assert clinic.now(case).label == Answer.ADENOMA
