"""A demo study: drawn frames, simulated readers and made-up pathology, through the real intake."""

import csv
import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.demo.drawing import draw_frame
from polypdesk.core.home import Home
from polypdesk.core.intake import reads
from polypdesk.core.intake.files import on_disk
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.intake.report import Report, Watch
from polypdesk.core.reading.protocol import Preset
from polypdesk.core.tables.reads import ReadRow
from polypdesk.db.terms import Answer, Level, Light, Role

CASES = 60
# Simulated readers have read the first of them; the rest are left for the visitor.
READ = 44
CLASSES = list(Answer)[:4]
REPORTS = {
    Answer.NORMAL: "normal mucosa",
    Answer.HYPERPLASTIC: "hyperplastic polyp",
    Answer.SERRATED: "sessile serrated lesion",
    Answer.ADENOMA: "tubular adenoma, low-grade dysplasia",
}
READERS = {
    "simulated expert 1": (Level.EXPERT, 0.88),
    "simulated expert 2": (Level.EXPERT, 0.82),
    "simulated novice 1": (Level.NOVICE, 0.68),
    "simulated novice 2": (Level.NOVICE, 0.6),
}
VISITORS = {"demo admin": (Role.ADMIN, Level.EXPERT), "demo novice": (Role.ANNOTATOR, Level.NOVICE)}


def fill(home: Home) -> str:
    """Fill an empty home, and return the notice that tells how to sign in."""
    password, chance = secrets.token_urlsafe(9), random.Random(1)
    truth = {f"simulated case {n + 1:02}": CLASSES[n % 4] for n in range(CASES)}
    with home.db.write() as session:
        study = studies.create_study(session, OPERATOR, "Simulated demo study", Preset.TEAM)
        for name, (role, level) in VISITORS.items():
            user = users.add_user(session, OPERATOR, name, role)
            users.set_password(session, OPERATOR, user, password)
            studies.enrol(session, OPERATOR, study, user, level)
    with TemporaryDirectory(dir=home.path) as folder:
        options, report = FrameOptions(manifest=_draw(Path(folder), truth, chance)), Report()
        given = on_disk([Path(folder, "frames")], report)
        import_frames(home, OPERATOR, study, given, options, report, Watch())
    opinions = [
        _opinion(case, answer, reader, chance)
        for place, (case, answer) in enumerate(truth.items())
        for reader in READERS
        if place < READ or reader.endswith("1")
    ]
    with home.db.write() as session:
        reads.add_reads(session, OPERATOR, study, opinions, Report(), name="simulation")
    return (
        "Demo: the frames and readers are simulated, and nothing is kept.\n"
        f"Sign in as {' or '.join(map(repr, VISITORS))} with the password {password}"
    )


def _draw(folder: Path, truth: dict[str, Answer], chance: random.Random) -> Path:
    rows, scenes = [], []
    (folder / "frames").mkdir()
    for number, (case, answer) in enumerate(truth.items()):
        details = {
            "case": case,
            "patient": f"simulated patient {number // 2 + 1:02}",
            "specimen": str(number % 2 + 1),
            "site": chance.choice(["rectum", "sigmoid colon", "sigmoid colon", "ascending colon"]),
            "size": str(chance.randint(2, 8)),
            "histology": REPORTS[answer] if chance.random() < 0.7 else "",
        }
        for light in (Light.WHITE, Light.NARROW_BAND):
            rows.append({"file": f"{case} {light}.jpg", "light": light, **details})
            scenes.append((answer, light, number))
    with ThreadPoolExecutor(2) as pool:
        for row, frame in zip(
            rows, pool.map(lambda scene: draw_frame(*scene), scenes), strict=True
        ):
            frame.save(folder / "frames" / row["file"], quality=92)
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return manifest


def _opinion(case: str, truth: Answer, reader: str, chance: random.Random) -> ReadRow:
    level, skill = READERS[reader]
    right = chance.random() < skill
    answer = truth if right else chance.choice([c for c in CLASSES[1:] if c != truth])
    findings = {"confidence": "high" if chance.random() < (0.8 if right else 0.4) else "low"}
    if answer != Answer.NORMAL:
        kind = "2" if answer == Answer.ADENOMA else "1"
        for feature in ("nice_colour", "nice_vessels", "nice_surface"):
            findings[feature] = kind if chance.random() < 0.9 else chance.choice("12")
        findings["sano"] = "II" if kind == "2" else "I"
        for feature in ("wasp_cloud", "wasp_border", "wasp_shape", "wasp_spots"):
            seen = chance.random() < (0.75 if answer == Answer.SERRATED else 0.1)
            findings[feature] = "yes" if seen else "no"
    read = reads.bare_read(case, reader, level, answer)
    return read._replace(findings=findings, seconds=round(chance.uniform(3, 15), 1))
