"""Each command that needs no model's weights, on a study that is already there."""

from collections.abc import Iterator

from benchmarks import meter, sheets
from benchmarks.figures import Figure
from benchmarks.filling import empty_clinic, shrink_pictures
from benchmarks.footage import write_stills
from benchmarks.model_commands import REPORTS
from polypdesk.db.tables import Study
from tests.harness.clinic import Clinic

STILLS, ROWS = 100, 1000


def figures(clinic: Clinic, study: Study) -> Iterator[Figure]:
    folder, ours = clinic.home.path.parent, ("--study", study.name)

    def timed(job: str, *arguments: object, target: float | None = None) -> Figure:
        return meter.command(clinic.home.settings, *arguments).figure(job, target)

    yield timed("`--help`", "--help", target=0.3)
    yield timed("`study add`", "study", "add", "Another")
    yield timed("`user add`", "user", "add", "newcomer", "--role", "annotator")
    yield timed("`user link`", "user", "link", "newcomer")
    yield timed("`study enrol`", "study", "enrol", "newcomer", *ours, "--level", "novice")
    yield timed("`model list`", "model", "list", *ours)
    yield timed("`agreement`", "agreement", *ours, "--json")
    write_stills(folder / "stills", STILLS)
    yield timed(f"`import frames`, {STILLS} more", "import", "frames", folder / "stills", *ours)
    sheets.write_csv(reads := folder / "reads.csv", ROWS // len(sheets.READERS))
    yield timed(f"`import reads`, {ROWS:,} more", "import", "reads", reads, *ours)
    rows = (f"case {number},{REPORTS[number % 4]}" for number in range(ROWS))
    (histology := folder / "histology.csv").write_text("\n".join(["case,histology", *rows]))
    yield timed(f"`import histology`, {ROWS:,} rows", "import", "histology", histology, *ours)
    for format in "table", "label-studio":
        order = *ours, "--format", format, "--labels-only"
        yield timed(f"`export`, {format}", "export", folder / format, *order)
    yield timed("`erase`", "erase", *ours, "--patient", "patient 7", "--yes")
    shrink_pictures(clinic)
    yield timed("`check`", "check")
    yield timed("`backup`", "backup", folder / "backup.zip")
    with empty_clinic("sqlite" if clinic.home.db.sqlite else "postgresql") as empty:
        restoring = meter.command(empty.home.settings, "restore", folder / "backup.zip")
    yield restoring.figure("`restore`")
