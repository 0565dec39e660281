import subprocess

import pytest
from sqlalchemy import text

from tests.harness.server import POLYPDESK, environment, polypdesk


@pytest.mark.sqlite_only
def test_a_name_beyond_the_terminals_alphabet_is_printed_escaped(settings, tmp_path):
    sheet = tmp_path / "reads.csv"
    sheet.write_text("case,reader,level,label\na,Müller,expert,adenoma\n", "utf-8")
    printed = subprocess.check_output(
        [POLYPDESK, "import", "reads", sheet, "--study", "Pilot"],
        env=environment(settings) | {"PYTHONIOENCODING": "ascii"},
    )
    assert rb"M\xfcller" in printed


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", ["frames", "reads"])
def test_a_path_that_the_system_refuses_is_named_in_one_line(settings, kind):
    result = polypdesk(settings, "import", kind, "x" * 300, "--study", "Pilot")
    [line] = result.stderr.splitlines()
    assert (result.returncode, line.endswith("xx: File name too long.")) == (1, True)


@pytest.mark.sqlite_only
def test_a_database_that_fails_is_named_in_one_line(home):
    with home.db.write() as session:
        session.execute(text("DROP TABLE audit_events"))
    result = polypdesk(home.settings, "study", "add", "Pilot")
    assert result.stderr == "The database failed: no such table: audit_events\n"
