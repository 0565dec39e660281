"""The live model on files."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypdesk.app.commands.terminal import (
    AsJson,
    StudyName,
    fail_if_any,
    find_study,
    one_line,
    opened,
    progress_bar,
)

if TYPE_CHECKING:
    from polypdesk.core.suggestions.classifying import Classified

commands = typer.Typer()


@commands.command()
def predict(
    paths: Annotated[list[Path], typer.Argument(help="Stills, videos, DICOM, folders and zips.")],
    study: StudyName,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Also give each video's probabilities over time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Classify files with the study's live model. Nothing is kept. Not a medical device."""
    from polypdesk.core.accounts.roles import OPERATOR
    from polypdesk.core.models.registry import NOT_A_DEVICE
    from polypdesk.core.report import Report
    from polypdesk.core.suggestions.batch import classify_files

    home, report = opened(), Report()
    with progress_bar() as watch:
        target = find_study(home, study)
        found = classify_files(home, OPERATOR, target, paths, report, watch, timeline=timeline)
    if as_json:
        print(json.dumps([_entry(file, said, timeline) for file, said in found]))
    else:
        for file, said in found:
            print(f"{one_line(file)}: {_in_words(said.label, said.probabilities, said.unsure)}")
            for point in said.points if timeline else []:
                if point.time is not None:
                    words = _in_words(point.label, point.probabilities, point.unsure)
                    print(f"  {point.time:7.1f} s  {words}")
        for each in report.refused:
            print(one_line(f"{each.file}: {each.reason}"))
    if report.refused and found and not as_json:
        print(NOT_A_DEVICE)
    fail_if_any(report.refused)
    print(NOT_A_DEVICE, file=sys.stderr if as_json else sys.stdout)


def _entry(file: str, said: "Classified", timeline: bool) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "file": file,
        "label": said.label,
        "probabilities": said.probabilities,
        "unsure": said.unsure,
    }
    if timeline:
        entry["timeline"] = [
            {"time": point.time, "label": point.label, "probabilities": point.probabilities}
            for point in said.points
            if point.time is not None
        ]
    return entry


def _in_words(label: str, probabilities: dict[str, float], unsure: str | None) -> str:
    chances = ", ".join(f"{name} {chance:.0%}" for name, chance in probabilities.items())
    verdict = {None: label, "uncertain": "unsure"}.get(unsure, "unsure, unlike the training frames")
    return f"{verdict} ({chances})"
