"""The closed vocabularies. Each is stored as its text."""

from enum import StrEnum


class Role(StrEnum):
    """In rising order: each role may do all that the earlier ones may."""

    ANNOTATOR = "annotator"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class Level(StrEnum):
    EXPERT = "expert"
    NOVICE = "novice"


class Answer(StrEnum):
    """The first four are the classes, in the model's order."""

    NORMAL = "normal"
    HYPERPLASTIC = "hyperplastic"
    SERRATED = "serrated"
    ADENOMA = "adenoma"
    CANCER = "cancer"
    OTHER = "other lesion"
    CANNOT_ASSESS = "cannot assess"


class Light(StrEnum):
    WHITE = "white light"
    NARROW_BAND = "narrow-band"
    ENHANCED = "other enhancement"
    DYE = "dye"
    UNKNOWN = "unknown"


class Source(StrEnum):
    """Where a curated label comes from. The last two go with no label."""

    HISTOLOGY = "histology"
    DECISION = "decision"
    CONSENSUS = "consensus"
    CONFLICT = "conflict"
    NONE = "none"


class Verdict(StrEnum):
    """What a reviewer did with a case. Only the first has an answer."""

    DECIDED = "decided"
    SET_ASIDE = "histology set aside"
    REREAD = "another read"
    REOPENED = "opened again"


class Finding(StrEnum):
    """What a reviewer made of a label that the model contradicts."""

    LABEL_WRONG = "label wrong"
    MODEL_WRONG = "model wrong"
    AMBIGUOUS = "ambiguous"


class CaseStatus(StrEnum):
    ACTIVE = "active"
    NO_FRAMES = "no frames"
    EXCLUDED = "excluded"
    REPLACED = "replaced"


class ReadKind(StrEnum):
    ANSWER = "answer"
    SKIP = "skip"
    UNDO = "undo"


class Turn(StrEnum):
    """Where an assignment stands. Only a hidden repeat is ever waiting."""

    WAITING = "waiting"
    LEASED = "leased"
    READ = "read"
    SKIPPED = "skipped"


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
