"""Simulated reads, in the files that people bring."""

import csv
import datetime as dt
import json
import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.filling import CLASSES

READERS = {2: "expert", 3: "expert", 4: "novice"}


def simulated_reads(cases: int) -> Iterator[tuple[int, list[tuple[int, str, str, float]]]]:
    dice, start = random.Random(1), dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    for case in range(cases):
        truth = dice.choice(CLASSES).value
        reads = []
        for reader in READERS:
            answer = truth if dice.random() < 0.7 else dice.choice(CLASSES).value
            when = start + dt.timedelta(seconds=case * 30 + dice.random() * 30)
            reads.append((reader, answer, when.isoformat(), round(dice.uniform(2, 12), 2)))
        yield case, reads


def write_csv(path: Path, cases: int) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["case", "reader", "level", "label"])
        for case, reads in simulated_reads(cases):
            for reader, answer, _, _ in reads:
                writer.writerow([f"case {case}", f"reader {reader}", READERS[reader], answer])


def write_label_studio(path: Path, cases: int) -> None:
    """With every key that Label Studio 1.23 writes, since they are most of the file."""

    def choice(control: str, value: str) -> dict[str, object]:
        about = {"from_name": control, "to_name": "frame", "type": "choices"}
        return about | {"value": {"choices": [value]}}

    unused = dict.fromkeys(("draft_created_at", "import_id", "last_action", "last_created_by"))
    unused |= dict.fromkeys(("parent_prediction", "parent_annotation"))
    tasks = [
        {
            "id": case,
            "annotations": [
                {
                    "id": 3 * case + reader,
                    "completed_by": reader,
                    "result": [choice("diagnosis", answer), choice("confidence", "high")],
                    **{"was_cancelled": False, "ground_truth": False, "bulk_created": False},
                    **{"created_at": when, "updated_at": when, "lead_time": seconds},
                    **{"prediction": {}, "result_count": 2, "unique_id": f"{case:036}"},
                    **{"task": case, "project": 1, "updated_by": reader, **unused},
                }
                for reader, answer, when, seconds in reads
            ],
            **{"drafts": [], "predictions": [], "meta": {}, "project": 1, "inner_id": case},
            "data": {"image": f"/data/local-files/?d=frames/{case + 1}.jpg"},
        }
        for case, reads in simulated_reads(cases)
    ]
    path.write_text(json.dumps(tasks))
