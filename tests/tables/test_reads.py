import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypdesk.core.reading.schemes import CHOICES, NOT_ANSWERED, NOT_ASKED, NOT_ASSESSABLE
from polypdesk.core.tables.cells import as_text
from polypdesk.core.tables.reads import ImportedBox, ReadRow, WhoseFile, read_reads
from polypdesk.core.tables.sheet import WhichColumn
from polypdesk.db.terms import Answer, Level
from tests.tables.files import delimited, seeded, workbook


def votes(parsed):
    return [(row.case, row.reader, row.level, row.answer) for row in parsed.rows]


reads = st.builds(
    ReadRow,
    line=st.just(2),
    case=st.sampled_from(["007", "-", "=a", "a/décran", "용종", "Total"]),
    file=st.none(),
    reader=st.sampled_from(["Dr Ann", "NA", "@bo"]),
    level=st.sampled_from(Level),
    answer=st.none() | st.sampled_from(Answer),
    round=st.integers(1, 3),
    aided=st.booleans(),
    made_at=st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)),
    seconds=st.none() | st.floats(0, 1e5).map(lambda seconds: round(seconds, 9)),
    findings=st.fixed_dictionaries(
        {},
        optional={
            name: st.sampled_from([*values, NOT_ASSESSABLE, NOT_ANSWERED])
            for name, values in CHOICES.items()
        },
    ),
    note=st.sampled_from([None, "=1+1", "'=x", "-", "n/a", '\tsaid "so",\nthen; left']),
    flagged=st.booleans(),
    boxes=st.sampled_from([(), (ImportedBox("f1", 1.5, 2, 30, 40, False),)]),
)


@seeded
@given(reads)
def test_our_own_export_comes_back_unchanged(saved, read):
    boxes = [{k: v for k, v in box._asdict().items() if k != "percent"} for box in read.boxes]
    cells = {
        "case": as_text(read.case),
        "reader": as_text(read.reader),
        "level": read.level,
        "label": read.answer or "skipped",
        "round": read.round,
        "aided": str(read.aided).lower(),
        "seconds": read.seconds,
        "flagged": str(read.flagged).lower(),
        "note": as_text(read.note or ""),
        "made_at": read.made_at.isoformat(),
        "boxes": json.dumps(boxes) if boxes else "",
    } | {name: read.findings.get(name, NOT_ASKED) for name in CHOICES}
    assert read_reads(saved(delimited([cells, cells.values()]))).rows == [read]


def test_a_wide_table_gives_a_read_for_each_filled_cell(saved):
    header = ["LESION", "GROUND TRUTH", "EXPERT 1", "Non-expert 2", "Ann (novice)", "Bo", "AI"]
    rows = [
        [None, None, "EXPERT", "NOVEL"],
        [*header, None, *header],
        ["a", "adenoma", "hyperplasic", "TA", "SSL", "normal", "TA", None, "a", *["resect"] * 6],
        ["b", "normal", "polyp", "-", None, "normal", "HP", None, "b", *["leave"] * 6],
        [],
        [None, "Accuracy", 64.5, 50],
    ]
    parsed = read_reads(saved(workbook(rows)))
    assert votes(parsed) == [
        ("a", "expert1", "expert", "hyperplastic"),
        ("a", "Non-expert 2", "novice", "adenoma"),
        ("a", "Ann", "novice", "serrated"),
        ("a", "Bo", None, "normal"),
        ("b", "Bo", None, "normal"),
    ]
    assert dict(parsed.refused)[4].startswith('label "polyp" is not known')


def test_reader_and_level_fill_only_the_gaps(saved):
    path = saved("case,rater,level,label\na,,,TA\na,Bo,Beginner,HP\nb,BO,trainee,HP")
    assert votes(read_reads(path, reader="ann", level=Level.EXPERT)) == [
        ("a", "ann", "expert", "adenoma"),
        ("a", "Bo", "novice", "hyperplastic"),
        ("b", "Bo", "novice", "hyperplastic"),
    ]


def test_a_table_without_readers_asks_whose_it_is(saved):
    path = saved("file-name;class-name\nsub\\a%20.jpg;adenoma")
    with pytest.raises(WhoseFile):
        read_reads(path)
    assert read_reads(path, reader="ann").rows[0].file == "sub/a%20.jpg"


@pytest.mark.parametrize(
    "header", ["histology", "ground_truth", "prediction", "Diagnosis (pathology)", "model label"]
)
def test_truth_and_predictions_are_never_a_label(saved, header):
    with pytest.raises(WhichColumn, match="no label column"):
        read_reads(saved(f"case,{header}\na,adenoma"), reader="ann")


def test_two_columns_of_answers_are_asked_about(saved):
    path = saved("case,reader,label,answer\na,ann,TA,HP")
    with pytest.raises(WhichColumn, match='Both "label" and "answer"'):
        read_reads(path)
    assert read_reads(path, columns={"label": "answer"}).rows[0].answer == Answer.HYPERPLASTIC


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("level", "good"),
        ("round", "0"),
        ("aided", "partly"),
        ("seconds", "-3"),
        ("made_at", "noon"),
        ("sano", "IV"),
        ("wasp_cloud", "some"),
        ("boxes", "[1]"),
    ],
)
def test_an_unknown_value_refuses_only_its_row(saved, field, text):
    parsed = read_reads(saved(f"case,reader,label,{field}\na,ann,TA,{text}\nb,ann,TA,"))
    assert [row.case for row in parsed.rows] == ["b"]
    assert f'"{text}"' in dict(parsed.refused)[2]


def test_findings_are_understood_as_people_write_them(saved):
    text = "case,reader,label,NICE type,Sano,Kudo,Paris,wasp_spots\na,b,TA,Type II,iiia,II O,0-Is,Y"
    found = {"nice": "2", "sano": "IIIA", "kudo": "II-O", "paris": "Is", "wasp_spots": "yes"}
    assert read_reads(saved(text)).rows[0].findings == found


@pytest.mark.parametrize(
    ("first", "second", "kept"),
    [
        ("TA,,,", "HP,,,", 0),
        ("TA,,,2024-03-25T10:00Z", "HP,,,", 0),
        ("TA,,,2024-03-25T10:00Z", "HP,,,2024-03-25T11:00+01:00", 0),
        ("TA,,,2024-03-25T10:00Z", "HP,,,2024-03-25 10:01", 2),
        ("TA,,,", "adenoma,,,", 2),
        ("TA,1,,", "HP,2,,", 2),
        ("TA,,no,", "HP,,yes,", 2),
    ],
)
def test_differing_answers_need_something_to_order_them(saved, first, second, kept):
    parsed = read_reads(saved(f"case,reader,label,round,aided,made_at\na,b,{first}\na,b,{second}"))
    assert (len(parsed.rows), len(parsed.refused)) == (kept, 2 - kept)


def test_a_column_headed_with_a_level_is_a_reader_despite_its_slips(saved):
    parsed = read_reads(saved("case,Ann \uff08novice\uff09\na,TA\nb,adnoma\nc,adnoma"))
    assert [(row.reader, row.level) for row in parsed.rows] == [("Ann", "novice")]
    assert [line for line, _ in parsed.refused] == [3, 4]
