import subprocess
import sys

import pytest

from polypdesk.core import scratch
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.library.erasure import erase
from tests.harness.server import environment, until
from tests.models.trained import labelled

pytestmark = pytest.mark.sqlite_only

DIES_AT_WORK = """
import os
from polypdesk.core import home, scratch, settings
with scratch.workplace(home.locate_home(settings.Settings()), "classify") as folder:
    (folder / "file").write_text("a patient's picture")
    os._exit(0)
"""


def abandoned(home):
    subprocess.run([sys.executable, "-c", DIES_AT_WORK], env=environment(home.settings), check=True)
    [file] = home.scratch("").glob("classify*/file")
    return file


def test_erasure_takes_what_a_dead_process_left_and_spares_work_under_way(clinic, home):
    study = clinic.study()
    [case] = labelled(clinic, study, [0])
    file = abandoned(home)
    with scratch.workplace(home, "classify") as folder:
        erase(home, OPERATOR, study, case=case.code)
        assert (folder.exists(), file.exists()) == (True, False)
    assert not list(home.scratch("").iterdir())


def test_a_running_server_removes_what_a_dead_process_left(home, request):
    file = abandoned(home)
    request.getfixturevalue("server")
    until(lambda: not file.parent.exists())
