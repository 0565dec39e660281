"""benchmarks/crashes.py, cut short."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.crashes import PRIVATELY, kills


@pytest.mark.sqlite_only
def test_no_acknowledged_read_is_lost_to_a_kill(clinic):
    acknowledged, *rest = kills(clinic, 1, seed=0)
    assert acknowledged
    assert rest == [0, 0, 0, "passes"]


def test_no_acknowledged_read_is_lost_to_a_full_disk(tmp_path):
    mount = [*PRIVATELY, "mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("This machine does not let a user mount a small disk of their own")
    command = [sys.executable, "-m", "benchmarks.crashes", "--only", "disk-sqlite"]
    run = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert " 0 lost, 0 stored twice; 0 imported cases missing; check passes (" in run.stdout, (
        run.stderr
    )
