"""Importing stills and video by the command."""

from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import select

from benchmarks import label_studio, meter
from benchmarks.figures import Figure, Options
from benchmarks.filling import empty_clinic
from benchmarks.footage import write_procedure, write_stills
from polypdesk.db.tables import Clip
from tests.harness.clinic import Clinic

STILLS, PEER_STILLS, SECONDS = 3000, 1000, 120
UPLOAD = 100  # the most files that the peer takes in one request


def measure(options: Options) -> Iterator[Figure]:
    with empty_clinic("sqlite") as clinic:
        count, folder = options.scaled(STILLS), clinic.home.path.with_name("stills")
        write_stills(folder, count)
        cost = _import(clinic, folder)
        assert cost.json()["added"] == count
        peer = {}
        if options.label_studio:
            theirs = _peer(label_studio.shared(options.label_studio), folder)
            peer = {"peer": label_studio.NAME, "theirs": theirs}
        job, rate = f"Import {count:,} JPEGs of 1920x1080", count / cost.seconds
        yield Figure(job, rate, "files/s", 300, cost.megabytes, more_is_better=True, **peer)

        seconds, path = options.scaled(SECONDS), clinic.home.path.with_name("procedure.mp4")
        write_procedure(path, seconds)
        cost = _import(clinic, path)
        job, rate = f"Scan {seconds} s of 1080p H.264", sum(clinic.all(select(Clip.seconds)))
        rate /= cost.seconds
        yield Figure(job, rate, "x real time", 5, cost.megabytes, more_is_better=True)


def _import(clinic: Clinic, path: Path) -> meter.Cost:
    return meter.command(clinic.home.settings, "import", "frames", path, "--study", "S", "--json")


def _peer(peer: label_studio.LabelStudio, folder: Path) -> float:
    """The quicker of its two ways: an upload, or listing a folder on the server."""
    paths, project = sorted(folder.iterdir())[:PEER_STILLS], peer.project()
    (served := peer.root / "stills").mkdir()
    for path in paths:
        (served / path.name).symlink_to(path)
    listed = {"project": project, "path": str(served), "use_blob_urls": True}
    storage = peer.post("/api/storages/localfiles/", listed)["id"]
    with meter.watching(peer.process.pid) as listing:
        peer.post(f"/api/storages/localfiles/{storage}/sync")
    with meter.watching(peer.process.pid) as uploading:
        for start in range(0, len(paths), UPLOAD):
            files = {p.name: (p.name, p.read_bytes()) for p in paths[start : start + UPLOAD]}
            peer.post(f"/api/projects/{project}/import", files=files)
    assert peer.client().get(f"/api/projects/{project}/").json()["task_number"] == 2 * len(paths)
    return len(paths) / min(listing.seconds, uploading.seconds)
