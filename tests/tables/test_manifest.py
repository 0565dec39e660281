from datetime import date

import pytest

from polypdesk.core.tables.manifest import ManifestRow, read_manifest
from polypdesk.db.terms import Light


def test_a_full_row_is_read(saved):
    text = (
        "File name;Polyp ID;PATIENT_ID;Date;Jar;Light;Zoom;Location;Size (mm);histology_class\n"
        ".\\a\\de\u0301cran.jpg;c1;007;25.03.2024;B;bli;WAHR;caecum;5,5;TA\n"
        "b.jpg;-;NA;;;;;;;-\n"
    )
    day = date(2024, 3, 25)
    assert read_manifest(saved(text)).rows == [
        (2, "a/décran.jpg", "c1", "007", day, "B", Light.NARROW_BAND, True, "caecum", 5.5, "TA"),
        ManifestRow(3, "b.jpg", *[None] * 9),
    ]


@pytest.mark.parametrize(
    ("header", "text", "size"),
    [
        ("size", "5", 5),
        ("size", "5 mm", 5),
        ("size", "0,5 cm", 5),
        ("size", "4x12mm", 12),
        ("Size (cm)", "1.1", 11),
        ("size_cm", "7 mm", 7),
    ],
)
def test_sizes_become_millimetres(saved, header, text, size):
    assert read_manifest(saved(f"file;{header}\na.jpg;{text}")).rows[0].size_mm == size


@pytest.mark.parametrize(
    ("field", "text"),
    [
        ("light", "UV"),
        ("light", "NBI?"),
        ("size", "5-7"),
        ("size", "900"),
        ("magnified", "maybe"),
        ("date", "31/02/2024"),
        ("date", "453"),
        ("patient", "1.23457E+11"),
        ("case", "#REF!"),
    ],
)
def test_an_unknown_value_refuses_its_row_and_names_its_file(saved, field, text):
    parsed = read_manifest(saved(f"file,{field}\nsub\\a.jpg,{text}\nb.jpg,"))
    assert [row.file for row in parsed.rows] == ["b.jpg"]
    assert f'"{text}"' in dict(parsed.refused)[2]
    assert parsed.refused_keys == {2: "sub/a.jpg"}


def test_a_file_listed_twice_must_agree_with_itself(saved):
    parsed = read_manifest(saved("file,case\na.jpg,1\na.jpg,2\nb.jpg,3\nb.jpg,3\n,4"))
    assert [(row.line, row.file) for row in parsed.rows] == [(4, "b.jpg")]
    assert [line for line, _ in parsed.refused] == [2, 3, 6]
    assert parsed.refused_keys == {2: "a.jpg", 3: "a.jpg"}


def test_a_row_number_does_not_name_a_case(saved):
    assert read_manifest(saved("id,file\n1,a.jpg")).rows[0].case is None


def test_polyps_numbered_within_a_patient_are_not_merged(saved):
    path = saved("file,PATIENT_ID,POLYP_ID\na.jpg,p1,1\nb.jpg,p2,1")
    assert "choose it as the specimen" in dict(read_manifest(path).refused)[2]
    rows = read_manifest(path, columns={"specimen": "POLYP_ID"}).rows
    assert [(row.case, row.specimen) for row in rows] == [(None, "1"), (None, "1")]
