from datetime import date

from polypdesk.core.tables.histology import read_histology


def test_rows_still_waiting_are_skipped_and_nameless_ones_refused(saved):
    text = (
        "MRN,Procedure date,Pot,Site,Diagnosis\n"
        ",2024-03-25,C,,HP\n"
        "007,2024-03-25,A,sigmoid,Tubular ADENOMA.\n"
        "007,2024-03-25,B,rectum,-\n"
    )
    parsed = read_histology(saved(text))
    assert parsed.rows == [(3, None, "007", date(2024, 3, 25), "A", "sigmoid", "Tubular ADENOMA.")]
    assert parsed.refused == [(2, '"HP" has neither a case nor a patient; fill one in')]


def test_pathology_is_preferred_to_a_bare_diagnosis(saved):
    parsed = read_histology(saved("case,diagnosis,pathology\na,HP,SSL"))
    assert parsed.rows[0].text == "SSL"
