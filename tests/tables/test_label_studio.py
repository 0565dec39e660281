import json
from datetime import UTC, datetime

import pytest

from polypdesk.core.errors import Refused
from polypdesk.core.tables.label_studio import image_name
from polypdesk.core.tables.reads import ImportedBox, read_reads
from polypdesk.core.tables.sheet import WhichColumn
from tests.tables.files import delimited

WHEN = "2024-03-25T10:00:00Z"
BOX = {"x": 10, "y": 20, "width": 30, "height": 40, "rotation": 0}


def chose(control, *choices, **more):
    return {"from_name": control, "type": "choices", "value": {"choices": choices}, **more}


def drew(label, **more):
    value = BOX | {"rectanglelabels": [label]}
    return {"from_name": "label", "type": "rectanglelabels", "value": value, **more}


def by(who, *result, **more):
    return {"completed_by": who, "result": result, "created_at": WHEN, "lead_time": 4.5, **more}


def export(*annotations, **data):
    data = data or {"pic": "/data/upload/1/0a1b2c3d-a%20b.jpg", "label": "normal"}
    return json.dumps([{"id": 1, "data": data, "annotations": annotations, "predictions": [7]}])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_readers_times_skips_boxes_and_aid_are_kept(saved, encoding):
    note = {"from_name": "comment", "type": "textarea", "value": {"text": ["=pale"]}}
    text = export(
        by(2, chose("kind", "adenoma"), chose("nice", "NICE 2"), drew("polyp"), note),
        by({"id": 3, "email": "bo@example.org"}, chose("kind", "HP", origin="prediction-changed")),
        by(4, was_cancelled=True),
        by(5, drew("serrated")),
    )
    parsed = read_reads(saved(text, encoding))
    assert [(row.reader, row.answer, row.aided) for row in parsed.rows] == [
        ("label-studio-2", "adenoma", False),
        ("bo@example.org", "hyperplastic", True),
        ("label-studio-4", None, False),
        ("label-studio-5", "serrated", False),
    ]
    first = parsed.rows[0]
    assert (first.file, first.findings, first.note) == ("a b.jpg", {"nice": "2"}, "=pale")
    assert (first.made_at, first.seconds) == (datetime(2024, 3, 25, 10, tzinfo=UTC), 4.5)
    assert first.boxes == (ImportedBox("a b.jpg", 10, 20, 30, 40, True),)
    assert read_reads(saved(text), columns=parsed.columns).rows == parsed.rows


def test_a_box_names_its_own_image_among_several(saved):
    text = export(by(2, drew("TA", item_index=1)), images=["a.jpg", "b.jpg"], case="c1")
    (row,) = read_reads(saved(text)).rows
    assert (row.case, row.boxes[0].frame) == ("c1", "b.jpg")


def test_two_classes_or_an_unknown_one_refuse_the_annotation(saved):
    text = export(
        by(2, chose("class", "TA", "HP")), by(3, chose("class", "cat")), by(4, chose("class", "TA"))
    )
    parsed = read_reads(saved(text))
    assert [row.reader for row in parsed.rows] == ["label-studio-4"]
    assert parsed.refused_keys == {1: "a b.jpg", 2: "a b.jpg"}


def test_two_controls_with_answers_are_asked_about(saved):
    path = saved(export(by(2, chose("before", "TA"), chose("after", "HP"))))
    with pytest.raises(WhichColumn, match="could be the reader's label"):
        read_reads(path)
    assert read_reads(path, columns={"label": "after"}).rows[0].answer == "hyperplastic"


def test_the_csv_export_gives_the_same_reads_as_the_json(saved):
    address, boxes = "s3://bucket/x/a.jpg", json.dumps([BOX | {"rectanglelabels": ["polyp"]}])
    rows = [
        [
            "annotation_id",
            "annotator",
            "created_at",
            "histology",
            "id",
            "kind",
            "label",
            "lead_time",
            "pic",
        ],
        [11, 2, WHEN, "normal", 1, "adenoma", boxes, 4.5, address],
        [12, 3, WHEN, "normal", 1, "", "", 4.5, address],
        ["", "", "", "normal", 2, "", "", "", "unread.jpg"],
    ]
    same = export(by(2, chose("kind", "adenoma"), drew("polyp")), by(3), pic=address)
    from_csv, from_json = read_reads(saved(delimited(rows))), read_reads(saved(same))
    assert [row[1:] for row in from_csv.rows] == [row[1:] for row in from_json.rows]
    assert [row.answer for row in from_csv.rows] == ["adenoma", None]


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("/data/upload/12/0a1b2c3d-0a1b2c3d-a.jpg", "0a1b2c3d-a.jpg"),
        ("/data/local-files/?d=frames/de%CC%81cran.jpg", "frames/décran.jpg"),
        ("https://example.org/data/local-files/?d=a%5Cb.jpg", "a/b.jpg"),
        ("s3://bucket/x/a%23b.png?signature=1", "x/a#b.png"),
        ("x/upload/1/a#b.png", "x/upload/1/a#b.png"),
    ],
)
def test_an_address_becomes_the_name_that_was_given(address, name):
    assert image_name(address) == name


@pytest.mark.parametrize("text", ['[{"image": "a.jpg", "choice": "TA"}]', '[{"data": ', "[" * 9999])
def test_other_json_is_refused_with_the_mend(saved, text):
    with pytest.raises(Refused, match="export the project as JSON"):
        read_reads(saved(text))


def test_json_min_gives_the_same_reads_as_the_json(saved):
    drawn = [BOX | {"rectanglelabels": ["polyp"]}]
    flat = {"pic": "a.jpg", "id": 1, "kind": "TA", "region": drawn, "annotator": 2}
    flat |= {"annotation_id": 11, "created_at": WHEN, "lead_time": 4.5}
    full = export(by(2, chose("kind", "TA"), drew("polyp")), pic="a.jpg")
    assert read_reads(saved(json.dumps([flat]))).rows == read_reads(saved(full)).rows


def test_a_polygon_becomes_the_box_around_it_and_a_brush_is_told_of(saved):
    outline = {"points": [[10, 60], [25, 20], [40, 30]], "polygonlabels": ["SSL"]}
    brush = {"format": "rle", "rle": [0, 1], "brushlabels": ["HP"]}
    text = export(
        by(2, {"type": "polygonlabels", "value": outline}),
        by(3, {"type": "brushlabels", "value": brush}),
    )
    parsed = read_reads(saved(text))
    assert [(row.answer, row.boxes) for row in parsed.rows] == [
        ("serrated", (ImportedBox("a b.jpg", 10, 20, 30, 40, True),)),
        ("hyperplastic", ()),
    ]
    assert "Each polygon became" in " ".join(parsed.notes)
    assert "Shapes other than" in " ".join(parsed.notes)


def test_boxes_that_name_no_class_are_kept_on_a_skip_until_their_word_is_explained(saved):
    path = saved(export(by(2, drew("polyp")), by(3, drew("neoplastic"), drew("polyp"))))
    parsed = read_reads(path)
    assert [(row.answer, len(row.boxes)) for row in parsed.rows] == [(None, 1), (None, 1)]
    assert (parsed.refused, parsed.unknown_labels) == ([], ["polyp", "neoplastic"])
    explained = read_reads(path, meanings={"Neoplastic": "adenoma"})
    assert [row.answer for row in explained.rows] == [None, "adenoma"]


def test_boxes_of_two_classes_are_a_conflict(saved):
    parsed = read_reads(saved(export(by(2, drew("TA"), drew("HP")))))
    assert parsed.refused == [(1, "it is marked both adenoma and hyperplastic; keep one class")]
