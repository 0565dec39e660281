import json
import subprocess
import sys

import pytest
from sqlalchemy import select, text

from polypdesk.db.tables import Image
from polypdesk.db.terms import JobState
from tests.harness.clinic import jpeg
from tests.harness.server import until
from tests.jobs.test_worker import ended, order

SCRIPT = """
import logging, sys, threading, warnings
from polypdesk.core.operations import logs
logs.start("test")
name, library = sys.argv[1], logging.getLogger("library")
library.addHandler(logging.StreamHandler())
library.propagate = False
library.warning(f"Cannot read {name}")
library.error("Cannot read %s for %s, try %d", name, "job_0123456789abcdef", 2)
warnings.warn(name)
thread = threading.Thread(target=open, args=[name], name=name)
thread.start()
thread.join()
try:
    {}[name]
except KeyError as error:
    raise ValueError("A fixed text") from error
"""


def test_only_text_that_stands_in_the_source_is_logged():
    run = subprocess.run([sys.executable, "-c", SCRIPT, "Doe.jpg"], capture_output=True, text=True)
    assert "Doe" not in run.stderr
    composed, filled, warned, thread, uncaught = map(json.loads, run.stderr.splitlines())
    assert (composed["logger"], composed["at"]) == ("library", "<string>:8")
    assert filled["message"] == "Cannot read [withheld] for job_0123456789abcdef, try 2"
    assert warned["logger"] == "warnings.UserWarning"
    assert (thread["errors"][0]["type"], thread["errors"][0]["code"]) == ("FileNotFoundError", 2)
    assert [(each["type"], each["message"]) for each in uncaught["errors"]] == [
        ("ValueError", "A fixed text"),
        ("KeyError", "[withheld]"),
    ]


@pytest.mark.sqlite_only
def test_failures_of_the_server_and_of_a_job_are_json_and_name_no_file(clinic, home, server):
    study = clinic.study()
    clinic.cases(study, 1)
    clinic.user("reader", study)
    [image] = clinic.all(select(Image))
    home.image(image.sha256, image.format).unlink()
    client = server.client("reader")
    [card] = client.post(f"/api/studies/{study.code}/lease").json()["cards"]
    assert client.get(f"/api/tickets/{card['ticket']}/frames/0").status_code == 500
    with home.db.write() as session:
        fail = "SELECT RAISE(ABORT, 'Doe.jpg')"
        session.execute(text(f"CREATE TRIGGER fail BEFORE INSERT ON frames BEGIN {fail}; END"))
    job = order(clinic, study, {"Doe.jpg": jpeg(5)})
    assert ended(clinic, job).state == JobState.FAILED

    log = until(server.log.read_text).replace(server.first_link(), "")
    assert "Doe" not in log
    assert image.sha256 not in log
    entries = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    assert len(log.strip().splitlines()) - len(entries) == 5  # what serve prints as it starts
    assert {each["process"] for each in entries} == {"server", "worker", "job"}
    failures = {each["process"]: each for each in entries if "errors" in each}
    assert failures["job"]["message"] == f"{job.code} failed"
    assert failures["server"]["errors"][0]["type"] == "FileNotFoundError"
