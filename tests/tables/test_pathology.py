import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypdesk.core.tables.pathology import Diagnosis, NoHistology, answer_of, interpret, wording
from polypdesk.db.terms import Answer
from tests.tables.files import seeded

REPORTS = {
    Answer.ADENOMA: "TA|TVA|VA|AD|villous adenoma|Adenomatous polyp|high-grade adenoma|"
    "sessile adenoma|TA, negative for high grade dysplasia and malignancy",
    Answer.SERRATED: "SSL|SSA|SSP|SSA/P|SSLD|TSA|Sessile serrated adenoma|sessile serrated polyp|"
    "traditional serrated adenoma|SSL without dysplasia",
    Answer.HYPERPLASTIC: "HP|MVHP|GCHP|hyperplasic|hyperplasia|metaplastic polyp|"
    "Hyperplastic polyp. No adenoma or dysplasia seen|hyperplastic polyp (non-adenomatous)",
    Answer.NORMAL: "normal|normal mucosa|no abnormality|no polyp",
    Answer.OTHER: "other lesion|inflammatory polyp|pseudopolyp|lymphoid aggregate|"
    "lymphoid hyperplasia|juvenile polyp|hamartoma|lipoma",
    Answer.CANCER: "cancer|invasive cancer|pT1|malignant polyp|adenocarcinoma arising in a TVA",
}
KNOWN = [(text, answer) for answer, texts in REPORTS.items() for text in texts.split("|")]
DOUBTFUL = [
    "serrated polyp",
    "HP vs SSL",
    "HP/SSL",
    "TA and HP",
    "TA, TVA",
    "TA or HP",
    "intramucosal carcinoma",
    "intramucosal adenocarcinoma",
    "carcinoma in situ",
    "sessile",
    "polyp",
    "LGD",
    "non-adenomatous polyp",
    "negative for adenoma",
    "no dysplasia, adenoma",
    "adenoma: no",
    "adenoma (-)",
    "TA, HGD -",
    "?adenoma",
    "adenoma, suspicious for cancer",
    "HP with LGD",
    "adenoma without dysplasia",
    "TA without HGD and HP",
    "TA, not retrieved",
    "normal mucosa and TA",
    "TA; adenocarcinoma: no dysplasia",
    "cannot assess",
    "suspected cancer",
    "adenoma/adenocarcinoma",
    "TA x2",
    "TA, no HGD, adenocarcinoma",
    "no polyp or cancer",
]


@pytest.mark.parametrize(("text", "answer"), [*KNOWN, ("Serrated", Answer.SERRATED)])
def test_known_wording_gives_its_answer(text, answer):
    assert interpret(text).answer == answer


@pytest.mark.parametrize("text", DOUBTFUL)
def test_doubtful_wording_is_asked_about(text):
    assert interpret(text) is None


@pytest.mark.parametrize(
    "text", ["not retrieved", "Insufficient tissue", "-", "no polyp retrieved"]
)
def test_a_lost_specimen_is_no_histology(text):
    assert interpret(text) == NoHistology()


@pytest.mark.parametrize(
    ("text", "subtype", "grade"),
    [
        ("Sigmoid colon, polypectomy: tubular adenoma (TA), LGD, 0,5 cm.", "tubular", "low-grade"),
        ("TVA with low-grade dysplasia and focal HGD", "tubulovillous", "high-grade"),
        ("TA - no high-grade dysplasia", "tubular", None),
    ],
)
def test_subtype_and_grade_are_kept(text, subtype, grade):
    assert interpret(text) == Diagnosis(Answer.ADENOMA, subtype, grade)


@seeded
@given(st.sampled_from(KNOWN), st.sampled_from(["Caecum: {}", "5 mm {}", "{} (3x4mm, rectum)."]))
def test_size_site_and_capitals_change_nothing(known, sentence):
    assert interpret(sentence.format(known[0]).upper()) == interpret(known[0])


@seeded
@given(st.sampled_from(KNOWN), st.sampled_from(["possible", "?", "vs", "previous", "+"]), st.data())
def test_one_unknown_word_anywhere_stops_the_answer(known, word, data):
    words = known[0].split()
    words.insert(data.draw(st.integers(0, len(words))), word)
    assert interpret(" ".join(words)) is None


def test_a_choice_is_remembered_across_spellings_but_not_meanings():
    assert wording("Serrated\xa0 POLYP.") == wording("serrated-polyp")
    assert len({wording(text) for text in [*DOUBTFUL, "adenoma"]}) == len(DOUBTFUL) + 1


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        *((answer.value, answer) for answer in Answer),
        ("Hyperplasic", Answer.HYPERPLASTIC),
        ("3_adenomas", Answer.ADENOMA),
        ("SSLs", Answer.SERRATED),
        ("suspected cancer", Answer.CANCER),
        ("cannot_assess", Answer.CANNOT_ASSESS),
        *((text, None) for text in ["3", "", "-", "adenoma_12", "polyps", "non-adenoma", "HP?"]),
    ],
)
def test_labels_and_folder_names(text, answer):
    assert answer_of(text) == answer
