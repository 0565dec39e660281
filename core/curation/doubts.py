"""Why a case wants a reviewer."""

from enum import IntFlag


class Doubt(IntFlag):
    """In rising order of weight, so that the review queue is the cases by falling value."""

    # By itself this is no doubt: the case rests until the read that a reviewer asked for comes.
    AWAITED = 1
    DISSENT = 2
    CHANGED = 4
    FLAGGED = 8
    CANCER = 16
    HISTOLOGY = 32
    LESION = 64
    SPLIT = 128
    # A split or a conflict leaves the case without a label.
    UNLABELLED = 256
    RETURNED = 512
    REOPENED = 1024


NO_DOUBT = Doubt(0)

WORDS = {
    Doubt.REOPENED: "Opened again",
    Doubt.RETURNED: "The extra read has come",
    Doubt.SPLIT: "Experts disagree",
    Doubt.LESION: "Lesion or not? Histology and experts differ",
    Doubt.HISTOLOGY: "Conflict with histology",
    Doubt.CANCER: "Suspected cancer",
    Doubt.FLAGGED: "Flagged by a reader",
    Doubt.CHANGED: "An expert changed their answer once aided",
    Doubt.DISSENT: "A minority of experts disagrees",
    Doubt.AWAITED: "Waiting for another read",
}


def in_words(doubt: int) -> list[str]:
    return [words for each, words in WORDS.items() if each & doubt]
