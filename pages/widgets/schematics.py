"""Schematic drawings of each finding, as small SVG tiles."""

import math
import random
from collections.abc import Callable, Iterator
from functools import lru_cache

WIDTH, HEIGHT = 96, 48
MUCOSA, PALE, TAN, BROWN, DARK, WHITE = (
    "#9db3a4",
    "#c3d2c4",
    "#c9b79a",
    "#94653f",
    "#4f2f1c",
    "#f4f1e6",
)
DYE, PIT = "#b9b3dd", "#33306e"

Mark = Callable[[random.Random], str]


def _spots(step: float) -> Iterator[tuple[float, float]]:
    """The centres of a honeycomb that covers the tile."""
    for row in range(int(HEIGHT / (step * 0.866)) + 2):
        for column in range(int(WIDTH / step) + 2):
            yield (column + row % 2 / 2) * step, row * step * 0.866


def _field(ground: str, mark: Mark, step: float, *, keep: float = 1, unruly: float = 0) -> str:
    """A mark on every spot; `unruly` shifts, turns and scales them, and `keep` thins them out."""
    chance, parts = random.Random(4), [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="{ground}"/>']
    for x, y in _spots(step):
        dx, dy, turn, grow = (unruly * chance.uniform(-1, 1) for _ in range(4))
        place = f"translate({x + dx * step / 3:.1f} {y + dy * step / 3:.1f})"
        if chance.random() < keep:
            transform = f"{place} rotate({turn * 180:.0f}) scale({1 + grow * 0.45:.2f})"
            parts.append(f'<g transform="{transform}">{mark(chance)}</g>')
    return "".join(parts)


def _line(path: str, colour: str, width: float, fill: str = "none") -> str:
    ends = 'stroke-linecap="round" stroke-linejoin="round"'
    return f'<path d="{path}" fill="{fill}" stroke="{colour}" stroke-width="{width}" {ends}/>'


def _one_of(colour: str, width: float, *paths: str) -> Mark:
    return lambda chance: _line(chance.choice(paths), colour, width)


def _outline(radius: Callable[[float], float], *, stretch: float = 1, corners: int = 72) -> str:
    angles = (2 * math.pi * (corner + 0.5) / corners for corner in range(corners))
    points = (
        f"{stretch * radius(a) * math.cos(a):.1f} {radius(a) * math.sin(a):.1f}" for a in angles
    )
    return f"M{'L'.join(points)}Z"


def _lesion(fill: str, *, edge: str = DARK, wave: Callable[[float], float] = lambda _: 0) -> str:
    shape = _outline(lambda angle: 17 + wave(angle), stretch=1.7)
    ground = f'<rect width="{WIDTH}" height="{HEIGHT}" fill="{MUCOSA}"/>'
    return f'{ground}<g transform="translate(48 24)">{_line(shape, edge, 0.7, fill)}</g>'


def _profile(top: str) -> str:
    wall = _line(f"M-2 36{top}L98 36V50H-2Z", "#f0b9ae", 1.5, "#c9746c")
    return f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#2a2a2a"/>{wall}'


def _circles(fill: str, radius: float, *centres: tuple[int, int], edge: str = "none") -> str:
    return "".join(
        f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}" stroke="{edge}" stroke-width=".6"/>'
        for x, y in centres
    )


def _mesh(ground: str, colour: str, width: float, gland: str = "none") -> str:
    cell = _line(_outline(lambda _: 7.5, corners=6), colour, width, gland)
    return _field(ground, lambda _: cell, 13)


DOT = "M0 0h.01"
TUBES = ("M-3 0h6", "M-4 2q4-6 8 0", "M0 0l-4-3M0 0l4-3M0 0v4", "M-1.5 0h3")
TWIGS = ("M-6 0q3-5 5 0t6-2M-1 0l1 5", "M-5 3q1-8 5-4t5-3M0-1l4 4", "M-4-3q7 1 3 6l5 1")
STUMPS = ("M-5 0q3-3 5 0l3-1", "M-3 2l3-3 2 1")
CRYPTS = [(32, 22), (42, 15), (44, 29), (54, 21), (57, 33), (65, 17), (67, 27)]
SMUDGE = f'<ellipse cx="60" cy="26" rx="30" ry="17" fill="{TAN}" filter="url(#soft)"/>'

