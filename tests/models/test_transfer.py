import io
import json
import zipfile

import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.models import registry, scores, testing, transfer
from polypdesk.core.report import Watch
from polypdesk.db.tables import Case, Model
from tests.harness.server import polypdesk
from tests.models.trained import labelled, tinted, trained_study


def scored(clinic, model, study):
    return clinic.do(scores.visible, OPERATOR, model, study.id).rows


def test_a_test_on_another_study_leaves_out_shared_groups(clinic, home, tiny_model):
    study, model = trained_study(clinic, tiny_model)
    other = clinic.study("Other")
    labelled(clinic, other, [0])
    resaved = io.BytesIO()
    Image.open(io.BytesIO(tinted("adenoma", 2))).save(resaved, "JPEG", quality=70)
    clinic.files(other, {"resaved.jpg": resaved.getvalue()})
    clinic.histology(clinic.all(select(Case).filter_by(name="resaved"))[0], "tubular adenoma")
    with pytest.raises(Refused, match="none can test it"):
        testing.run(home, OPERATOR, model, other, Watch())
    with pytest.raises(Refused, match="trained on that study"):
        testing.run(home, OPERATOR, model, study, Watch())

    fresh = labelled(clinic, other, range(1000, 1006))
    for _ in range(2):
        assert "2 cases" in testing.run(home, OPERATOR, model, other, Watch()).notes[0]
    rows = scored(clinic, model, other)
    assert list(rows.case_id) == [case.id for case in fresh]
    assert scores.summary(rows)["accuracy"] == 1
    assert len(scored(clinic, model, study)) == 30


@pytest.mark.sqlite_only
def test_an_imported_model_is_not_live_and_keeps_off_its_training_cases(
    clinic, home, settings, tiny_model, tmp_path
):
    trained_study(clinic, tiny_model)
    packed, command = tmp_path / "model.zip", ("model", "export", "1", "--study", "Pilot")
    assert polypdesk(settings, *command, packed).returncode == 0
    assert "File exists" in polypdesk(settings, *command, packed).stderr
    with zipfile.ZipFile(packed) as archive:
        assert archive.namelist() == ["README.md", "card.json", "model.safetensors"]
        assert b"Not a medical device" in archive.read("README.md")

    other = clinic.study("Other")
    cases = labelled(clinic, other, [0, 1, 1000, 1001, 1002])
    unseen = {case.id for case in cases if "-100" in case.name}
    model = transfer.take_in(home, OPERATOR, other, packed, Watch())
    assert clinic.do(registry.live_model, other) is None
    assert clinic.do(registry.heads, home, model, [c.id for c in cases]) == dict.fromkeys(unseen)
    testing.run(home, OPERATOR, model, other, Watch())
    assert set(scored(clinic, model, other).case_id) == unseen

    assert polypdesk(settings, "model", "promote", model.code, "--study", "Other").returncode == 0
    [listed] = json.loads(polypdesk(settings, "model", "list", "--study", "Other", "--json").stdout)
    assert (listed["live"], listed["imported"], listed["cases"]["accuracy"]) == (True, True, 1)


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("members", "cause"),
    [
        (None, "never a pickle"),
        ({"archive/data.pkl": b"a checkpoint"}, "holds one card.json"),
        ({"m/card.json": b"{}", "m/model.safetensors": b""}, "card.json is not valid"),
    ],
)
def test_what_is_not_a_model_is_refused_and_leaves_nothing(clinic, home, tmp_path, members, cause):
    path = tmp_path / "model.zip"
    path.write_bytes(b"not a zip")
    if members:
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
    with pytest.raises(Refused, match=cause):
        transfer.take_in(home, OPERATOR, clinic.study(), path, Watch())
    assert not clinic.all(select(Model))
    assert not list(home.scratch("").iterdir())
