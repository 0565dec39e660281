"""The figures of each table, worked out by hand, and the cases behind their cells."""

import pytest

from polypdesk.db.terms import Answer, Role
from tests.agreement.desk import Desk

pytestmark = pytest.mark.sqlite_only
HIGH, LOW = {"confidence": "high"}, {"confidence": "low"}


def test_each_cell_opens_the_cases_that_it_counts(clinic):
    desk = Desk(clinic)
    desk.panel(e1="AAHHS", e2="AHHA.", n1="A.SAS")
    desk.histology("AAHH.")
    pair = desk.rows("pairs")[0]
    assert (pair["Cohen's kappa"], pair["Raw agreement"], pair["Cases"]) == (0, 1 / 2, 4)
    one_two = desk.behind("pairs", "e2 (expert)", "e1 (expert)")
    assert one_two == [desk.ids(1, 3), desk.ids(0, 2)]
    assert desk.behind("classes", "serrated", "All readers") == [desk.ids(2), desk.ids(4)]
    assert desk.behind("classes", "adenoma", "Experts") == [desk.ids(1, 3), desk.ids(0)]
    assert desk.behind("confused", "adenoma", "hyperplastic") == [desk.ids(1, 3)]
    assert desk.behind("confused", "adenoma", "adenoma") == [desk.ids(0, 3)]
    assert desk.behind("confusion-all", "hyperplastic", "adenoma") == [desk.ids(3)]
    assert desk.behind("confusion-novice", "adenoma", "hyperplastic") == [[]]


def test_a_repeat_is_compared_with_the_readers_own_first_read(clinic):
    desk = Desk(clinic)
    desk.panel(e1="AAHH.", e2="SSSSS")
    desk.enter("e1", "AHH.A", round=2)
    desk.enter("e1", "NNN..", round=3)
    desk.enter("e2", "NN...", round=2, aided=True)
    found = [(row["Reader"], row["Value"]) for row in desk.rows("repeats")]
    name = "e1 (expert), 3 repeats"
    assert found == [(name, pytest.approx(0.4)), (name, pytest.approx(2 / 3))]
    assert desk.behind("repeats", name, "Raw agreement") == [desk.ids(1), desk.ids(0, 2)]


def test_accuracy_by_level_class_and_confidence(clinic):
    desk = Desk(clinic)
    desk.enter("e1", "AS.H.", findings=HIGH)
    desk.enter("e1", "..H.A", findings=LOW)
    desk.enter("n1", "A?AAH")
    desk.histology("AASHH")
    expert = next(row for row in desk.rows("accuracy") if row["Who"] == "Experts")
    assert list(expert.values())[1:] == [2 / 5, 2 / 3, 1 / 2, 2 / 3, 1 / 2, 5, 5]
    assert desk.column("accuracy", "Sensitivity", serrated_neoplastic=False)["Experts"] == 1 / 2
    assert desk.column("accuracy", "Accuracy")["Novices"] == 2 / 4
    assert desk.column("accuracy", "Accuracy", count_cannot_assess=True)["Novices"] == 2 / 5
    by_class = {(r["Who"], r["Class"]): r["PPV"] for r in desk.rows("accuracy-by-class")}
    assert (by_class["Novices", "adenoma"], by_class["Novices", "serrated"]) == (1 / 3, None)
    sure = {r["Confidence"]: r["Accuracy"] for r in desk.rows("accuracy-by-confidence")}
    assert sure == {"high": 2 / 3, "low": 0}


def test_histology_counts_until_a_reviewer_sets_it_aside(clinic):
    desk = Desk(clinic)
    desk.panel(e1="AN", e2="AN")
    desk.histology("AA")
    assert desk.column("accuracy", "Accuracy")["Experts"] == 1 / 2
    assert "On 1 case it differs" in desk.exhibit("accuracy").note
    desk.judge(clinic.user("r", role=Role.REVIEWER), 1, histology_aside=True)
    assert desk.column("accuracy", "Accuracy")["Experts"] == 1
    assert "set it aside for 1 more" in desk.exhibit("accuracy").note


def test_nobody_is_compared_with_their_own_vote_or_decision(clinic):
    desk = Desk(clinic)
    reviewer = clinic.user("e1", role=Role.REVIEWER)
    desk.panel(e1="AAHSA", e2="AHAHA", n1="AAASH")
    desk.histology("....H")
    desk.judge(reviewer, 3, answer=Answer.SERRATED)
    found = {
        (row["Who"][:2], row["Label from"].split()[-1]): (row["Agreement"], row["Reads"])
        for row in desk.rows("labels")
        if "(" in row["Who"]
    }
    assert found == {
        ("e2", "decision"): (0, 1),
        ("n1", "decision"): (1, 1),
        ("e1", "consensus"): (1 / 3, 3),
        ("e2", "consensus"): (1 / 3, 3),
        ("n1", "consensus"): (1, 1),
    }
    assert desk.column("accuracy", "Reads")["All readers"] == 3


def test_dawid_skene_finds_the_careless_reader_among_cases_without_histology(clinic):
    desk = Desk(clinic)
    desk.panel(e1="AAAAHHHHS", e2="AAAAHHHHA", n1="AAHHHHHHH")
    desk.histology("........S")
    wrong = desk.column("dawid-skene", "Estimated share of wrong answers")
    assert list(wrong.values()) == pytest.approx([0, 0, 1 / 4], abs=1e-3)
    novice = desk.analysis().readers[-1].key
    assert desk.behind(f"dawid-skene-{novice}", "adenoma", "hyperplastic") == [desk.ids(2, 3)]


def test_pivi_and_soda_take_confident_calls_on_small_polyps(clinic):
    desk = Desk(clinic)
    desk.enter("e1", "HHAHHH.", findings=HIGH)
    desk.enter("e1", "......H", findings=LOW)
    desk.histology("HAAAAAA")
    assert "there are none" in desk.exhibit("pivi-soda").note
    places = ["Rectum", "sigmoid | 20\ncm", "recto-sigmoid", "caecum", "rectum", None, "rectum"]
    for number, (site, size) in enumerate(zip(places, [3, 5, 4, 2, 6, None, 3], strict=True)):
        desk.edit(number, site=site, size_mm=size)
    found = [list(row.values())[3:] for row in desk.rows("pivi-soda") if row["Who"] == "Experts"]
    assert found == [
        [1 / 2, 2, "not met"],
        [1 / 2, 2, "not met"],
        [1, 1, "not met"],
        [1 / 3, 3, "not met"],
        [1, 1, "not met"],
    ]


def test_help_that_mends_and_spoils_is_counted_apart(clinic):
    desk = Desk(clinic)
    desk.enter("e1", "HHAAAA")
    desk.enter("e1", "AHHAA.", aided=True)
    desk.histology("AAAAAA")
    [row, *_] = desk.rows("after-help")
    assert list(row.values())[1:] == ["1 of 2", 1 / 2, "1 of 3", 1 / 3]
    assert desk.column("accuracy", "Accuracy")["Experts"] == 4 / 6
