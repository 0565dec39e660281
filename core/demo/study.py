"""A demo study: drawn frames, simulated readers and made-up pathology, through the real intake."""

import csv
import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from sqlalchemy.orm import Session

from polypdesk.core import studies
from polypdesk.core.accounts import users
from polypdesk.core.accounts.passwords import hash_password
from polypdesk.core.accounts.roles import OPERATOR
from polypdesk.core.demo import readers
from polypdesk.core.demo.drawing import Scene, draw_scene, write_video
from polypdesk.core.home import Home
from polypdesk.core.intake import orders, pathology, reads, uploads
from polypdesk.core.intake.files import on_disk
from polypdesk.core.intake.frames import FrameOptions, import_frames
from polypdesk.core.jobs.kinds import Kind
from polypdesk.core.models import automatic
from polypdesk.core.practice import teaching
from polypdesk.core.reading.protocol import Preset
from polypdesk.core.report import Report, Watch
from polypdesk.core.settings import Settings
from polypdesk.core.tables.histology import HistologyRow
from polypdesk.core.tables.read_row import ReadRow
from polypdesk.db.tables import Study
from polypdesk.db.terms import Answer, Level, Light, Role

CASES = 72
# All the simulated readers have read the first of them; the rest have a seat for the visitor.
READ = 56
REPEATED = 12
TAUGHT_A_CLASS = 8
REPORTS = {
    Answer.NORMAL: "normal mucosa",
    Answer.HYPERPLASTIC: "hyperplastic polyp",
    Answer.SERRATED: "sessile serrated lesion",
    Answer.ADENOMA: "tubular adenoma, low-grade dysplasia",
}
SITES = ("rectum", "sigmoid colon", "sigmoid colon", "ascending colon")
VISITORS = {
    "demo admin": (Role.ADMIN, Level.EXPERT),
    # Reads nothing, so no case is masked and Classify is open.
    "demo reviewer": (Role.REVIEWER, None),
    "demo expert": (Role.ANNOTATOR, Level.EXPERT),
    "demo novice": (Role.ANNOTATOR, Level.NOVICE),
}
# How many practice cases each has answered.
LEARNERS = {"simulated novice 1": 45, "simulated novice 2": 25}


def fill(home: Home) -> str:
    """Fill an empty home, and return the notice that tells how to sign in."""
    password, chance = secrets.token_urlsafe(9), Random(1)
    truths = [list(REPORTS)[number % len(REPORTS)] for number in range(CASES)]
    with home.db.write() as session:
        study = studies.create_study(session, OPERATOR, "Simulated demo study", Preset.TEAM)
        automatic.set_interval(session, OPERATOR, study, automatic.USUAL)
        hashed = hash_password(password)
        for name, (role, level) in VISITORS.items():
            user = users.add_user(session, OPERATOR, name, role)
            user.password_hash = hashed
            if level:
                studies.enrol(session, OPERATOR, study, user, level)
    with ThreadPoolExecutor(2) as pool:
        scenes = list(pool.map(draw_scene, truths, range(CASES)))
    with TemporaryDirectory(dir=home.path) as folder:
        options, report = FrameOptions(manifest=_save(Path(folder), scenes, chance)), Report()
        given = on_disk([Path(folder, "frames")], report)
        import_frames(home, OPERATOR, study, given, options, report, Watch())
    with home.db.write() as session:
        opinions = _opinions(truths, scenes, chance)
        reads.add_reads(session, OPERATOR, study, opinions, Report(), name="simulation")
        pathology.add_sheet(session, OPERATOR, study, _sheet(truths), Report(), name="simulation")
        _teach(session, study, chance)
        _order_a_video(session, home, study)
    return (
        "Demo: the frames and readers are simulated, and nothing is kept. "
        f"{_about_the_model(home.settings)}\n"
        f"Sign in as {' or '.join(map(repr, VISITORS))} with the password {password}"
    )


def _about_the_model(settings: Settings) -> str:
    if not settings.retrain:
        return "It has no model until you press Train, since POLYPDESK_RETRAIN is false."
    download = "" if settings.weights else ", on pretrained weights that are downloaded once"
    return f"A model trains in the background{download}."


def _case(number: int) -> str:
    return f"simulated case {number + 1:02}"


def _patient(number: int) -> str:
    return f"simulated patient {number // 2 + 1:02}"


def _file(number: int, light: Light) -> str:
    return f"{_case(number)} {light}.jpg"


def _save(folder: Path, scenes: list[Scene], chance: Random) -> Path:
    (folder / "frames").mkdir()
    manifest = folder / "manifest.csv"
    with manifest.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["file", "light", "case", "patient", "specimen", "site", "size"])
        for number, scene in enumerate(scenes):
            details = _patient(number), number % 2 + 1, chance.choice(SITES), chance.randint(2, 8)
            for light, frame in scene.frames.items():
                frame.save(folder / "frames" / _file(number, light), quality=92)
                writer.writerow([_file(number, light), light, _case(number), *details])
    return manifest


def _opinions(truths: list[Answer], scenes: list[Scene], chance: Random) -> list[ReadRow]:
    def read(number: int, reader: str) -> ReadRow:
        file = _file(number, Light.WHITE)
        return readers.opinion(_case(number), truths[number], scenes[number], file, reader, chance)

    panel = list(readers.READERS)
    rows = [read(n, reader) for n in range(CASES) for reader in (panel if n < READ else panel[::2])]
    # A novice takes one adenoma for a cancer.
    alarmed = truths.index(Answer.ADENOMA) * len(panel) + len(panel) - 1
    rows[alarmed] = rows[alarmed]._replace(answer=Answer.CANCER)
    return rows + [read(n, reader)._replace(round=2) for n in range(REPEATED) for reader in panel]


def _sheet(truths: list[Answer]) -> list[HistologyRow]:
    """Four cases in five, with surprises for Review and the audit, and questions for Pathology."""
    texts = {number: REPORTS[truth] for number, truth in enumerate(truths) if number % 5 != 4}
    texts |= {7: REPORTS[Answer.NORMAL], 11: REPORTS[Answer.HYPERPLASTIC], 14: "serrated polyp"}
    texts = {number: text for number, text in texts.items() if _patient(number) != _patient(18)}
    rows = [HistologyRow(n, _case(n), None, None, None, None, text) for n, text in texts.items()]
    no_jar = HistologyRow(CASES, None, _patient(18), None, None, None, REPORTS[truths[18]])
    return [*rows, no_jar]


def _teach(session: Session, study: Study, chance: Random) -> None:
    chosen = teaching.pick(session, OPERATOR, study, TAUGHT_A_CLASS)
    lost = teaching.reads_given_up(session, OPERATOR, study, chosen)
    teaching.set_aside(session, OPERATOR, study, chosen, giving_up=lost)
    for name, answers in LEARNERS.items():
        learner = users.find_user(session, name)
        assert learner
        readers.practise(session, learner, study, answers, chance)


def _order_a_video(session: Session, home: Home, study: Study) -> None:
    """The worker imports it once the server is up, which gives Jobs and Videos an entry."""
    views = (Answer.NORMAL, Answer.ADENOMA, Answer.NORMAL, Answer.HYPERPLASTIC, Answer.NORMAL)
    frames = [draw_scene(view, CASES + n).frames[Light.WHITE] for n, view in enumerate(views)]
    upload = uploads.begin(home, OPERATOR)
    with uploads.receiving(home, OPERATOR, upload, "simulated procedure.mp4", 0) as file:
        write_video(file, frames, seconds_each=14)
    orders.place(session, OPERATOR, study, home, Kind.FRAMES, orders.Order(upload=upload))
