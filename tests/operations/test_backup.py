import json
import shutil
import zipfile

import pytest
from sqlalchemy import inspect, select, text

from polypdesk.core.accounts import sign_ins
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.errors import Refused
from polypdesk.core.home import locate_home, open_home
from polypdesk.core.library import erasure
from polypdesk.core.models import registry
from polypdesk.core.operations.archive import MANIFEST
from polypdesk.core.operations.backup import back_up
from polypdesk.core.operations.check import check
from polypdesk.core.operations.restore import restore
from polypdesk.core.report import Watch
from polypdesk.db import migrate
from polypdesk.db.tables import Base, Case, Clip, Image, Job, Model, Read, SignIn
from polypdesk.db.terms import JobState
from tests.harness.clinic import Clinic
from tests.harness.server import PASSWORD, polypdesk
from tests.media.footage import video

NOTE = 'é "quoted"\t\\N\nsecond line \u2028 🙂'
CHANGED_BY_RESTORE = {"sign_ins", "links", "workers", "jobs", "audit_events"}
LATER = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "9000", "{last}"
def upgrade():
    sqlite = op.get_bind().dialect.name == "sqlite"
    with op.batch_alter_table("cases", recreate="always" if sqlite else "auto") as cases:
        cases.add_column(sa.Column("ward", sa.Text, server_default="east"))
