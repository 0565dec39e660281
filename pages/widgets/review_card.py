"""A case under review, in the terms of review.js."""

from dataclasses import replace
from typing import Any

from polypdesk.core.curation import doubts
from polypdesk.core.library.history import Dossier
from polypdesk.core.review.evidence import Evidence
from polypdesk.core.review.queue import waits
from polypdesk.db.tables import Read
from polypdesk.db.terms import Level, ReadKind
from polypdesk.pages.widgets.dossier import SOURCES, stage_data, timeline
from polypdesk.pages.widgets.opinions import opinion


def review_card(evidence: Evidence, reviewer_id: int) -> dict[str, Any]:
    dossier, case = evidence.dossier, evidence.dossier.case
    record = dossier.histology[-1] if dossier.histology else None
    return stage_data(dossier, dossier.names) | {
        "code": case.code,
        "name": case.name,
        "stamp": evidence.stamp,
        "status": case.status,
        "about": [case.site, case.size_mm and f"{case.size_mm:g} mm"],
        "label": case.label,
        "source": SOURCES[case.source],
        "doubts": doubts.in_words(case.doubt),
        "waiting": waits(case),
        "histology": record and {"answer": record.answer, "text": record.text},
        "aside": dossier.histology_set_aside,
        "reads": [_read(dossier, read) for read in _listed(dossier)],
        "history": timeline(replace(dossier, reads=[]), dossier.names)[::-1],
        "own": any(read.answer and read.reader_id == reviewer_id for read in dossier.reads),
        "openElsewhere": evidence.open_elsewhere,
    }


def _listed(dossier: Dossier) -> list[Read]:
    """The reads that stand, and the skips that say something. Experts come first."""
    in_order = sorted(dossier.reads, key=lambda read: (read.sequence, read.id))
    last = {(read.reader_id, read.round): read for read in in_order}
    skips = [r for r in last.values() if r.kind is ReadKind.SKIP and (r.flagged or r.note)]
    return sorted(
        [read for read in in_order if read.id in dossier.standing] + skips,
        key=lambda read: (read.level != Level.EXPERT, dossier.names[read.reader_id], read.round),
    )


def _read(dossier: Dossier, read: Read) -> dict[str, Any]:
    shown = [frame.id for frame, _ in dossier.frames if not frame.dropped]
    missed = [str(n) for n, frame in enumerate(shown, 1) if frame in read.frames_without_lesion]
    who = dossier.names[read.reader_id]
    found = opinion(who, read.answer, read.findings)
    found["tags"] += [read.level] * (not who.startswith(read.level.title()))
    found["tags"] += ["aided"] * read.aided + ["repeat"] * (read.round > 1)
    found["tags"] += [f"lesion not in frame {', '.join(missed)}"] * bool(missed)
    return found | {"flagged": read.flagged, "note": read.note}
