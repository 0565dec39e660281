"""Drawn stand-ins for colonoscopy frames. Each says on its face that it is simulated."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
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


def draw_frame(answer: Answer, light: Light, seed: int) -> Image.Image:
    """One seed gives the same scene in either light."""
    chance = np.random.default_rng(seed)
    y, x = np.mgrid[: GRID[1], : GRID[0]].astype(np.float32)
    mucosa, vessel = (np.array(colour, np.float32) for colour in PALETTES[light])
    lumen = np.hypot(x - chance.uniform(40, 320), y - chance.uniform(30, 90))
    folds = np.sin((lumen + 14 * _noise(chance, 4)) / chance.uniform(14, 24))
    shade = (0.3 + 0.7 * np.clip(lumen / 170, 0, 1)) * (1 + 0.09 * folds + 0.07 * _noise(chance, 5))
    darkness = 0.3 * np.exp(-((_noise(chance, 14) / 0.07) ** 2))
    if answer != Answer.NORMAL:
        centre, radius = chance.uniform((130, 140), (230, 190)), chance.uniform(48, 78)
        ragged, edge = (0.16, 0.3) if answer == Answer.SERRATED else (0.04, 0.06)
        reach = np.hypot((x - centre[0]) / 1.2, y - centre[1]) / radius + ragged * _noise(chance, 9)
        inside = np.clip((1 - reach) / edge, 0, 1)
        darkness += inside * (_surface(answer, chance, x, y) - darkness)
        shade += inside * (0.92 + 0.25 * np.sqrt(np.clip(1 - reach**2, 0, 1)) - shade)
        shade *= 1 - (0.05 if answer == Answer.SERRATED else 0.3) * np.exp(
            -(((reach - 1.03) / 0.08) ** 2)
        )
    pixels = shade[..., None] * (mucosa + darkness[..., None] * (vessel - mucosa))
    pixels += 255 * np.clip(_noise(chance, 70) - 2.9, 0, 1)[..., None] * 3
    scene = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize(
        SIZE, Image.Resampling.LANCZOS
    )
    return _as_screen(scene.filter(ImageFilter.UnsharpMask(2, 60)))


def _surface(
    answer: Answer, chance: np.random.Generator, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """How far each pixel goes towards the vessels' colour; below zero it is paler than mucosa."""
    step = {Answer.HYPERPLASTIC: 7, Answer.SERRATED: 13, Answer.ADENOMA: 9}[answer]
    pits = np.mgrid[: GRID[0] : step, : GRID[1] : step].reshape(2, -1).T
    pits = pits + chance.normal(0, step / 5, pits.shape)
    points = np.stack([x + 2 * _noise(chance, 30), y + 2 * _noise(chance, 30)], axis=-1)
    near, next_near = np.moveaxis(np.asarray(KDTree(pits).query(points, k=2)[0]), -1, 0)
    if answer == Answer.ADENOMA:
        pattern = 0.1 + 0.95 * np.exp(-(((next_near - near) / 2.2) ** 2))
    elif answer == Answer.SERRATED:
        pattern = -0.3 + 0.15 * _noise(chance, 22) + 1.1 * np.exp(-((near / 2.2) ** 2))
    else:
        pattern = -0.2 + 0.5 * np.exp(-((near / 1.5) ** 2))
    return np.asarray(pattern)


def _as_screen(scene: Image.Image) -> Image.Image:
    (width, height), corner = SIZE, 90
    top = [(0, corner), (corner, 0), (width - corner, 0), (width, corner)]
    mask = Image.new("L", SIZE)
    ImageDraw.Draw(mask).polygon(top + [(width - x, height - y) for x, y in top], 255)
    screen = Image.composite(scene, Image.new("RGB", SIZE), mask)
    ImageDraw.Draw(screen).text(
        (width / 2, height - 20), "SIMULATED", "white", anchor="mm", font_size=16
    )
    return screen
