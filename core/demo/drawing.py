"""Drawn stand-ins for colonoscopy frames. Each says on its face that it is simulated."""

import math
from collections.abc import Sequence
from itertools import product
from typing import IO, NamedTuple

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial import KDTree

from polypdesk.db.terms import Answer, Light

SIZE = (720, 576)
GRID = (360, 288)
# The colours of the mucosa, of its vessels, and of an adenoma's.
PALETTES = {
    Light.WHITE: ((226, 142, 112), (168, 58, 50), (178, 62, 54)),
    Light.NARROW_BAND: ((150, 158, 132), (62, 92, 84), (104, 62, 38)),
}
# How ragged a lesion's outline is, how vague its edge, and how far it rises.
SHAPES = {
    Answer.HYPERPLASTIC: (0.03, 0.1, 0.6),
    Answer.SERRATED: (0.13, 0.3, 0.25),
    Answer.ADENOMA: (0.045, 0.05, 1.0),
}


def _noise(chance: np.random.Generator, cells: int) -> np.ndarray:
    coarse = Image.fromarray(chance.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize(GRID, Image.Resampling.BICUBIC))


class Scene(NamedTuple):
    frames: dict[Light, Image.Image]
    # Round the lesion, if there is one: x, y, width, height.
    box: tuple[int, int, int, int] | None


def draw_scene(answer: Answer, seed: int) -> Scene:
    """A relief of folds and a lesion, lit from the endoscope."""
    chance, box = np.random.default_rng(seed), None
    y, x = np.mgrid[: GRID[1], : GRID[0]].astype(np.float32)
    right, below = x - chance.uniform(40, 320), y - chance.uniform(20, 80)
    lobes = np.cos(3 * np.arctan2(below, right) + chance.uniform(0, 6))
    away = np.hypot(0.85 * right, below) * (1 + 0.08 * lobes + 0.07 * _noise(chance, 4))
    # Each fold rises slowly and drops at once, and the far ones lie closer together.
    fold = (np.sqrt(np.abs(away)) / chance.uniform(2.4, 3.4) + chance.random()) % 1
    crest = (
        (1 - fold)
        * np.minimum(1, fold * 9)
        * np.clip(np.minimum(away / 40 - 0.7, 1.4 - away / 260), 0, 1)
    )
    shade = (0.1 + 0.9 * np.clip(away / 160 - 0.08, 0, 1)) * (0.88 + 0.34 * crest)
    height = 7 * crest + 0.8 * _noise(chance, 12)
    vessels, pattern = _vessels(chance), np.zeros_like(x)
    if answer != Answer.NORMAL:
        centre = chance.uniform((130, 150), (230, 185)).astype(np.float32)
        radius = chance.uniform(48, 74)
        ragged, edge, rise = SHAPES[answer]
        reach = np.hypot((x - centre[0]) / 1.2, y - centre[1]) / radius + ragged * _noise(chance, 8)
        inside, dome = np.clip((1 - reach) / edge, 0, 1), np.sqrt(np.clip(1 - reach**2, 0, 1))
        pattern = inside * _surface(answer, chance, x, y, 1.5 - 0.5 * dome, inside > 0)
        vessels *= 1 - inside
        shade *= 1 - rise * np.exp(-(((reach - 1) / 0.16) ** 2)) * (
            0.4 + 0.2 * np.tanh((centre[1] - y) / 30)
        )
        shade += inside * (1 - 0.42 * rise * (1 - dome) - shade)
        height += inside * (rise * dome * (0.5 * radius + 2 * _noise(chance, 13)) - height)
        corners = np.array([centre - (1.2 * radius, radius), (2.4 * radius, 2 * radius)])
        left, top, width, tall = (corners * SIZE[0] / GRID[0]).astype(int).ravel().tolist()
        box = left, top, width, tall
    down, across = np.gradient(height)
    shade *= 1 + 0.2 * np.tanh(0.4 * across - down) + 0.025 * _noise(chance, 60)
    wet = np.exp(-((down - 0.15) ** 2 + across**2) / 0.04) * shade
    glints = 255 * np.clip(2 * (wet * (1.1 + 0.5 * _noise(chance, 60)) - 1.5), 0, 1)
    # Red light goes furthest, so shadows are warm.
    lights, frames = [shade.clip(0) ** power for power in (0.85, 1.05, 1.15)], {}
    for light, palette in PALETTES.items():
        planes = (
            lit * (mucosa + vessels * (vessel - mucosa) + pattern * (lesion - mucosa)) + glints
            for lit, mucosa, vessel, lesion in zip(lights, *palette, strict=True)
        )
        bands = [Image.fromarray(each.clip(0, 255).astype(np.uint8)) for each in planes]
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


def _vessels(chance: np.random.Generator) -> np.ndarray:
    """Branching lines that thin out, from 0 to 1."""
    sheet = Image.new("L", SIZE)
    pen = ImageDraw.Draw(sheet)
    twigs = [(*chance.uniform((0, 0, 0), (*SIZE, 2 * math.pi)), 4) for _ in range(16)]
    for x, y, heading, width in twigs:
        headings = heading + chance.normal(0, 0.3, 9).cumsum()
        path = (x, y) + np.stack([np.cos(headings), np.sin(headings)], 1).cumsum(0) * (3 + width)
        pen.line([x, y, *path.ravel()], 50 + 22 * width, width)
        if width > 1:
            twigs += [(*path[-1], headings[-1] + turn, width - 1) for turn in (-0.5, 0.5)]
    soft = sheet.resize(GRID).filter(ImageFilter.GaussianBlur(0.6))
    return np.asarray(np.asarray(soft) / 255, np.float32)


def _surface(
    answer: Answer,
    chance: np.random.Generator,
    x: np.ndarray,
    y: np.ndarray,
    slant: np.ndarray,
    inside: np.ndarray,
) -> np.ndarray:
    """How far each pixel goes towards the vessels' colour; below zero it is paler than mucosa."""
    step = {Answer.HYPERPLASTIC: 7, Answer.SERRATED: 13, Answer.ADENOMA: 9}[answer]
    pits = np.mgrid[-40 : GRID[0] + 40 : step, : GRID[1] + 60 : step].reshape(2, -1).T
    pits = pits + chance.normal(0, step / 5, pits.shape)
    # The pattern crowds together where the lesion slopes away.
    bent = [each[inside].mean() + (each - each[inside].mean()) * slant for each in (x, y)]
    points = np.stack([each + 1.6 * _noise(chance, 30) for each in bent], axis=-1)
    distances = np.zeros_like(points)
    distances[inside] = KDTree(pits).query(points[inside], k=2)[0]
    near, next_near = np.moveaxis(distances, -1, 0)
    if answer == Answer.ADENOMA:
        pattern = (
            0.15
            + 0.7 * np.exp(-(((next_near - near) / 2.6) ** 2))
            - 0.45 * np.exp(-((near / 2) ** 2))
        )
    elif answer == Answer.SERRATED:
        pattern = -0.25 + 0.12 * _noise(chance, 22) + 0.85 * np.exp(-((near / 2.2) ** 2))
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
