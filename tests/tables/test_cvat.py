import pytest

from polypdesk.core.errors import Refused
from polypdesk.core.tables import limits
from polypdesk.core.tables.reads import ImportedBox, WhoseFile, read_reads
from tests.tables.files import zipped

XML = """<?xml version="1.0" encoding="utf-8"?>
<annotations><version>1.1</version>
  <image id="0" name="x/décran.jpg" width="100" height="80">
    <tag label="adenoma" source="manual"><attribute name="Confidence">High</attribute></tag>
    <tag label="blurred"/><box label="polyp" xtl="1.5" ytl="2" xbr="11.5" ybr="22"/>
  </image>
  <image id="1" name="two.jpg"><tag label="adenoma"/><tag label="normal"/></image>
  <image id="2" name="unread.jpg"/>
  <image id="3" name="auto.jpg"><box label="SSL" source="auto" xtl="0" ytl="0" xbr="1" ybr="1"/>
  </image>
  <image id="4" name="cat.jpg"><tag label="cat"/></image>
  <meta><task><name>t</name></task></meta>
</annotations>"""


@pytest.mark.parametrize("content", [XML, zipped({"annotations.xml": XML, "images/a.jpg": ""})])
def test_tags_and_boxes_become_reads(saved, content):
    parsed = read_reads(saved(content), reader="ann")
    assert [(row.file, row.reader, row.answer, row.aided, row.findings) for row in parsed.rows] == [
        ("x/décran.jpg", "ann", "adenoma", False, {"confidence": "high"}),
        ("auto.jpg", "ann", "serrated", True, {}),
    ]
    assert parsed.rows[0].boxes == (ImportedBox("x/décran.jpg", 1.5, 2, 10, 20, False),)
    assert parsed.refused_keys == {2: "two.jpg", 5: "cat.jpg"}
    assert "both adenoma and normal" in dict(parsed.refused)[2]


def test_it_asks_whose_file_it_is(saved):
    with pytest.raises(WhoseFile):
        read_reads(saved(XML))


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE a [<!ENTITY b "c">]><annotations>&b;</annotations>',
        "<annotations><image>",
        "<annotations><track/></annotations>",
        "<html/>",
    ],
)
def test_other_xml_is_refused_with_the_mend(saved, text):
    with pytest.raises(Refused, match=r"CVAT for images 1\.1"):
        read_reads(saved(text), reader="ann")


def test_a_zip_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100)
    with pytest.raises(Refused, match="bytes unpacked"):
        read_reads(saved(zipped({"annotations.xml": XML})), reader="ann")
