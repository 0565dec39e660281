"""Run the benchmarks, and print our figures beside the peers' from the same run."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from benchmarks.figures import Figure, Options

USUAL = ("labelling", "readers", "media", "bulk", "intervals", "model", "suggestions", "sizes")
LONG = ("upload", "million", "memory", "endurance")


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def amount(value: float | None, unit: str) -> str:
    return "" if value is None else f"{number(value)} {unit}".strip()


def ours(figure: Figure) -> str:
    memory = f" ({figure.megabytes:,.0f} MB)" if figure.megabytes else ""
    return amount(figure.ours, figure.unit) + memory + " **missed**" * figure.missed


def row(figure: Figure) -> list[str]:
    peer = f"{figure.peer}: {amount(figure.theirs, figure.unit)}" if figure.peer else ""
    ratio = f"{number(figure.ratio)}x" if figure.ratio else ""
    return [figure.job, ours(figure), amount(figure.target, figure.unit), peer, ratio]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def by_setting(figures: Sequence[Figure]) -> str:
    settings = list(dict.fromkeys(figure.setting for figure in figures))
    targets = {figure.job: amount(figure.target, figure.unit) for figure in figures[::-1]}
    cells = {(figure.job, figure.setting): ours(figure) for figure in figures}
    rows = [
        [job, *(cells.get((job, setting), "") for setting in settings), targets[job]]
        for job in dict.fromkeys(figure.job for figure in figures)
    ]
    return table(["Job", *settings, "Target"], rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(USUAL + LONG))
    parser.add_argument("--long", action="store_true", help=f"Also run {', '.join(LONG)}.")
    parser.add_argument("--label-studio", type=Path, help="Its program, to time it too.")
    parser.add_argument("--data", type=Path, help="Real frames for the model.")
    parser.add_argument("--scale", type=float, default=1.0, help="0.1 makes a quick trial.")
    given = parser.parse_args()
    if unknown := set(given.names).difference(USUAL + LONG):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    options, figures = Options(given.data, given.label_studio, given.scale), []
    try:
        for name in given.names or USUAL + LONG * given.long:
            for figure in import_module(f"benchmarks.{name}").measure(options):
                print(*filter(None, [figure.setting, *row(figure)]), sep=" | ", file=sys.stderr)
                figures.append(figure)
    finally:
        if lone := [figure for figure in figures if not figure.setting]:
            print(table(["Job", "Polypdesk", "Target", "Peer", "Ratio"], map(row, lone)), "\n")
        if compared := [figure for figure in figures if figure.setting]:
            print(by_setting(compared))


if __name__ == "__main__":
    main()
