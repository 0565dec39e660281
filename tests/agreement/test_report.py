import csv
import io
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from polypdesk.core.agreement import methods, report
from polypdesk.core.agreement.exhibits import Heatmap
from polypdesk.core.reading.protocol import Preset
from polypdesk.db.terms import Answer
from polypdesk.pages.widgets import heatmap
from polypdesk.pages.widgets.agreement import charts
from polypdesk.pages.widgets.theme import COLOURS
from tests.agreement.desk import Desk
from tests.harness.server import polypdesk

HOSTILE = '=<a href="x">é</a>'
SPARSE = st.text("NAH?C...", min_size=4, max_size=4)


@pytest.mark.sqlite_only
@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(
    panel=st.dictionaries(st.sampled_from(["e1", "e2", "e3", "n1", "n2"]), SPARSE),
    histology=st.text("NAS..", max_size=4),
    selection=st.sampled_from(
        [{}, {"level": "novice"}, {"subject": "wasp"}, {"subject": "paris"}, {"polyps_only": True}]
    ),
)
def test_however_few_the_reads_everything_is_drawn_without_nan(clinic, panel, histology, selection):
    desk = Desk(clinic, name=f"Study {next(clinic._sequences)}")
    found = {"paris": "Is", "wasp_cloud": "yes", "wasp_shape": "yes", "confidence": "high"}
    for reader, answers in panel.items():
        desk.enter(reader, answers, findings=found)
        desk.enter(reader, answers[::-1], findings=found, round=2)
    read = [any(each[n] != "." or each[3 - n] != "." for each in panel.values()) for n in range(4)]
    desk.histology("".join(x if read[n] else "." for n, x in enumerate(histology)))
    analysis = desk.analysis(**selection)
    json.dumps(report.summary(analysis), allow_nan=False)
    for content in report.files(analysis, COLOURS).values():
        assert not re.search(rb"\b(nan|inf|None(?! of))\b", content)
    for name in report.SECTIONS:
        for exhibit in report.section(analysis, name):
            draw = heatmap.contents if isinstance(exhibit, Heatmap) else charts.intervals
            json.dumps(draw(exhibit), allow_nan=False)
            for cell in getattr(exhibit, "cells", ()):
                assert exhibit.cases(*cell)


@pytest.mark.sqlite_only
def test_readers_are_named_only_when_asked_and_then_as_text(clinic):
    desk = Desk(clinic, name="<i>Pilot</i>")
    desk.panel(**{HOSTILE: "AHA", "e2": "AHH"})
    desk.histology("AHA")
    anonymous = report.files(desk.analysis(identified=False), COLOURS)
    assert not any("é".encode() in content for content in anonymous.values())
    assert b"Reader 1 (expert)" in anonymous["pairs.csv"]

    named = report.files(desk.analysis(), COLOURS)
    page = named["report.html"].decode()
    assert "&lt;a href=" in page
    assert not re.search(r"<(a|i|script|img|link)\b|url\(|@import", page)
    [pair] = csv.DictReader(io.StringIO(named["pairs.csv"].decode("utf-8-sig")))
    assert pair["Other reader"] == f"'{HOSTILE} (expert)"
    assert float(pair["Cohen's kappa"]) == pytest.approx(0.4)
    assert float(pair["Cohen's kappa low"]) < 0.4 < float(pair["Cohen's kappa high"])


@pytest.mark.sqlite_only
def test_the_methods_claim_blinding_and_a_protocol_only_for_reads_made_here(clinic):
    desk = Desk(clinic, frames=2, preset=Preset.READER_STUDY, fields=("sano",))
    desk.enter("e1", "AH")
    imported = methods.paragraph(desk.analysis())
    assert "Whether the imported reads were blind and independent is not recorded" in imported
    assert "before its reader had been shown" not in imported

    clinic.read(clinic.user("e2", desk.study), desk.study, Answer.ADENOMA)
    both = methods.paragraph(desk.analysis(polyps_only=True))
    for fact in (
        "2 experts and 0 novices",
        "2 reads followed version 2 of the protocol. Each case is read by every expert",
        "asked for the diagnosis, Sano",
        "before its reader had been shown",
        "limited to polyps",
        "optimistic",
    ):
        assert fact in both


def test_the_command_prints_the_pages_numbers(clinic, settings, tmp_path):
    desk = Desk(clinic)
    desk.panel(e1="AAHHS", e2="AHHHS", n1="ASHAS")
    desk.histology("AAHH")
    out = tmp_path / "out"
    done = polypdesk(settings, "agreement", "--study", "Pilot", "--json", "--out", out)
    printed = json.loads(done.stdout)
    assert {key: list(figures) for key, figures in printed.items()} == {
        key: ["fleiss_kappa", "krippendorff_alpha", "gwet_ac1", "accuracy"]
        for key in ("all", "expert", "novice")
    }
    kappa = desk.agreement("expert").fleiss_kappa
    expected = {"value": kappa.value, "low": kappa.low, "high": kappa.high}
    assert printed["expert"]["fleiss_kappa"] == pytest.approx(expected)
    assert printed["expert"]["accuracy"]["value"] == 7 / 8
    assert printed["novice"]["fleiss_kappa"] == {"value": None, "low": None, "high": None}
    assert "optimistic" in done.stderr
    assert f"{kappa.value:.3f}" in (out / "report.html").read_text("utf-8")


@pytest.mark.sqlite_only
def test_the_command_prints_tables_and_names_what_it_refuses(clinic, settings, tmp_path):
    Desk(clinic).panel(**{"[red]x": "AAHH", "e2": "AHHH"})
    shown = polypdesk(settings, "agreement", "--study", "Pilot", "--identified").stdout
    assert "Raw agreement: 75.0%" in shown
    assert "[red]x (expert)" in shown
    (tmp_path / "pairs.csv").write_text("mine")
    for options, cause in (("--since", "yesterday"), "since"), (("--out", tmp_path), "exists"):
        refused = polypdesk(settings, "agreement", "--study", "Pilot", *options)
        assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert cause in refused.stderr
    assert (tmp_path / "pairs.csv").read_text() == "mine"
