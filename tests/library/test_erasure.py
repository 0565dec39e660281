import pytest
from sqlalchemy import select

from polypdesk.core import images
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.curation import groups
from polypdesk.core.errors import Forbidden, NotFound
from polypdesk.core.exports import stored
from polypdesk.core.exports.order import Order
from polypdesk.core.jobs.run import run
from polypdesk.core.library import editing, erasure
from polypdesk.db.tables import Base, Case, Frame, Image, Model, Read, Snapshot, SnapshotCase
from polypdesk.db.terms import Role, Source
from tests.exports.making import exported
from tests.harness.clinic import jpeg
from tests.harness.server import polypdesk
from tests.intake.sheets import import_pathology, labels
from tests.library.ward import Ward

SECRETS = [b"ZX-4471", b"quokka", b"wombat", b"numbat", b"echidna"]


@pytest.fixture
def ward(clinic):
    return Ward(clinic, "quokka1,ZX-4471,,1\nquokka2,zx-4471,,2\nother,P2,,1")


def everything(home):
    """Every file's name and bytes, which on SQLite include the database's, and every row."""
    found = [
        bytes(path.relative_to(home.path)) + path.read_bytes()
        for path in home.path.rglob("*")
        if path.is_file() and not path.name.endswith("-shm")
    ]
    with home.db.read() as session:
        rows = [session.execute(select(table)).all() for table in Base.metadata.sorted_tables]
    return b"\n".join([*found, repr([[*map(tuple, each)] for each in rows]).encode()])


def test_nothing_of_an_erased_patient_is_left_in_the_home_or_the_database(ward, clinic, home):
    ann, study = clinic.user("Ann", ward.study), ward.study
    for each in clinic.lease(ann, study).assignments:
        clinic.answer(ann, each, note="kept" if each.case_id == ward["other"].id else "wombat")
    sheet = "patient,jar,histology\nZX-4471,1,numbat\nZX-4471,9,echidna\nP2,1,TA"
    import_pathology(clinic, study, sheet)
    theirs = [ward.frames(name)[0].image_id for name in ("quokka1", "quokka2")]
    pictures = clinic.all(select(Image).where(Image.id.in_(theirs)))
    pixels = [images.thumbnail(home, image) for image in pictures]
    pixels += [home.image(image.sha256, image.format).read_bytes() for image in pictures]
    traces = [*SECRETS, *pixels, *(image.sha256.encode() for image in pictures)]
    clinic.do(editing.merge, OPERATOR, [ward["quokka1"].code, ward["quokka2"].code])
    job = clinic.do(stored.ask, OPERATOR, study, Order(identified=True))
    run(home, job.id, 1)
    export, _ = clinic.do(stored.download, OPERATOR, home, job.code)
    before = everything(home)
    assert all(trace in before for trace in traces)

    taken = erasure.erase(home, OPERATOR, study, patient=" zx-4471")

    after = everything(home)
    assert [trace[:20] for trace in traces if trace in after] == []
    assert not export.exists()
    assert (len(taken.case_ids), taken.reads) == (3, 2)
    assert labels(clinic, study) == {"other": "adenoma"}
    assert clinic.all(select(Read.note)) == ["kept"]
    assert images.view(home, *clinic.all(select(Image)))[0]


def test_erasure_marks_the_models_and_names_the_studies_that_hold_the_picture(ward, clinic, home):
    second = clinic.study("Second")
    clinic.files(second, {"copy.jpg": jpeg(0)})
    case = ward["quokka1"]
    with home.db.write() as session:
        session.add(snapshot := Snapshot(study_id=ward.study.id, sha256="0"))
        session.flush()
        frozen = {"snapshot_id": snapshot.id, "case_id": case.id, "source": Source.NONE}
        session.add(SnapshotCase(**frozen, group_id=case.id, contents={}))
        trained = {"study_id": ward.study.id, "snapshot_id": snapshot.id}
        session.add(Model(**trained, recipe={}, classes=[], metrics={}))
    taken = erasure.erase(home, OPERATOR, ward.study, case=case.code)
    assert (len(taken.case_ids), taken.other_studies) == (2, ["Second"])
    assert clinic.all(select(Snapshot.altered_by_erasure)) == [True]
    assert clinic.all(select(Model.trained_on_erased)) == [True]
    assert [bool(images.view(home, image)) for image in clinic.all(select(Image))] == [True] * 2


def test_a_group_that_an_erased_patient_held_together_falls_apart(clinic, home):
    ward = Ward(clinic, "a,P1,,\nb,P1,,\nc,P2,,\nd,P3,,\ne,P3,,\nf,P4,,\ng,P4,,")
    with home.db.write() as session:
        for name, other in "ac", "bd":
            image_id = ward.frames(name)[0].image_id
            session.add(Frame(case_id=ward[other].id, image_id=image_id, file="copy.jpg"))
        groups.regroup(session, ward.study)
    assert {ward[name].group_id for name in "abcde"} == {ward["a"].id}
    erasure.erase(home, OPERATOR, ward.study, patient="P1")
    d, f = ward["d"].id, ward["f"].id
    assert [ward[name].group_id for name in "cdefg"] == [None, d, d, f, f]


def test_part_of_an_id_or_a_lesser_role_erases_nobody(ward, clinic, home):
    for patient in ("ZX", "", " "):
        with pytest.raises(NotFound):
            erasure.erase(home, OPERATOR, ward.study, patient=patient)
    with pytest.raises(Forbidden):
        erasure.erase(home, clinic.user("Rex", role=Role.REVIEWER), ward.study, patient="P2")
    assert len(clinic.all(select(Case))) == 3


@pytest.mark.sqlite_only
def test_the_command_only_counts_until_it_is_told_yes(ward, clinic, settings):
    command = ["erase", "--study", "Pilot", "--patient", "ZX-4471"]
    assert "2 cases, 2 frames" in polypdesk(settings, *command).stdout
    assert len(clinic.all(select(Case))) == 3
    assert polypdesk(settings, *command, "--yes").returncode == 0
    assert clinic.all(select(Case.name)) == ["other"]


def test_cases_once_filed_under_the_patient_by_mistake_lose_the_id_and_no_more(clinic, home):
    ward = Ward(clinic, "a,ZX-4471,,\nb,ZX-4471,,\nc,ZX-4471,,\nd,ZX-4471,,")
    clinic.read(clinic.user("Ann", ward.study), ward.study)
    _, made = exported(clinic, ward.study)
    clinic.do(editing.merge, OPERATOR, [ward["a"].code, ward["b"].code])
    for name in "ac":
        clinic.do(editing.edit, OPERATOR, ward[name], name, editing.Details(patient="P2"))
    erasure.erase(home, OPERATOR, ward.study, patient="zx-4471")
    assert len(clinic.all(select(Read))) == 3
    assert b"ZX-4471" not in everything(home)
    _, again = exported(clinic, ward.study, snapshot=made.snapshot)
    assert (again.cases, "erased" in again.notes[0]) == (3, True)
