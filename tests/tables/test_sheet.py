from contextlib import suppress
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypdesk.core.errors import Refused
from polypdesk.core.tables import limits
from polypdesk.core.tables.cells import as_text, verbatim
from polypdesk.core.tables.histology import read_histology
from polypdesk.core.tables.reads import read_reads
from polypdesk.core.tables.sheet import AmbiguousDates, WhichColumn, headers_of
from tests.tables.files import delimited, ods, seeded, workbook, zipped

BODY = [["007", "adénome"], ["N-2", 'TA, "small";\nsigmoid'], ["N-3", "HP"]]


def pairs(parsed):
    assert parsed.refused == []
    return [[row.case, row.text] for row in parsed.rows]


@seeded
@given(
    separator=st.sampled_from(",;\t|"),
    newline=st.sampled_from(["\r\n", "\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    header=st.sampled_from([["case", "histology"], ["CODE - LESION ", "Pathology\xa0diagnosis"]]),
    above=st.sampled_from([[], [["Polyps, 2024"], []], [["Date", "3 May"]]]),
    below=st.sampled_from([[], [[], ["Total", "3"]], [["", ""], ["", "checked"]], [["Total: 3"]]]),
    margin=st.sampled_from([[], [""]]),
    stated=st.booleans(),
)
def test_every_way_of_saving_gives_the_same_rows(
    saved, separator, newline, encoding, header, above, below, margin, stated
):
    rows = [margin + row for row in [*above, header, BODY[0], [], *BODY[1:], *below]]
    text = f"sep={separator}{newline}" * stated + delimited(rows, separator, newline)
    parsed = read_histology(saved(text, encoding))
    assert pairs(parsed) == BODY
    assert [row.line - len(above) for row in parsed.rows] == [2, 4, 5]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["é", "Ñ", "à", "Søren", "Größe", "€", "5°", "“x”"])
def test_one_accented_letter_is_not_misread(saved, word, encoding):
    assert pairs(read_histology(saved(f"case,histology\na,{word}", encoding))) == [["a", word]]


def test_a_workbook_is_read_from_the_sheet_that_holds_the_table(saved):
    table = [
        ["Results"],
        [None, "case", "date", "histology", None, "case", "histology"],
        [None, 7.0, datetime(2024, 2, 1), "TA", None, 7, "resect"],
        [None, "007", date(2024, 3, 4), "HP", None, "007", "leave"],
        [],
        [None, None, "Accuracy", 64.5],
    ]
    parsed = read_histology(saved(workbook([], [["Read me"], ["first"]], table)))
    assert pairs(parsed) == [["7", "TA"], ["007", "HP"]]
    assert [(r.line, r.date) for r in parsed.rows] == [(3, date(2024, 2, 1)), (4, date(2024, 3, 4))]
    assert len(parsed.notes) == 3


def test_a_merged_patient_stands_for_each_jar(saved):
    book = workbook([["patient", "jar", "histology"], ["p1", "A", "TA"], [None, "B", "HP"]])
    book.active.merge_cells("A2:A3")
    assert [row.patient for row in read_histology(saved(book)).rows] == ["p1", "p1"]


def test_an_open_document_sheet_is_read(saved):
    assert pairs(read_histology(saved(ods([["case", "histology"], BODY[0]])))) == BODY[:1]


def test_unknown_headers_are_offered_and_can_be_chosen(saved):
    path = saved("Befunde\nNr;Befund\n1,5;TA\n2,5;HP\n")
    assert headers_of(path) == ["Nr", "Befund"]
    with pytest.raises(WhichColumn, match="no case or patient column") as asked:
        read_histology(path)
    assert asked.value.headers == ["Nr", "Befund"]
    chosen = {"case": "Nr", "histology": "Befund"}
    assert pairs(read_histology(path, columns=chosen)) == [["1,5", "TA"], ["2,5", "HP"]]


def test_a_guessed_column_can_be_turned_off(saved):
    parsed = read_histology(saved("case,date,histology\na,soon,TA"), columns={"date": ""})
    assert pairs(parsed) == [["a", "TA"]]
    assert "date" not in parsed.columns


def test_two_columns_of_one_name_are_asked_about(saved):
    with pytest.raises(WhichColumn, match="could be the histology"):
        read_histology(saved("case,histology,histology\na,TA,HP"))


def test_an_optical_diagnosis_is_not_histology(saved):
    with pytest.raises(WhichColumn, match="no histology column"):
        read_histology(saved("case,Diagnosis (optical)\na,TA"))


def test_an_unquoted_separator_never_cuts_a_diagnosis_short(saved):
    parsed = read_histology(saved("case,histology\na,TA, with adenocarcinoma\nb,HP"))
    assert [row.case for row in parsed.rows] == ["b"]
    assert parsed.refused_keys == {2: "a"}


def test_a_stray_quotation_mark_does_not_swallow_rows(saved):
    with pytest.raises(Refused, match="Row 2 has a stray quotation mark"):
        read_histology(saved('case,histology\na,"TA\nb,HP\n'))


def dates(saved, values, **options):
    rows = [["case", "date", "histology"], *([f"c{i}", v, "TA"] for i, v in enumerate(values))]
    return [row.date for row in read_histology(saved(delimited(rows)), **options).rows]


@seeded
@given(
    day=st.dates(date(1990, 1, 1), date(2060, 1, 1)),
    form=st.sampled_from(
        [
            "%Y-%m-%d",
            "%Y/%m/%d",
            "%Y%m%d",
            "%d/%m/%Y",
            "%m/%d/%y",
            "%d.%m.%Y %H:%M",
            "%m/%d/%Y %I:%M %p",
            "%d-%b-%y",
            "%B %d, %Y",
            "%A, %d %B %Y",
        ]
    ),
)
def test_a_date_past_the_twelfth_settles_its_column(saved, day, form):
    days = [day, date(2024, 3, 25)]
    assert dates(saved, [one.strftime(form) for one in days]) == days


@pytest.mark.parametrize("text", ["3 février 2024", "3. Feb. 2024", "3 de febrero de 2024"])
def test_month_names_need_no_order(saved, text):
    assert dates(saved, [text]) == [date(2024, 2, 3)]


@pytest.mark.parametrize("others", [[], ["13/01/2024", "01/13/2024"]])
def test_ambiguous_dates_are_never_guessed(saved, others):
    with pytest.raises(AmbiguousDates, match='Row 2: "01/02/2024"'):
        dates(saved, ["01/02/2024", *others])
    assert dates(saved, ["01/02/2024", *others], day_first=True)[0] == date(2024, 2, 1)
    assert dates(saved, ["01/02/2024", *others], day_first=False)[0] == date(2024, 1, 2)


@seeded
@given(st.text("'=+-@\t\ra1", min_size=1).filter(lambda text: text.strip("'\t\r")))
def test_the_formula_guard_is_undone_exactly(text):
    text += "."
    assert as_text(text)[0] not in "=+-@\t\r"
    assert verbatim(as_text(text)) == text


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_ROWS", "rows"), ("MAX_BYTES", "bytes"), ("MAX_CELLS", "cells")]
)
def test_a_table_past_a_limit_is_refused(saved, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(Refused, match=f"{unit} and the limit is 10"):
        read_histology(saved("case,histology\n" + "a,TA\n" * 20))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    with pytest.raises(Refused, match="bytes unpacked"):
        read_histology(saved(zipped({"xl/workbook.xml": " " * 200_000})))


def test_a_cell_in_the_far_corner_is_refused_before_it_fills_the_memory(saved):
    book = workbook([["case", "histology"]])
    book.active["XFD1048576"] = 1
    with pytest.raises(Refused, match="cells and the limit"):
        read_histology(saved(book))


def test_endlessly_repeated_cells_are_refused(saved):
    with pytest.raises(Refused, match="81,000,000 cells"):
        read_histology(saved(ods([["x"]], repeats="9000")))


@pytest.mark.parametrize(
    "content", [b"", b"\n \n", b"\x89PNG\r\n\x1a\n\0\0", b"PK\x03\x04cut", b"\xd0\xcf\x11\xe0cut"]
)
def test_what_is_no_table_is_refused(saved, content):
    with pytest.raises(Refused, match=r"empty|not a readable table"):
        read_histology(saved(content))


@seeded
@given(st.lists(st.sampled_from([*',;\n"-<[{', "case", "label", "reader", "TA", "expert 1", "\r"])))
def test_a_jumble_is_refused_or_read_but_never_crashes(saved, pieces):
    with suppress(Refused):
        assert all(row.case for row in read_reads(saved("case,label\n" + "".join(pieces))).rows)
    with suppress(Refused):
        assert all(row.case for row in read_reads(saved("".join(pieces)), reader="a").rows)


def test_a_date_cell_that_lost_its_format_is_still_its_day(saved):
    assert dates(saved, ["45365", "45365.75", "2024-03-14"]) == [date(2024, 3, 14)] * 3


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "аденома"),
        ("cp1253", "αδένωμα"),
        ("cp1250", "Wałęsa"),
        ("cp1250", "Łukasz"),
        ("cp1254", "Yılmaz"),
        ("cp949", "용종"),
        ("cp932", "田中"),
        ("mac-roman", "adénome"),
    ],
)
def test_another_code_page_is_refused_and_not_garbled(saved, encoding, word):
    with pytest.raises(Refused, match=r"Row 3 reads .* save it as xlsx or as CSV UTF-8"):
        read_histology(saved(f"case,histology\na,TA\nb,{word}\n", encoding))


def test_sheets_with_the_same_headers_are_one_table(saved):
    january = [["case", "histology"], ["a", "TA"]]
    february = [["February"], ["Histology", "Site", "Case"], ["HP", "rectum", "b"], ["TA", "", ""]]
    parsed = read_histology(saved(workbook(january, [["code", "meaning"], ["TA", "x"]], february)))
    assert [(r.case, r.text, r.site) for r in parsed.rows] == [
        ("a", "TA", None),
        ("b", "HP", "rectum"),
    ]
    assert [f"{line}" for line, _ in parsed.refused] == ['4 of "Sheet2"']
    assert 'Sheets left out, as they have other headers: "Sheet1".' in parsed.notes


def test_a_sheet_for_each_reader_can_give_its_name(saved):
    path = saved(workbook([["case", "label"], ["a", "TA"]], [["case", "label"], ["a", "HP"]]))
    rows = read_reads(path, columns={"reader": "name of the sheet"}).rows
    assert [(row.reader, row.answer) for row in rows] == [
        ("Sheet", "adenoma"),
        ("Sheet1", "hyperplastic"),
    ]
