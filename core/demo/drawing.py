"""Drawn stand-ins for colonoscopy frames. Each says on its face that it is simulated."""

import math
from collections.abc import Sequence
from itertools import product
from typing import IO, NamedTuple

import av
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from polypdesk.db.terms import Answer, Light

SIZE = (720, 576)
GRID = (360, 288)
# The mucosa's colour, then its vessels'.
PALETTES = {
    Light.WHITE: ((214, 128, 104), (150, 52, 44)),
    Light.NARROW_BAND: ((138, 150, 124), (84, 56, 36)),
}


def _noise(chance: np.random.Generator, cells: int) -> np.ndarray:
    coarse = Image.fromarray(chance.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize(GRID, Image.Resampling.BICUBIC))


class Scene(NamedTuple):
    frames: dict[Light, Image.Image]
    # Round the lesion, if there is one: x, y, width, height.
    box: tuple[int, int, int, int] | None


def draw_scene(answer: Answer, seed: int) -> Scene:
    chance, box = np.random.default_rng(seed), None
    y, x = np.mgrid[: GRID[1], : GRID[0]].astype(np.float32)
    lumen = np.hypot(x - chance.uniform(40, 320), y - chance.uniform(30, 90))
    folds = np.sin((lumen + 14 * _noise(chance, 4)) / chance.uniform(14, 24))
    shade = (0.3 + 0.7 * np.clip(lumen / 170, 0, 1)) * (1 + 0.09 * folds + 0.07 * _noise(chance, 5))
    darkness = 0.3 * np.exp(-((_noise(chance, 14) / 0.07) ** 2))
    if answer != Answer.NORMAL:
        centre = chance.uniform((130, 140), (230, 190)).astype(np.float32)
        radius = chance.uniform(48, 78)
        ragged, edge = (0.16, 0.3) if answer == Answer.SERRATED else (0.04, 0.06)
        reach = np.hypot((x - centre[0]) / 1.2, y - centre[1]) / radius + ragged * _noise(chance, 9)
        inside = np.clip((1 - reach) / edge, 0, 1)
        darkness += inside * (_surface(answer, chance, x, y, inside > 0) - darkness)
        shade += inside * (0.92 + 0.25 * np.sqrt(np.clip(1 - reach**2, 0, 1)) - shade)
        rim = np.exp(-(((reach - 1.03) / 0.08) ** 2))
        shade *= 1 - (0.05 if answer == Answer.SERRATED else 0.3) * rim
        corners = np.array([centre - (1.2 * radius, radius), (2.4 * radius, 2 * radius)])
        left, top, width, height = (corners * SIZE[0] / GRID[0]).astype(int).ravel().tolist()
        box = left, top, width, height
    glints = 3 * 255 * np.clip(_noise(chance, 70) - 2.9, 0, 1)
    frames = {}
    for light, (mucosa, vessel) in PALETTES.items():
        planes = (shade * (a + darkness * (b - a)) for a, b in zip(mucosa, vessel, strict=True))
        bands = [Image.fromarray((each + glints).clip(0, 255).astype(np.uint8)) for each in planes]
        frames[light] = _as_screen(Image.merge("RGB", bands).resize(SIZE, Image.Resampling.BICUBIC))
    return Scene(frames, box)


def write_video(file: IO[bytes], frames: Sequence[Image.Image], *, seconds_each: int) -> None:
    """A stand-in for a recorded procedure: it drifts over each frame, a picture a second."""
    with av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", 1, options={"preset": "ultrafast"})
        stream.width, stream.height = SIZE
        for second in range(len(frames) * seconds_each):
            left, top = 90 + 45 * math.sin(second / 2), 85 + 35 * math.cos(second / 3)
            part = (left, top, left + 540, top + 432)
            view = frames[second // seconds_each].resize(SIZE, Image.Resampling.BILINEAR, part)
            picture = av.VideoFrame.from_image(_as_screen(view))
            picture.pts = second
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))


def _surface(
    answer: Answer, chance: np.random.Generator, x: np.ndarray, y: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    """How far each pixel goes towards the vessels' colour; below zero it is paler than mucosa."""
    step = {Answer.HYPERPLASTIC: 7, Answer.SERRATED: 13, Answer.ADENOMA: 9}[answer]
    pits = np.mgrid[: GRID[0] : step, : GRID[1] : step].reshape(2, -1).T
    pits = pits + chance.normal(0, step / 5, pits.shape)
    points = np.stack([x + 2 * _noise(chance, 30), y + 2 * _noise(chance, 30)], axis=-1)
    distances = np.zeros_like(points)
    distances[inside] = KDTree(pits).query(points[inside], k=2)[0]
    near, next_near = np.moveaxis(distances, -1, 0)
    if answer == Answer.ADENOMA:
        pattern = 0.1 + 0.95 * np.exp(-(((next_near - near) / 2.2) ** 2))
    elif answer == Answer.SERRATED:
        pattern = -0.3 + 0.15 * _noise(chance, 22) + 1.1 * np.exp(-((near / 2.2) ** 2))
    else:
        pattern = -0.2 + 0.5 * np.exp(-((near / 1.5) ** 2))
    return np.asarray(pattern)


def _as_screen(scene: Image.Image) -> Image.Image:
    """Blacks out the corners and adds the caption, in place."""
    (width, height), corner, draw = SIZE, 90, ImageDraw.Draw(scene)
    for x, y in product((0, width), (0, height)):
        draw.polygon([(x, y), (abs(x - corner), y), (x, abs(y - corner))], "black")
    draw.text((width / 2, height - 20), "SIMULATED", "white", anchor="mm", font_size=16)
    return scene
