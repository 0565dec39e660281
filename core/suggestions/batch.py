"""Classifying many files on disk."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from polypdesk.core.cores import THREADS
from polypdesk.core.durable import refusing_a_full_disk
from polypdesk.core.errors import Refused
from polypdesk.core.home import Home
from polypdesk.core.intake.files import DOCUMENTS, READ_ERRORS, Incoming, on_disk, tidy, unpacked
from polypdesk.core.report import Report, Watch
from polypdesk.core.scratch import workplace
from polypdesk.core.suggestions.classifying import Classified, Classifier
from polypdesk.db.tables import Study, User


def classify_files(
    home: Home,
    user: User,
    study: Study,
    paths: Sequence[Path],
    report: Report,
    watch: Watch,
    *,
    timeline: bool,
) -> list[tuple[str, Classified]]:
    """In the order given. A file is named by the path that was given, and its place under it."""
    classifier = Classifier(home, user, study)

    def classify(file: Incoming, path: Path) -> Classified:
        try:
            if path.is_file():
                return classifier.classify(path, file.name, timeline=timeline)
            with workplace(home, "classify") as folder:  # it lies in a zip
                with refusing_a_full_disk(), file.open() as packed, (folder / "f").open("wb") as to:
                    shutil.copyfileobj(packed, to)
                return classifier.classify(folder / "f", file.name, timeline=timeline)
        except READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or "it is damaged"
            raise Refused(f"It cannot be read: {cause}.") from None

    found = []
    with ExitStack() as stack:
        files = [
            (file, given / file.name if file.origin else given)
            for given in paths
            for file in unpacked(on_disk([given], report), report, stack)
            if not (file.origin and file.suffix in DOCUMENTS)
        ]
        if not files and not report.refused:
            raise Refused("There are no pictures or videos among these files.")
        threads = ThreadPoolExecutor(THREADS)
        stack.callback(threads.shutdown, cancel_futures=True)
        futures = [threads.submit(classify, file, path) for file, path in files]
        for number, ((_, path), future) in enumerate(zip(files, futures, strict=True)):
            watch.step(number / len(files), "Classifying")
            try:
                found.append((str(path), future.result()))
            except Refused as error:
                report.refuse(tidy(str(path)), error)
    return found