"""


@pytest.fixture
def study(clinic):
    study = clinic.study()
    clinic.histology(clinic.cases(study, 3)[0], "tubular adenoma")
    clinic.read(clinic.user("Zoë", study), study, note=NOTE)
    return study


@pytest.fixture
def file(home, study, tmp_path):
    back_up(home, OPERATOR, tmp_path / "backup.zip", Watch())
    return tmp_path / "backup.zip"


@pytest.fixture
def later_release(monkeypatch, tmp_path):
    """Call it to add a migration, which on SQLite rebuilds the table that owns the reads."""

    def release():
        folder = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/9000_later.py").write_text(LATER.format(last=migrate.revisions()[-1]))
        monkeypatch.setattr(migrate, "MIGRATIONS", folder)

    return release


def rows(home):
    tables = [each for each in Base.metadata.sorted_tables if each.name not in CHANGED_BY_RESTORE]
    with home.db.read() as session:
        return {
            table.name: session.execute(select(table).order_by(*table.primary_key)).all()
            for table in tables
        }


def files(home):
    paths = [
        path for name in ("images", "clips", "models") for path in (home.path / name).rglob("*")
    ]
    return {path.relative_to(home.path): path.read_bytes() for path in paths if path.is_file()}


def test_a_backup_moves_everything_to_the_other_database(
    clinic, home, study, backend, new_settings, tmp_path
):
    clinic.files(study, {"clip.mp4": video(2)})
    [erased] = clinic.cases(study, 1)
    erasure.erase(home, OPERATOR, study, case=erased.code)
    with home.db.write() as session:
        session.add(model := Model(study_id=study.id, recipe={}, classes=[], metrics={"a": None}))
    registry.folder(home, model).mkdir(parents=True)
    (registry.folder(home, model) / "model.safetensors").write_bytes(b"weights")
    sign_ins.sign_in(home, "Zoë", PASSWORD, address="")
    other = new_settings("postgresql" if backend == "sqlite" else "sqlite")

    assert polypdesk(home.settings, "backup", tmp_path / "b").stderr == ""
    assert polypdesk(other, "restore", tmp_path / "b").stderr == ""

    restored = Clinic(open_home(other))
    assert rows(restored.home) == rows(home)
    assert files(restored.home) == files(home)
    assert {path.stat().st_mode & 0o077 for path in [tmp_path / "b", *other.home.rglob("*")]} == {0}
    assert not restored.all(select(SignIn))
    assert set(restored.all(select(Job.state))) == {JobState.FAILED}
    assert sign_ins.sign_in(restored.home, "Zoë", PASSWORD, address="")
    # The audit trail names the erased case by its id, which must stay unused.
    [new] = restored.cases(restored.study("Another"), 1)
    assert new.id > erased.id


def test_a_backup_is_of_one_moment_and_starts_over_after_an_erasure(
    clinic, home, study, backend, new_settings, tmp_path
):
    reader, doomed = clinic.user("late", study), clinic.all(select(Case))[0]

    class Busy(Watch):
        steps, erased = 0, False

        def step(self, done, doing):
            self.steps += 1
            if self.erased and "database" in doing and done > 0.1 and not clinic.all(late):
                clinic.cases(study, 1, "late")
                clinic.read(reader, study)
            if "frames" in doing and not self.erased:
                self.erased = erasure.erase(home, OPERATOR, study, case=doomed.code)

    late = select(Case).where(Case.name.startswith("late"))
    assert not back_up(home, OPERATOR, tmp_path / "b", Busy()).unreadable
    restore(settings := new_settings(backend), tmp_path / "b", Watch())
    restored = Clinic(open_home(settings))
    assert (len(clinic.all(select(Read))), len(restored.all(select(Read)))) == (5, 2)
    checked = check(restored.home, Watch())
    assert (checked.images, checked.problems, checked.strays) == (2, [], [])
    assert [path.name for path in tmp_path.glob("b*")] == ["b"]


def rewritten(file, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(file.with_name("changed.zip"), "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.with_name("changed.zip").read_bytes()


def bad_archives(file):
    whole = file.read_bytes()
    at = whole.index(b"\xff\xd8\xff\xe0") + 500

    def renamed(name):
        return lambda members: members.update({name: members.pop(an_image(members))})

    def an_image(members):
        return next(name for name in members if name.startswith("images/"))

    def edited(name, old, new):
        return lambda members: members.update({name: members[name].replace(old, new)})

    yield "cut short", b""
    yield "cut short", whole[: len(whole) // 2]
    yield "altered", whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for cause, change in [
        ("does not belong", renamed("images/../../escaped")),
        ("does not belong", renamed("polypdesk.sqlite")),
        ("list of files", lambda members: members.pop(an_image(members))),
        ("lacks a part", lambda members: members.pop("tables/reads.jsonl")),
        ("fit together|refused its", lambda members: members.update({"tables/users.jsonl": b""})),
        ("fit together", edited("tables/images.jsonl", b'"jpeg"', b'"/../../escaped"')),
        ("not those of its version", edited(MANIFEST, b'"note"', b'"note); --"')),
        ("newer Polypdesk", edited(MANIFEST, b'"revision":"0', b'"revision":"9')),
    ]:
        yield cause, rewritten(file, change)


def test_a_bad_archive_is_refused_and_leaves_nothing(file, backend, new_settings, tmp_path):
    settings = new_settings(backend)
    settings.home.mkdir()
    for cause, data in bad_archives(file):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(Refused, match=cause):
            restore(settings, tmp_path / "bad", Watch())
        assert not list(settings.home.iterdir()), cause
    assert not list(tmp_path.rglob("escaped"))
    with locate_home(settings).db.read() as session:
        assert not inspect(session.connection()).get_table_names()


def test_restore_takes_a_home_that_was_only_started_and_spares_one_in_use(
    home, file, backend, new_settings
):
    before = rows(home)
    with pytest.raises(Refused, match="database is in use"):
        restore(home.settings, file, Watch())
    with pytest.raises(Refused, match="already exists"):
        back_up(home, OPERATOR, file, Watch())
    started = open_home(new_settings(backend))
    restore(started.settings, file, Watch())
    assert rows(started) == rows(home) == before


def test_a_later_release_backs_up_before_migrating_and_restores_old_backups(
    clinic, home, study, file, backend, new_settings, later_release, monkeypatch
):
    before, [old, *_] = rows(home), clinic.all(select(Case))
    [newer] = clinic.cases(study, 1)
    latest = rows(home)
    later_release()

    for _ in range(2):
        assert rows(open_home(home.settings)) == latest
    [kept] = (home.path / "backups").glob("*.zip")
    restore(settings := new_settings(backend), file, Watch())
    assert rows(restored := open_home(settings)) == before
    assert set(Clinic(restored).all(text("SELECT ward FROM cases"))) == {"east"}

    def listed(home, case):
        taken = erasure.erase(home, OPERATOR, study, case=case.code)
        return [line.partition(", ")[0] for line in taken.backups(home)]

    assert listed(home, newer) == [str(kept)]
    assert listed(restored, old).count(str(file)) == 1
    file.unlink()
    assert [line[:13] for line in listed(home, old)] == [str(kept)[:13], "1 backup made"]

    monkeypatch.undo()
    restore(settings := new_settings(backend, "rolled back"), kept, Watch())
    assert rows(open_home(settings)) == latest


@pytest.mark.sqlite_only
def test_check_names_each_lost_or_altered_file_and_its_cases(clinic, home, study, tmp_path):
    clinic.files(study, {"clip.mp4": video(2)})
    assert polypdesk(home.settings, "check").stdout.endswith("0 problems.\n")
    paths = [home.image(each.sha256, each.format) for each in clinic.all(select(Image))]
    paths[0].unlink()
    paths[1].write_bytes(paths[2].read_bytes())
    paths[-1].write_bytes(paths[-1].read_bytes()[:200])
    paths[2].with_name("stray.jpeg").touch()
    (home.clip(clinic.all(select(Clip.code))[0]) / "source").write_bytes(b"other")

    run = polypdesk(home.settings, "check", "--json")

    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    said = json.loads(run.stdout)
    problems = {each["file"].rpartition("/")[2]: each for each in said["problems"]}
    assert len(problems) == 4
    assert all(each["cases"] for each in problems.values())
    assert problems[paths[0].name]["reason"] == "It is missing."
    assert problems[paths[1].name]["reason"] == "It does not match its hash."
    assert said["strays"] == [f"images/{paths[2].parent.name}/stray.jpeg"]
    run = polypdesk(home.settings, "backup", tmp_path / "b")
    assert (run.returncode, "lacks 1 file" in run.stderr) == (1, True)


def test_a_backup_of_the_wrong_folder_fails(new_settings, tmp_path):
    run = polypdesk(new_settings("sqlite"), "backup", tmp_path / "b")
    assert (run.returncode, (tmp_path / "b").exists()) == (1, False)
    assert "Set POLYPDESK_HOME" in run.stderr
