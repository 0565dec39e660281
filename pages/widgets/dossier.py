"""A case's frames and history, as the Case and Review pages show them."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

from polypdesk.core.library.history import Dossier
from polypdesk.core.reading.schemes import NOT_ANSWERED
from polypdesk.db.tables import Case, Frame, Image, Read
from polypdesk.db.terms import Source, Verdict
from polypdesk.pages.widgets import opinions

SOURCES = {
    Source.HISTOLOGY: "by histology",
    Source.DECISION: "by a reviewer's decision",
    Source.CONSENSUS: "by the experts' consensus",
    Source.CONFLICT: "histology and the experts differ on whether there is a lesion",
    Source.NONE: "no histology, decision or consensus yet",
}


def label_line(case: Case) -> str:
    return f"{(case.label or 'no label').capitalize()}: {SOURCES[case.source]}"


def stage_data(dossier: Dossier, names: Mapping[int | None, str]) -> dict[str, Any]:
    """The frames, with the boxes of the reads that stand, in the viewer's terms."""
    shown = [(frame, image) for frame, image in dossier.frames if not frame.dropped]
    # Boxes that were imported without a diagnosis lie on a skip.
    last = {read.reader_id: read for read in dossier.reads}.values()
    standing = [read for read in dossier.reads if read.id in dossier.standing]
    standing += [read for read in last if not read.answer]
    return frames_data(dossier.case, shown) | {"boxes": opinions.boxes(shown, standing, names)}


def frames_data(case: Case, shown: list[tuple[Frame, Image]]) -> dict[str, Any]:
    return {
        "frames": [
            {
                "path": f"/frames/{frame.code}",
                "width": image.field[2],
                "height": image.field[3],
                "light": frame.light,
                "magnified": frame.magnified,
            }
            for frame, image in shown
        ],
        "clip": f"/cases/{case.code}/video" if case.clip_id else None,
    }


def particulars(read: Read) -> str:
    found = [
        f"{key.replace('_', ' ')} {value}"
        for key, value in read.findings.items()
        if value != NOT_ANSWERED
    ]
    missed = len(read.frames_without_lesion)
    found += ["aided"] * read.aided + ["flagged"] * read.flagged + ["repeat"] * (read.round > 1)
    found += ["boxed"] * bool(read.boxes)
    found += [f"lesion not in {missed} of the frames"] * bool(missed)
    return ", ".join(found)


def timeline(dossier: Dossier, names: Mapping[int | None, str]) -> list[dict[str, Any]]:
    events: list[tuple[dt.datetime, int | None, str, str]] = [
        (each.created_at, each.user_id, each.what, "") for each in dossier.changes
    ]
    for read in dossier.reads:
        old = " (superseded)" * bool(read.answer and read.id not in dossier.standing)
        what = f"{read.level.title()} read: {read.answer or read.kind}{old}"
        details = "; ".join(filter(None, [particulars(read), read.note]))
        events.append((read.made_at or read.stored_at, read.reader_id, what, details))
    for record in dossier.histology:
        meaning = record.answer or ("wording not known" if record.unknown_wording else "none")
        events.append((record.created_at, record.user_id, f"Histology: {meaning}", record.text))
    for decision in dossier.decisions:
        aside = decision.sets_histology_aside and decision.verdict is not Verdict.SET_ASIDE
        marks = [", histology set aside"] * aside
        marks += [", by one of its readers"] * decision.reviewer_also_read
        what = f"Decision: {decision.answer or decision.verdict}{''.join(marks)}"
        events.append((decision.created_at, decision.reviewer_id, what, decision.reason))
    return [
        {"When (UTC)": f"{when:%Y-%m-%d %H:%M}", "Who": names[who], "What": what, "Details": more}
        for when, who, what, more in sorted(events, key=lambda event: event[0])
    ]
