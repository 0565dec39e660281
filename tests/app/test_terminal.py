import subprocess

import pytest

from tests.harness.server import POLYPDESK, environment


@pytest.mark.sqlite_only
def test_a_name_beyond_the_terminals_alphabet_is_printed_escaped(settings, tmp_path):
    sheet = tmp_path / "reads.csv"
    sheet.write_text("case,reader,level,label\na,Müller,expert,adenoma\n", "utf-8")
    printed = subprocess.check_output(
        [POLYPDESK, "import", "reads", sheet, "--study", "Pilot"],
        env=environment(settings) | {"PYTHONIOENCODING": "ascii"},
    )
    assert rb"M\xfcller" in printed
