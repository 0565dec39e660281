import hashlib
import json
from collections import defaultdict
from xml.etree import ElementTree

import pytest
from PIL import Image
from sqlalchemy import select

from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.agreement.cache import analyse
from polypdesk.core.agreement.selection import Selection
from polypdesk.core.curation import snapshots
from polypdesk.core.errors import NotFound, Refused
from polypdesk.core.exports.order import Filter, Format, Order
from polypdesk.core.exports.outlook import outlook
from polypdesk.core.library import erasure
from polypdesk.core.statistics.agreement import agreement
from polypdesk.db.tables import Frame
from polypdesk.db.terms import Answer, Light, Role, Source
from tests.exports.making import exported, files_of, table
from tests.harness.clinic import jpeg
from tests.intake.sheets import import_reads, tally
from tests.library.ward import Ward

WORDS = ("tubular adenoma", "hyperplastic polyp")


@pytest.fixture
def ward(clinic):
    """24 cases of 12 patients. Two have no label, and one is a cancer."""
    ward = Ward(clinic, "\n".join(f"c{n},p{n // 2},2019-03-14," for n in range(24)))
    for n in range(22):
        clinic.histology(ward[f"c{n}"], "adenocarcinoma" if n == 21 else WORDS[n // 2 % 2])
    return ward


def read_all(ward, clinic):
    answers = "TA", "HP", "SSL", "cannot assess"
    rows = [
        f"c{n},{reader},{level},{answers[(n // 2 + (n % k == 0) * k) % 4]}"
        for n in range(22)
        for reader, level, k in (("A", "expert", 5), ("B", "expert", 7), ("C", "novice", 3))
    ]
    import_reads(clinic, ward.study, "\n".join(["case,reader,level,label", *rows]))


@pytest.mark.sqlite_only
def test_an_imagefolder_keeps_patients_whole_and_numbers_its_classes_alike(ward, clinic):
    from torchvision.datasets import ImageFolder

    clinic.histology(ward["c20"], "sessile serrated lesion")
    out, made = exported(clinic, ward.study, Format.IMAGEFOLDER, identified=True)
    splits, cases = defaultdict(set), {ward[f"c{n}"].code: ward[f"c{n}"] for n in range(24)}
    for split in ("train", "validation", "test"):
        rows, opened = (
            table(out / split / "metadata.csv"),
            ImageFolder(out / split, allow_empty=True),
        )
        assert opened.classes == ["adenoma", "hyperplastic", "serrated"]
        assert sorted(opened.samples) == sorted(
            (str(out / split / row["file_name"]), opened.class_to_idx[cases[row["case"]].label])
            for row in rows
        )
        assert [row["case"] for row in rows] == sorted(row["case"] for row in rows) != []
        for row in rows:
            splits[cases[row["case"]].patient].add(split)
    assert [len(each) for each in splits.values()] == [1] * 11
    assert (made.cases, made.images) == (21, 21)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("format", [Format.PARQUET, Format.CVAT])
def test_checksums_and_croissant_cover_the_files(ward, clinic, format):
    files = files_of(exported(clinic, ward.study, format, identified=True)[0])
    sums = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    listed = [
        each for each in json.loads(files["croissant.json"])["distribution"] if "sha256" in each
    ]
    assert listed
    assert all(sums[each["contentUrl"]] == each["sha256"] for each in listed)


def test_a_snapshot_gives_the_same_files_whatever_happened_since(ward, clinic):
    read_all(ward, clinic)
    orders = [(Format.TABLE, True), (Format.TABLE, False), (Format.LABEL_STUDIO, True)]
    before = [exported(clinic, ward.study, format, identified=named) for format, named in orders]
    [name] = {made.snapshot for _, made in before}

    clinic.histology(ward["c0"], "sessile serrated lesion")
    import_reads(clinic, ward.study, "case,reader,level,label\nc1,A,expert,normal\nc22,D,novice,HP")
    clinic.do(lambda _, case: setattr(case, "patient", "another"), ward["c2"])
    clinic.do(lambda _, frame: setattr(frame, "light", Light.DYE), ward.frames("c3")[0])
    clinic.files(ward.study, {"new.jpg": jpeg(99)})

    for (format, named), (out, _) in zip(orders, before, strict=True):
        again, made = exported(clinic, ward.study, format, identified=named, snapshot=name)
        assert (made.snapshot, files_of(again)) == (name, files_of(out))
    changes = clinic.do(outlook, OPERATOR, ward.study, Order()).changes
    assert (changes.added, changes.removed, changes.relabelled, changes.with_new_reads) == (
        1,
        0,
        1,
        2,
    )
    assert exported(clinic, ward.study)[1].snapshot != name
    with pytest.raises(NotFound, match="no snapshot"):
        exported(clinic, clinic.study("Other"), snapshot=name)


def test_an_erased_patient_is_in_no_earlier_snapshot(ward, clinic, home):
    first = exported(clinic, ward.study)[1]
    erasure.erase(home, OPERATOR, ward.study, patient="p0")
    out, made = exported(clinic, ward.study, identified=True, snapshot=first.snapshot)
    assert {row["case"] for row in table(out / "cases.csv")} == {f"c{n}" for n in range(2, 24)}
    assert made.snapshot != first.snapshot
    assert "less an erased patient" in made.notes[0]


@pytest.mark.sqlite_only
def test_the_card_gives_the_agreement_pages_figures_and_the_counts(ward, clinic):
    read_all(ward, clinic)
    card = (exported(clinic, ward.study)[0] / "README.md").read_text()
    figures = agreement(clinic.do(analyse, OPERATOR, ward.study, Selection()).answers())
    [line] = [line for line in card.splitlines() if line.startswith("| All readers")]
    for each in (figures.fleiss_kappa, figures.krippendorff_alpha, figures.gwet_ac1):
        assert f"{each.value:.2f} ({each.low:.2f} to {each.high:.2f})" in line
    assert "| cancer | 1 | 1 |" in card
    assert "2 experts and 2 novices" in card


def test_a_filter_exports_what_the_page_counted(ward, clinic):
    for n in (0, 1, 2):
        clinic.do(lambda _, frame: setattr(frame, "light", Light.DYE), ward.frames(f"c{n}")[0])
    wanted = Filter(labels=(Answer.ADENOMA,), sources=(Source.HISTOLOGY,), lights=(Light.DYE,))
    seen = clinic.do(outlook, OPERATOR, ward.study, Order(filter=wanted))
    assert seen.counts == {(Answer.ADENOMA, Source.HISTOLOGY, None): 2}
    out, made = exported(clinic, ward.study, filter=wanted, identified=True)
    rows = table(out / "cases.csv")
    assert sorted(row["case"] for row in rows) == ["c0", "c1"]
    frozen = clinic.do(outlook, OPERATOR, ward.study, Order(snapshot=made.snapshot))
    assert frozen.counts == {(Answer.ADENOMA, Source.HISTOLOGY, rows[0]["split"]): 2}
    with pytest.raises(Refused, match="No chosen case"):
        exported(clinic, ward.study, Format.IMAGEFOLDER, filter=Filter(labels=(Answer.CANCER,)))


@pytest.mark.sqlite_only
def test_counts_tell_an_admin_who_reads_nothing_of_the_cases_ahead(ward, clinic):
    exported(clinic, ward.study)
    clinic.histology(ward["c0"], "sessile serrated lesion")
    admin = clinic.user("Ada", ward.study, role=Role.ADMIN)
    orders = Order(), Order(filter=Filter(labels=(Answer.CANCER,)))
    for seen in (clinic.do(outlook, admin, ward.study, order) for order in orders):
        assert (seen.counts, seen.left_out, seen.masked) == ({}, 0, 24)
        assert (seen.changes.relabelled, seen.changes.removed) == (0, 0)


@pytest.mark.sqlite_only
def test_a_models_snapshot_can_be_exported(ward, clinic):
    name = snapshots.name_of(clinic.do(snapshots.freeze, OPERATOR, ward.study))
    assert exported(clinic, ward.study, snapshot=name)[1].snapshot == name


@pytest.mark.sqlite_only
def test_label_studio_tasks_hold_every_read_and_import_as_the_same_reads(ward, clinic):
    read_all(ward, clinic)
    import_reads(
        clinic,
        ward.study,
        "case,reader,level,label,round,aided,nice,flagged\nc1,A,expert,normal,2,yes,2,yes",
    )
    out, made = exported(clinic, ward.study, Format.LABEL_STUDIO, labels_only=True)
    assert (made.images, (out / "images").exists()) == (0, False)
    tasks = json.loads((out / "tasks.json").read_bytes())
    controls = {each.get("name") for each in ElementTree.parse(out / "labeling-config.xml").iter()}
    results = [r for task in tasks for each in task["annotations"] for r in each["result"]]
    assert {name for r in results for name in (r["from_name"], r["to_name"])} <= controls
    assert tally(import_reads(clinic, ward.study, (out / "tasks.json").read_bytes())) == (0, 67, 0)
    empty = clinic.study("Empty")
    assert tally(import_reads(clinic, empty, (out / "tasks.json").read_bytes())) == (67, 0, 0)

    def reads(study, **options):
        rows = table(exported(clinic, study, **options)[0] / "reads.csv")
        columns = "case", "level", "label", "round", "aided", "nice", "flagged"
        return sorted([row[column] for column in columns] for row in rows)

    assert reads(empty, identified=True) == reads(ward.study)


@pytest.mark.sqlite_only
def test_identified_images_keep_their_names_and_bytes(clinic, home):
    ward = Ward(clinic, "décran <1>,p1,,\ndécran <1>,p1,,")
    out, _ = exported(clinic, ward.study, Format.CVAT, identified=True)
    images = ElementTree.parse(out / "annotations.xml").findall("image")
    stored = {path.read_bytes() for path in (home.path / "images").rglob("*.jpeg")}
    assert {(out / "images" / each.get("name")).read_bytes() for each in images} == stored
    assert len(images) == len(clinic.all(select(Frame))) == 2
    for each in images:
        assert each.get("name").startswith("décran_1_.")
        assert Image.open(out / "images" / each.get("name")).width == int(each.get("width"))


def test_orders_that_contradict_themselves_are_refused():
    with pytest.raises(Refused, match="cannot be identified"):
        Order(Format.BLIND, identified=True)
    with pytest.raises(Refused, match="not both"):
        Order(snapshot="0" * 12, filter=Filter(labels=(Answer.ADENOMA,)))
