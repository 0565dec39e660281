import re
from pathlib import Path

import pytest
from sqlalchemy import select

from polypdesk.core import studies
from polypdesk.core.accounts.users import find_user
from polypdesk.core.curation import histology
from polypdesk.core.curation.doubts import Doubt
from polypdesk.core.home import open_home
from polypdesk.core.intake import pathology
from polypdesk.core.library import videos
from polypdesk.core.models import automatic, readiness
from polypdesk.core.practice import curves
from polypdesk.core.review import queue
from polypdesk.core.settings import Settings
from polypdesk.db.tables import Case, Study, User
from tests.harness.clinic import Clinic
from tests.harness.server import Server, until


@pytest.mark.sqlite_only
def test_the_demo_has_something_for_every_page_and_leaves_nothing_behind(clinic):
    with Server(clinic.home.settings, "--demo") as server:
        said = server.log.read_text()
        [password], [folder] = re.findall(r"password (\S+)", said), re.findall(r"is in (.+)", said)
        assert "simulated" in server.client().get("/signin").text
        demo = Clinic(open_home(Settings(home=folder)))
        admin = demo.do(find_user, "demo admin")
        [study] = demo.do(studies.studies_of, admin)
        path = f"/api/studies/{study.code}"

        for name in ("demo admin", "demo expert", "demo novice"):
            assert server.client(name, password).post(f"{path}/lease").json()["cards"]
        assert server.client("demo novice", password).post(f"{path}/practice").json()["exercise"]
        assert len(demo.do(curves.learners, admin, study)) == 2
        assert demo.do(queue.count_waiting, admin, study) > 10
        doubts = {each for value in demo.all(select(Case.doubt)) for each in Doubt(value)}
        assert doubts >= {Doubt.SPLIT, Doubt.LESION, Doubt.CANCER, Doubt.FLAGGED}
        assert demo.do(histology.unknown_wordings, admin, study)
        assert demo.do(pathology.waiting_lines, admin, study)
        assert until(lambda: demo.do(videos.clips, admin, study), 90)
        assert demo.do(automatic.interval, study)
        assert demo.do(readiness.is_ready, study)
        assert "no model until you press Train" in said
        names = demo.all(select(Case.name)) + demo.all(select(User.name))
        assert all(name.startswith(("simulated", "demo")) for name in names)

        demo.home.db.engine.dispose()
        server.process.terminate()
        server.process.wait(30)
    assert not Path(folder).exists()
    assert clinic.all(select(Study)) == []
