"""Generated stills and video, of the size that an endoscopy processor writes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
from PIL import Image as Pillow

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
