"""Which reads count, for whom, and when the figures are worked out anew."""

import datetime as dt
from dataclasses import replace

import pytest
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement import overview, report
from polypdesk.core.errors import Forbidden, Refused
from polypdesk.core.intake.reads import bare_read
from polypdesk.core.library import editing, erasure
from polypdesk.core.reading import blinding
from polypdesk.core.statistics.agreement import ordinal_alpha
from polypdesk.db.tables import Frame
from polypdesk.db.terms import Answer, Level, Light, ReadKind, Role
from tests.agreement.desk import Desk
from tests.statistics import tables


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (tables.FLEISS, {"fleiss_kappa": 0.4302445, "krippendorff_alpha": 0.4334098}),
        (tables.GWET_FOUR, {"raw": 0.8181818, "gwet_ac1": 0.77544, "fleiss_kappa": 0.76117}),
        (tables.GWET_ABSTRACTORS, {"gwet_ac1": 0.8493305}),
    ],
)
def test_published_tables_keep_their_values_through_the_database(clinic, table, expected):
    desk = Desk(clinic)
    reads = zip(table.case, table.reader, table.category, strict=True)
    desk.store([bare_read(f"c{c}", f"r{r}", Level.EXPERT, list(Answer)[k]) for c, r, k in reads])
    found = desk.agreement()
    assert {key: getattr(found, key).value for key in expected} == pytest.approx(expected, abs=5e-6)


def test_the_last_unaided_read_of_the_first_round_counts(clinic):
    desk = Desk(clinic, frames=3)
    desk.enter("e1", "AAA")
    reader = clinic.user("e2", desk.study)
    changed, helped, undone = clinic.lease(reader, desk.study).assignments
    clinic.answer(reader, changed, Answer.NORMAL)
    clinic.answer(reader, changed, Answer.ADENOMA)
    clinic.answer(reader, helped, Answer.ADENOMA)
    clinic.do(blinding.expose, reader, [helped.case_id], where="suggestion")
    clinic.answer(reader, helped, Answer.SERRATED)
    clinic.answer(reader, undone, Answer.NORMAL)
    clinic.answer(reader, undone, None, kind=ReadKind.UNDO)
    desk.enter("e1", "HHH", round=2)
    desk.enter("e3", "NNN", aided=True)

    found = desk.agreement()
    assert (found.raw.value, found.raw.n, found.counts.reads, found.counts.readers) == (1, 2, 5, 2)
    assert "Left out as aided: 3 reads." in overview.counting(desk.analysis())


def test_answers_outside_the_classes(clinic):
    desk = Desk(clinic)
    desk.panel(e1="ACO?H", e2="ACAAH")
    assert (desk.agreement().raw.value, desk.agreement().raw.n) == (3 / 4, 4)
    assert desk.agreement(count_cannot_assess=True).raw.value == pytest.approx(3 / 5)
    stated = " ".join(overview.counting(desk.analysis()))
    assert "Cancer (2 reads)" in stated
    assert "Cannot assess (1 read) counts as a missing read" in stated
    assert "4 answers that were given: hyperplastic, adenoma, cancer, other lesion" in stated


@pytest.mark.sqlite_only
def test_choosing_a_level_leaves_its_figures_as_they_were(clinic):
    desk = Desk(clinic)
    desk.panel(e1="AAHH", e2="AHHH", n1="SAHN", n2="SAAN")
    assert desk.agreement("expert", level="expert") == desk.agreement("expert")
    assert list(desk.column("agreement", "Reads", level="novice").items()) == [("Novices", 8)]
    assert desk.column("agreement", "Raw agreement")["Experts less novices"] == 0


def test_filters(clinic):
    desk = Desk(clinic, frames=4)
    may, june = (dt.datetime(2026, month, 31 - month, 23, tzinfo=dt.UTC) for month in (5, 6))
    desk.enter("e1", "AAN.", findings={"confidence": "high"}, made_at=may)
    desk.enter("e2", "AHNN", findings={"confidence": "low"}, made_at=june)
    desk.edit(0, date=dt.date(2025, 3, 1))
    desk.edit(1, date=dt.date(2025, 3, 2))
    [frame] = clinic.all(select(Frame).filter_by(case_id=desk.case(1).id))
    tags = {frame.code: (Light.NARROW_BAND, None, False)}
    clinic.do(editing.tag_frames, OPERATOR, desk.case(1), tags)

    def kept(**selection):
        analysis = desk.analysis(**selection)
        return analysis.case_ids(analysis.counted).tolist(), analysis.counted.sum()

    assert kept(light="narrow-band") == (desk.ids(1), 2)
    assert kept(confidence="high") == (desk.ids(0, 1, 2), 3)
    assert kept(until="2025-03-01") == (desk.ids(0), 2)
    assert kept(since="2025-03-02") == (desk.ids(1), 2)
    assert kept(until="2026-05-26", date_of="read") == (desk.ids(0, 1, 2), 3)
    assert kept(since="2026-05-27", date_of="read") == (desk.ids(0, 1, 2, 3), 4)
    assert kept(polyps_only=True) == (desk.ids(0, 1), 4)
    assert desk.rows("agreement")[-1] == desk.rows("agreement", polyps_only=True)[0] | {
        "Who": "Polyps only"
    }
    desk.histology("N.H.")
    assert kept(polyps_only=True) == (desk.ids(1, 2), 4)
    with pytest.raises(Refused, match="first date is after the last"):
        kept(since="2026-02-01", until="2026-01-01")


