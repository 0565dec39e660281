"""Importing stills and video, cutting a frame to its field, and the memory of a large upload."""

import argparse
import json
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median

import av
import psutil
from PIL import Image as Pillow
from sqlalchemy import select

from benchmarks.filling import DATABASES, empty_clinic
from polypdesk.core import images
from polypdesk.db.tables import Clip, Image
from polypdesk.db.terms import Role
from tests.harness.browser import chromium, visit
from tests.harness.clinic import Clinic
from tests.harness.server import Server, polypdesk
from tests.pixels.samples import encoded, panning, screen, textured_frame, write_video

HD = (1920, 1080)
RATE, LOOP_SECONDS = 25, 2


def write_stills(folder: Path, count: int) -> None:
    """Different 1920x1080 JPEGs of about 300 kB; every other one is a screen with a side panel."""
    folder.mkdir()
    scenes = [textured_frame(seed, (HD[0] + 400, HD[1] + 400)) for seed in range(8)]
    blank = screen(Pillow.new("RGB", (8, 8), "black"))
    field = screen(Pillow.new("RGB", (8, 8), "red")).split()[0].point(lambda v: 255 * (v == 255))

    def write(number: int) -> None:
        x, y = 20 * (number // 8 % 20), number // 160 * 17 % 400
        frame = scenes[number % 8].crop((x, y, x + HD[0], y + HD[1]))
        frame = Pillow.composite(frame, blank, field) if number % 2 else frame
        (folder / f"{number}.jpg").write_bytes(encoded(frame, quality=97))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(count)))


def write_procedure(path: Path, seconds: int, size: int = 0) -> None:
    """A loop of 1080p H.264 at up to 10 Mbit/s, brought to `size` by filler data."""
    loop = path.with_name("loop.mp4")
    frames = panning(0, RATE * LOOP_SECONDS, HD)
    options = {"crf": "1", "maxrate": "10M", "bufsize": "2M", "g": "50"}
    write_video(loop, frames, rate=RATE, options=options)
    with av.open(str(loop)) as source, av.open(str(path), "w") as out:
        given = source.streams.video[0]
        stream = out.add_stream_from_template(given)
        packets = [packet for packet in source.demux(given) if packet.size]
        for offset in range(0, seconds, LOOP_SECONDS):
            shift = round(offset / packets[0].time_base)
            for packet in packets:
                spare = size // (seconds * RATE) - packet.size
                filler = (
                    (spare + 2).to_bytes(4) + b"\x0c" + b"\xff" * spare + b"\x80" if size else b""
                )
                copy = av.Packet(bytes(packet) + filler)
                copy.pts, copy.dts = packet.pts + shift, packet.dts + shift
                copy.duration, copy.time_base = packet.duration, packet.time_base
                copy.is_keyframe, copy.stream = packet.is_keyframe, stream
                out.mux(copy)


def import_by_command(clinic: Clinic, path: Path) -> tuple[int, float, float]:
    """Files added, seconds and CPU seconds, from the command's start to its end."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = polypdesk(clinic.home.settings, "import", "frames", path, "--study", "S", "--json")
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode == 0, result.stderr
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(result.stdout)["added"], seconds, cpu


def stills(clinic: Clinic, work: Path, options: argparse.Namespace) -> None:
    if not options.stills:
        write_stills(work / "stills", options.count)
    added, seconds, cpu = import_by_command(clinic, options.stills or work / "stills")
    print(
        f"{added:,} stills ready to label: {added / seconds:.0f} a second (target 300); "
        f"{1000 * cpu / added:.1f} ms of CPU each"
    )
    framed = [each for each in clinic.all(select(Image)) if each.field[2] < each.width][:30]
    for when in ("first", "again") if framed else ():
        costs = []
        for image in framed:
            started = time.process_time()
            size = len(images.view(clinic.home, image)[0])
            costs.append(time.process_time() - started)
        print(f"Cutting to the field, {when}: {1000 * median(costs):.1f} ms of CPU, {size:,} bytes")


def video(clinic: Clinic, work: Path, options: argparse.Namespace) -> None:
    if not options.video:
        write_procedure(work / "procedure.mp4", options.seconds)
    _, seconds, cpu = import_by_command(clinic, options.video or work / "procedure.mp4")
    length = sum(clinic.all(select(Clip.seconds)))
    print(
        f"{length:.0f} s of video scanned at {length / seconds:.1f}x real time (target 5x); "
        f"{length / cpu:.1f} s of it for a second of CPU"
    )


def upload(clinic: Clinic, work: Path, options: argparse.Namespace) -> None:
    path = work / "large.mp4"
    write_procedure(path, options.seconds, int(options.gigabytes * 1e9))
    clinic.study("Upload"), clinic.user("ada", role=Role.ADMIN)
    peaks, stop = [0, 0], threading.Event()

    def watch(parent: psutil.Process) -> None:
        while not stop.wait(0.2):
            with suppress(psutil.NoSuchProcess):
                family = [parent, *parent.children(recursive=True)]
                used = [process.memory_full_info() for process in family]
                now = sum(each.rss for each in used), sum(each.pss for each in used)
                peaks[:] = map(max, peaks, now)

    with Server(clinic.home.settings) as server, chromium() as browser:
        threading.Thread(
            target=watch, args=[psutil.Process(server.process.pid)], daemon=True
        ).start()
        page = visit(browser, server, "ada", "/import")
        page.set_default_timeout(0)
        page.locator("input[type=file]").first.set_input_files(path)
        page.get_by_role("button", name="Import", exact=True).click()
        page.get_by_text("1 file added").or_(page.get_by_text("Try again")).wait_for()
        stop.set()
    assert clinic.all(select(Clip.seconds)) == [options.seconds]
    print(
        f"{path.stat().st_size / 1e9:.1f} GB uploaded in the browser and imported: at most "
        f"{peaks[0] / 1e6:.0f} MB resident in the server, the worker and the job together "
        f"(target 500), {peaks[1] / 1e6:.0f} MB with shared libraries counted once"
    )


def main() -> None:
    parts = {part.__name__: part for part in (stills, video, upload)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--stills", type=Path, help="a folder to use instead of generated stills")
    parser.add_argument("--video", type=Path, help="a file or folder instead of generated video")
    parser.add_argument("--count", type=int, default=3000, help="of generated stills")
    parser.add_argument("--seconds", type=int, default=120, help="of generated video")
    parser.add_argument("--gigabytes", type=float, default=5, help="of the upload")
    options = parser.parse_args()
    for part in [parts[options.only]] if options.only else parts.values():
        with empty_clinic(options.database) as clinic:
            part(clinic, clinic.home.path.parent, options)


if __name__ == "__main__":
    main()
