"""Every table. There are no relationships: each query says what it loads."""

from polypdesk.db.tables.accounts import Guesses, Link, SignIn, User
from polypdesk.db.tables.base import Base, now, random_code
from polypdesk.db.tables.cases import Case, CaseChange, Clip, Frame, Image, Moment
from polypdesk.db.tables.curation import Decision, Histology, Hold, PathologyLine, Wording
from polypdesk.db.tables.learning import (
    Inquiry,
    Model,
    Prediction,
    Score,
    Snapshot,
    SnapshotCase,
    Suggestion,
)
from polypdesk.db.tables.masks import DrawnMask, Scan
from polypdesk.db.tables.operations import AuditEvent, Job, Worker
from polypdesk.db.tables.practice import Attempt
from polypdesk.db.tables.reading import Assignment, Exposure, Read
from polypdesk.db.tables.studies import Enrolment, ProtocolVersion, Study

__all__ = [
    "Assignment",
    "Attempt",
    "AuditEvent",
    "Base",
    "Case",
    "CaseChange",
    "Clip",
    "Decision",
    "DrawnMask",
    "Enrolment",
    "Exposure",
    "Frame",
    "Guesses",
    "Histology",
    "Hold",
    "Image",
    "Inquiry",
    "Job",
    "Link",
    "Model",
    "Moment",
    "PathologyLine",
    "Prediction",
    "ProtocolVersion",
    "Read",
    "Scan",
    "Score",
    "SignIn",
    "Snapshot",
    "SnapshotCase",
    "Study",
    "Suggestion",
    "User",
    "Wording",
    "Worker",
    "now",
    "random_code",
]