DRAWINGS: dict[str, dict[str, Callable[[], str]]] = {
    "nice_colour": {
        "1": lambda: _lesion(PALE),
        "2": lambda: _lesion(BROWN),
        "3": lambda: _lesion(DARK) + _circles(TAN, 4, (38, 20), (42, 23), (60, 29)),
    },
    "nice_vessels": {
        "1": lambda: _field(PALE, lambda _: "", 99) + _line("M8 40q20-26 38-14t42-16", BROWN, 0.7),
        "2": lambda: _mesh(TAN, BROWN, 2.6, WHITE),
        "3": lambda: _field(TAN, _one_of(DARK, 2.2, *STUMPS), 12, keep=0.6, unruly=1),
    },
    "nice_surface": {
        "1": lambda: _field(PALE, _one_of("#5d6b5c", 3.2, DOT), 9),
        "2": lambda: _field(BROWN, _one_of(WHITE, 3, *TUBES), 13, unruly=0.35),
        "3": lambda: _field(BROWN, _one_of(WHITE, 1.6, *TUBES), 13, keep=0.3, unruly=1) + SMUDGE,
    },
    "sano": {
        "I": lambda: _mesh(PALE, "#b7c1b0", 0.8),
        "II": lambda: _mesh(TAN, BROWN, 1.7),
        "IIIA": lambda: _field(TAN, _one_of(DARK, 1.5, *TWIGS), 9, unruly=1),
        "IIIB": lambda: _field(TAN, _one_of(DARK, 1.2, *STUMPS), 15, keep=0.45, unruly=1),
    },
    "wasp_cloud": {"yes": lambda: _lesion(PALE) + _circles(WHITE, 7.5, *CRYPTS, edge=MUCOSA)},
    "wasp_border": {
        "yes": lambda: (
            _lesion(MUCOSA, edge="none")
            + f'<ellipse cx="48" cy="24" rx="27" ry="14" fill="{WHITE}" filter="url(#soft)"/>'
        )
    },
    "wasp_shape": {
        "yes": lambda: _lesion(PALE, wave=lambda a: 3.5 * math.sin(3 * a) + 2.5 * math.cos(5 * a))
    },
    "wasp_spots": {
        "yes": lambda: _lesion(PALE) + _circles(WHITE, 4, *CRYPTS) + _circles(DARK, 2, *CRYPTS)
    },
    "jnet": {
        "1": lambda: _field(PALE, _one_of("#5d6b5c", 3.2, DOT), 9),
        "2A": lambda: _mesh(TAN, BROWN, 2.2, WHITE),
        "2B": lambda: _field(WHITE, _one_of(BROWN, 2.2, *TWIGS), 11, unruly=1),
        "3": lambda: _field(BROWN, _one_of(DARK, 2.4, *STUMPS), 15, keep=0.5, unruly=1) + SMUDGE,
    },
    "kudo": {
        "I": lambda: _field(DYE, _one_of(PIT, 5, DOT), 13),
        "II": lambda: _field(DYE, _one_of(PIT, 1.5, "M-4 0h8M-2-3.5l4 7M2-3.5l-4 7"), 14),
        "II-O": lambda: _field(DYE, _one_of(PIT, 2, _outline(lambda _: 4.5)), 15, unruly=0.2),
        "IIIS": lambda: _field(DYE, _one_of(PIT, 2.4, DOT, "M-.7 0h1.4"), 6),
        "IIIL": lambda: _field(DYE, _one_of(PIT, 3, "M-5 0h10"), 16, unruly=0.2),
        "IV": lambda: _field(DYE, _one_of(PIT, 2.6, "M-7 0h7l6-5M0 0l5 5"), 17, unruly=0.3),
        "VI": lambda: _field(DYE, _one_of(PIT, 2, DOT, *TUBES, *TWIGS), 11, unruly=1),
        "VN": lambda: _field(DYE, _one_of(PIT, 1.6, DOT, *STUMPS), 14, keep=0.15, unruly=1),
    },
    "paris": {
        "Ip": lambda: _profile("H43q2-8 1-15a11 9 0 1 1 8 0q-1 7 1 15"),
        "Isp": lambda: _profile("H39a15 13 0 1 1 18 0"),
        "Is": lambda: _profile("H28a20 19 0 0 1 40 0"),
        "IIa": lambda: _profile("H24q1-6 7-6h34q6 0 7 6"),
        "IIb": lambda: _profile("") + _line("M28 36h40", "#8f3f3a", 3),
        "IIc": lambda: _profile("H28l3 4h34l3-4"),
        "III": lambda: _profile("H30l5 11h26l5-11"),
    },
}


def address(feature: str, value: str) -> str | None:
    """Where the drawing is served, if there is one."""
    drawn = value in DRAWINGS.get(feature, {})
    return f"/assets/schematics/{feature}/{value}.svg" if drawn else None


@lru_cache(maxsize=128)
def draw(feature: str, value: str) -> str | None:
    if address(feature, value) is None:
        return None
    soft = '<filter id="soft" x="-1" y="-1" width="3" height="3"><feGaussianBlur stdDeviation="5"/>'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        f'preserveAspectRatio="xMidYMid slice">{soft}</filter>{DRAWINGS[feature][value]()}</svg>'
    )