def test_schemes_are_offered_and_compared_where_they_were_answered(clinic):
    desk = Desk(clinic)
    two = {"nice_colour": "2", "nice_vessels": "2", "nice_surface": "1", "sano": "not answered"}
    desk.enter("e1", "AA.", findings=two)
    desk.enter("e1", "..H", findings={"nice": "1"})
    desk.enter("e2", "A..", findings={"nice": "2"})
    desk.enter("e2", ".A.", findings={"nice": "not assessable"})
    desk.enter("e2", "..H", findings={"nice": "2"})
    desk.histology("AAH")
    offered = [subject.key for subject in desk.analysis().subjects]
    assert offered == ["diagnosis", "nice", "nice_colour", "nice_vessels", "nice_surface"]
    found = desk.agreement(subject="nice")
    assert (found.raw.value, found.raw.n, found.counts.reads) == (1 / 2, 2, 5)
    specificity = desk.column("accuracy", "Specificity", subject="nice")
    assert (specificity["e1 (expert)"], specificity["e2 (expert)"]) == (1, 0)
    assert desk.exhibit("confusion-all", subject="nice_colour").columns == ["2"]


@pytest.mark.sqlite_only
def test_a_ranked_scheme_also_gets_the_ordinal_alpha(clinic):
    desk, reads = Desk(clinic), tables.KRIPPENDORFF
    types = ["I", "II", "IIIA", "IIIB", "IIIB"]
    for case, reader, rank in zip(reads.case, reads.reader, reads.category, strict=True):
        desk.enter(f"e{reader}", "." * case + "A", findings={"sano": types[rank]})
    merged = replace(reads, category=reads.category.clip(max=3))
    assert f"alpha is {ordinal_alpha(merged):.3f}" in desk.exhibit("agreement", subject="sano").note
    assert "ranked" not in desk.exhibit("agreement").note


def test_every_change_reaches_the_figures_and_nothing_else_recomputes_them(clinic):
    desk = Desk(clinic, frames=6)
    desk.panel(e1="AAHHSS", n1="AHHHSA")
    reader = clinic.user("e2", desk.study)
    first = desk.analysis()
    clinic.do(blinding.expose, reader, desk.ids(5), where="library")
    other = clinic.study("Other")
    [elsewhere] = clinic.cases(other, 1)
    clinic.read(clinic.user("e3", other), other)
    clinic.histology(elsewhere, "TA")
    clinic.do(editing.exclude, OPERATOR, elsewhere, reason="blurred")
    assert desk.analysis() is first
    assert "6 of 6 cases have no patient id" in overview.optimism(first)

    clinic.read(reader, desk.study)
    assert desk.agreement().counts.reads == 17
    for number in range(6):
        desk.edit(number, patient=f"p{min(number, 3)}")
    assert (desk.agreement().counts.groups, overview.optimism(desk.analysis())) == (4, None)
    desk.histology("A")
    assert desk.column("accuracy", "Reads")["All readers"] == 3
    clinic.do(editing.exclude, OPERATOR, desk.case(0), reason="blurred")
    assert desk.agreement().counts.cases == 5
    clinic.do(editing.merge, OPERATOR, [desk.case(3).code, desk.case(4).code])
    assert desk.agreement().counts.cases == 3
    erasure.erase(clinic.home, OPERATOR, desk.study, patient="p1")
    assert desk.agreement().counts.cases == 2


def test_nothing_shown_to_a_reading_reviewer_depends_on_the_cases_ahead_of_them(clinic):
    desk = Desk(clinic, frames=3, experts=None)
    desk.panel(e1="AHA", n1="AHH")
    reviewer = clinic.user("r", desk.study, role=Role.REVIEWER)
    clinic.read(reviewer, desk.study)
    clinic.cases(desk.study, 2)
    desk.histology("AH")

    def everything():
        analysis = desk.analysis(reviewer)
        sheets = {table.key: table.csv() for table in report.tables(analysis)}
        return sheets, analysis.subjects, overview.counting(analysis), overview.mask(analysis)

    before = everything()
    desk.enter("e1", "...C?", findings={"sano": "IIIB"})
    desk.enter("e0", "...CS")
    desk.enter("n1", "...NN", aided=True)
    desk.histology("...CS")
    assert everything() == before
    assert "2 cases that you have yet to read" in before[-1]
    assert desk.agreement().counts.cases == 5

    clinic.do(blinding.lift_mask, reviewer, desk.study)
    assert desk.agreement(user=reviewer) == desk.agreement()


@pytest.mark.sqlite_only
def test_an_annotator_gets_no_figures_even_once_they_are_cached(clinic):
    desk = Desk(clinic)
    annotator = clinic.user("a", desk.study)
    desk.analysis()
    with pytest.raises(Forbidden):
        desk.analysis(annotator)
