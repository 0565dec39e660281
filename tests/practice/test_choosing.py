from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as some

from polypdesk.core.practice.choosing import GAP, Try, choose
from polypdesk.db.terms import Answer

CLASSES = list(Answer)[:4]


def practise(cases, answers, answer_to, seed):
    chance, history = Random(seed), []
    for _ in range(answers):
        case = choose(cases, history, chance)
        history.append(Try(case, cases[case], answer_to(cases[case])))
    return history


def test_a_weak_class_comes_up_more_often_and_none_drops_out():
    cases = {n: CLASSES[n % 4] for n in range(200)}
    slips = {Answer.SERRATED: Answer.HYPERPLASTIC}
    seen = Counter(t.label for t in practise(cases, 400, lambda a: slips.get(a, a), seed=1))
    assert seen.pop(Answer.SERRATED) > 2 * max(seen.values())
    assert min(seen[each] for each in CLASSES if each not in slips) > 10


@given(some.lists(some.sampled_from(CLASSES), min_size=1, max_size=30), some.integers())
def test_a_case_rests_before_it_comes_again(labels, seed):
    cases = dict(enumerate(labels))
    order = [each.case_id for each in practise(cases, 40, lambda _: Answer.NORMAL, seed)]
    gap = min(GAP, len(cases) // 2)
    assert all(case not in order[max(0, n - gap) : n] for n, case in enumerate(order))


def test_every_case_of_a_class_comes_before_any_comes_again():
    cases = dict.fromkeys(range(25), Answer.ADENOMA)
    assert len({each.case_id for each in practise(cases, 25, lambda a: a, seed=2)}) == 25
