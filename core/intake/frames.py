"""Importing stills, videos and DICOM files. All of an import is committed at once, or none."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from polypdesk.core import arrivals, audit
from polypdesk.core.accounts.roles import require
from polypdesk.core.curation import groups, histology
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake import pathology, reads
from polypdesk.core.intake.decoding import Decoder
from polypdesk.core.intake.files import DOCUMENTS, Incoming, unpacked
from polypdesk.core.intake.matching import by_source
from polypdesk.core.intake.placing import CasePer, Placement
from polypdesk.core.jobs import ledger
from polypdesk.core.report import Report, Watch
from polypdesk.core.scratch import workplace
from polypdesk.core.tables.choices import TableChoices
from polypdesk.core.tables.manifest import ManifestRow, read_manifest
from polypdesk.core.tables.pathology import answer_of
from polypdesk.core.tables.reads import ReadRow
from polypdesk.db.tables import Case, Clip, Study, User
from polypdesk.db.terms import Answer, Level, Role


@dataclass(frozen=True)
class FrameOptions:
    case_per: CasePer = CasePer.FILE
    manifest: Path | None = None
    manifest_name: str = "manifest"
    choices: TableChoices = TableChoices()  # noqa: RUF009 - a tuple
    # What folders that are named after a class stand for, and whose reads they are.
    folders: Literal["histology", "reads"] | None = None
    reader: str | None = None
    level: Level | None = None


def import_frames(
    home: Home,
    admin: User,
    study: Study,
    given: Iterable[Incoming],
    options: FrameOptions,
    report: Report,
    watch: Watch,
) -> None:
    require(admin, Role.ADMIN)
    if options.folders == "reads" and not (options.reader and options.level):
        raise Refused("To take folders as reads, name the reader and give their level.")
    with refusing_a_full_disk(), ExitStack() as stack:
        files, rows = survey(unpacked(given, report, stack), options, report)
        if not files and not report.refused:
            raise Refused("There are no pictures or videos among these files.")
        with home.db.read() as session:
            known = set(session.scalars(select(Clip.sha256).filter_by(study_id=study.id)))
        scratch = stack.enter_context(workplace(home, "import"))
        stack.callback(arrivals.sweep, home)
        decoder = Decoder(
            home,
            scratch,
            watch,
            known,
            is_one_case=lambda file: file in rows and rows[file].case is not None,
            loose_frames=options.case_per == CasePer.FRAME,
        )
        decoded = decoder.decode_all(files, report)
        watch.step(0.95, "Making the cases")
        with home.db.write() as session:
            placed = Placement(session, home, study, options.case_per, report).place(decoded, rows)
            _add_labels(session, admin, study, placed, rows, options, report)
            groups.regroup(session, study)
            pathology.retry_waiting(session, admin, study)
            if any(each.clip and each.clip.scan and each.pictures for each in decoded):
                ledger.ask_for_playback(session, admin, study)
            audit.record(session, admin, "frames.imported", study_id=study.id, files=report.added)
            watch.finish(session, report)


def survey(
    files: Sequence[Incoming], options: FrameOptions, report: Report
) -> tuple[list[Incoming], dict[Incoming, ManifestRow]]:
    """The files to decode, in the manifest's order, and the manifest's row for each."""
    documents = {file for file in files if file.origin and file.suffix in DOCUMENTS}
    others = sorted(f.name for f in documents if f.name.split("/")[-1] != options.manifest_name)
    report.note_some("Passed over, as they are not pictures", others)
    files = [file for file in files if file not in documents]
    if options.manifest is None:
        return files, {}
    try:
        parsed = read_manifest(options.manifest, **options.choices._asdict())
    except Refused as error:
        error.args = (f"{options.manifest_name}: {error}",)
        raise
    report.notes += parsed.notes
    index = by_source([(file.source, file) for file in files], (row.file for row in parsed.rows))
    rows: dict[Incoming, ManifestRow] = {}
    held_back: set[Incoming] = set()
    for line, cause in parsed.refused:
        name = parsed.refused_keys.get(line)
        held_back |= index.find(name) if name else set()
        report.refuse(name or options.manifest_name, f"Manifest row {line}: {cause}.")
    for row in parsed.rows:
        found = index.find(row.file)
        if len(found) == 1 and next(iter(found)) not in rows:
            rows[next(iter(found))] = row
            continue
        held_back |= found
        cause = "which is not among the files"
        if found:
            cause = "which fits several files or rows; give its folder too"
        report.refuse(row.file, f"Manifest row {row.line} names this file, {cause}.")
    unlisted = [file for file in files if file not in rows and file not in held_back]
    report.note_some("Not in the manifest, so imported without details", [f.name for f in unlisted])
    return [file for file in (*rows, *unlisted) if file not in held_back], rows


def class_folder(file: Incoming) -> Answer | None:
    """The answer that the nearest class-named folder above the file spells."""
    return next(filter(None, map(answer_of, reversed(file.source.split("/")[:-1]))), None)


def _add_labels(
    session: Session,
    admin: User,
    study: Study,
    placed: list[tuple[Incoming, int]],
    rows: dict[Incoming, ManifestRow],
    options: FrameOptions,
    report: Report,
) -> None:
    texts: dict[int, dict[str, Incoming]] = {}
    opinions: list[ReadRow] = []
    unnamed = []
    for file, case_id in placed:
        answer = class_folder(file) if options.folders else None
        text = rows[file].histology if file in rows else None
        if options.folders and not answer:
            unnamed.append(file.name)
        if text or (answer and options.folders == "histology"):
            texts.setdefault(case_id, {})[text or str(answer)] = file
        if answer and options.folders == "reads" and options.reader:
            code = session.get_one(Case, case_id).code
            opinions.append(reads.bare_read(code, options.reader, options.level, answer))
    report.note_some("Not in a folder that is named after a class", unnamed)
    agreed = {}
    for case_id, given in texts.items():
        if histology.alike(given):
            agreed[case_id] = next(iter(given))
        else:
            cause = "Its case's files give different histology, so the frames went in without any."
            report.refuse(next(iter(given.values())).name, cause)
    outdated = histology.outdated(session, agreed)
    replaced = [texts[case_id][agreed.pop(case_id)].name for case_id in outdated]
    report.note_some("Histology that was replaced since was not put back", replaced)
    unknown = histology.record(session, admin, study, agreed, imported=True).unknown
    report.note_some("Pathology wording to explain on the Pathology page", sorted(unknown))
    if opinions:
        tally = Report()
        reads.add_reads(session, admin, study, opinions, tally, name="class folders")
        report.refused += tally.refused
        report.notes += [f"Reads taken from the folders: {tally.added:,}.", *tally.notes]
