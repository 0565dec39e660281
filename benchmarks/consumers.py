"""Opening each export with the tool that it is meant for.

The frames of a folder get simulated patients, labels, reads and boxes. `datasets` and `mlcroissant`
must be installed beside Polypdesk. Label Studio is started on loopback, with its telemetry off.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import httpx
from sqlalchemy import select

from benchmarks.filling import CLASSES, empty_clinic
from benchmarks.label_studio import LabelStudio
from polypdesk.core.exports.order import Format
from polypdesk.db.tables import Case, Read, Study
from tests.exports.making import exported
from tests.harness.clinic import Clinic
from tests.intake.sheets import import_reads, tally

BOX = {"frame": 0, "x": 20, "y": 30, "width": 40, "height": 30}


def simulate(clinic: Clinic, frames: Path) -> Study:
    """Every fifth case has two frames, and a patient has two cases."""
    study, paths = clinic.study(fields=("confidence",)), sorted(frames.iterdir())
    cases = [number - (number % 6 == 5) for number in range(len(paths))]
    manifest = clinic.home.path.with_name("manifest.csv")
    with manifest.open("w", newline="") as file:
        rows = [(p.name, f"{n:03}", n // 2) for p, n in zip(paths, cases, strict=True)]
        csv.writer(file).writerows([("file", "case", "patient"), *rows])
    clinic.files(study, {path.name: path.read_bytes() for path in paths}, manifest=manifest)
    answers = {
        case.id: CLASSES[1 + int(case.patient or 0) % 3] for case in clinic.all(select(Case))
    }
    for name in ("First reader", "Second reader"):
        more = {"findings": {"confidence": "high"}, "boxes": [BOX], "seconds": 4.5}
        clinic.read(clinic.user(name, study), study, answers, **more)
    return study


def imagefolder(out: Path, cache: Path, images: int) -> None:
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": str(cache)}
    import datasets
    from torchvision.datasets import ImageFolder

    datasets.disable_progress_bars()
    loaded, splits = datasets.load_dataset(str(out)), defaultdict(set)
    assert list(loaded) == ["train", "validation", "test"]
    for split, rows in loaded.items():
        folder = ImageFolder(out / split, allow_empty=True)
        theirs = sorted((folder.classes[label], image.size) for image, label in folder)
        names = rows.features["label"].names
        assert theirs == sorted((names[row["label"]], row["image"].size) for row in rows)
        for group in rows["group"]:
            splits[group].add(split)
    sizes = {split: len(rows) for split, rows in loaded.items()}
    assert sum(sizes.values()) == images
    twice = sum(len(each) > 1 for each in splits.values())
    print(f"datasets {datasets.__version__} and ImageFolder agree on {sizes}")
    print(f"groups in two splits: {twice} of {len(splits)} (target 0)")


def croissant(out: Path, format: Format, rows: dict[str, int]) -> None:
    import mlcroissant

    command = [sys.executable, "-m", "mlcroissant.scripts.validate"]
    checked = subprocess.run(
        [*command, "--jsonld", out / "croissant.json"], capture_output=True, text=True, check=True
    )
    dataset = mlcroissant.Dataset(out / "croissant.json")
    loaded = [len(list(dataset.records(each.uuid))) for each in dataset.metadata.record_sets]
    assert set(loaded) <= set(rows.values())
    said = checked.stderr.strip().splitlines()
    print(f"mlcroissant validate, {format}: {' '.join(said).rpartition('] ')[2]} Records: {loaded}")
    assert len(said) == 1, said


def through_label_studio(client: httpx.Client, out: Path, images: Path) -> tuple[list, int]:
    """Follow the card's steps. Returns the tasks as Label Studio holds them, and the project."""
    setup = {"title": out.name, "label_config": (out / "labeling-config.xml").read_text()}
    project = client.post("/api/projects/", json=setup).raise_for_status().json()["id"]
    storage = {"project": project, "path": str(images)}
    client.post("/api/storages/localfiles/", json=storage).raise_for_status()
    with (out / "tasks.json").open("rb") as file:
        sent = client.post(f"/api/projects/{project}/import", files={"tasks.json": file})
    assert sent.is_success, sent.text
    tasks = client.get(f"/api/projects/{project}/export?download_all_tasks=true").json()
    for address in (address for task in tasks for address in task["data"]["images"]):
        assert client.get(address).content == (images / address.rpartition("/")[2]).read_bytes()
    return tasks, project


def round_trips(clinic: Clinic, study: Study, program: Path, labelled: Path, blind: Path) -> None:
    reads = clinic.all(select(Read))
    with LabelStudio(program, labelled) as peer:
        client = peer.client()
        tasks, _ = through_label_studio(client, labelled, labelled / "images")
        back = tally(import_reads(clinic, study, json.dumps(tasks)))
        assert back == (0, len(reads), 0), back
        print(f"Label Studio took {len(tasks)} tasks with images, and gave back {len(reads)} reads")

        unread, project = through_label_studio(client, blind, labelled / "images")
        drawn = {task["data"]["case"]: task["annotations"][0]["result"] for task in tasks}
        for task in unread:
            result = [r for r in drawn[task["data"]["case"]] if r["from_name"] in ("label", "box")]
            address = f"/api/tasks/{task['id']}/annotations/"
            client.post(address, json={"result": result}).raise_for_status()
        answers = client.get(f"/api/projects/{project}/export").content
    assert tally(import_reads(clinic, study, answers)) == (len(unread), 0, 0)
    ours = {read.case_id: (read.answer, read.boxes) for read in reads}
    home = clinic.all(select(Read).where(Read.id > max(read.id for read in reads)))
    right = sum(ours[read.case_id] == (read.answer, read.boxes) for read in home)
    print(f"blind reads from Label Studio on the right case and pixels: {right} of {len(unread)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path, help="A folder of 30 or more pictures.")
    parser.add_argument("--label-studio", type=Path, help="The label-studio program.")
    options = parser.parse_args()
    with empty_clinic("sqlite") as clinic:
        study = simulate(clinic, options.frames)
        made = {format: exported(clinic, study, format) for format in Format}
        out, outcome = made[Format.IMAGEFOLDER]
        imagefolder(out, out.with_name("cache"), outcome.images)
        for format, (out, outcome) in made.items():
            croissant(out, format, outcome.rows)
        if options.label_studio:
            folders = made[Format.LABEL_STUDIO][0], made[Format.BLIND][0]
            round_trips(clinic, study, options.label_studio.resolve(), *folders)
