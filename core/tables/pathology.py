"""From the words of a report or a label to an answer. The words are in pathology.toml."""

import re
import tomllib
from dataclasses import dataclass
from functools import lru_cache
from importlib.resources import files
from typing import NamedTuple

from polypdesk.core.tables.cells import plain
from polypdesk.db.terms import Answer


@dataclass(frozen=True)
class Diagnosis:
    answer: Answer
    subtype: str | None = None
    grade: str | None = None


@dataclass(frozen=True)
class NoHistology:
    """The report says that there is no diagnosis to be had."""


class _Term(NamedTuple):
    kind: str
    """One letter, so that a regular expression can read a sentence: Diagnosis, Cancer, Grade,
    dYsplasia, Malignancy, X for no histology, Negation, List negation, neutral (_), and, or."""
    answer: Answer | None = None
    detail: str | None = None


def wording(text: str) -> str:
    """The key under which the admin's choice is remembered. Equal keys are interpreted alike."""
    text = re.sub(r"[\u2010-\u2015\u2212]", "-", plain(text)).replace("\u2019", "'")
    text = " ".join(text.replace("_", " ").split())
    # Any other dash stays: "HGD -" and "HGD (-)" may be denials.
    text = re.sub(r"(?<=\w) - (?=\w)", ", ", re.sub(r"(?<=\w)-(?=\w)", " ", text))
    return " ".join(re.findall(r"\d+[.,]\d+|\w+|\S", text)).rstrip(" .,;")


def _phrase(text: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") if len(word) > 3 else word for word in text.split())


_WORDS = tomllib.loads(files(__package__).joinpath("pathology.toml").read_text("utf-8"))
_GROUPS = [
    (_Term("X"), _WORDS["no_histology"]),
    (_Term("N"), _WORDS["negation"]),
    (_Term("L"), _WORDS["list_negation"]),
    (_Term("M"), _WORDS["malignancy"]),
    (_Term("Y"), _WORDS["dysplasia"]),
    (_Term("_"), _WORDS["neutral"]),
    *((_Term("G", None, grade), words) for grade, words in _WORDS["grade"].items()),
    *(
        (_Term("C" if answer == Answer.CANCER else "D", Answer(answer), subtype), words)
        for answer, subtypes in _WORDS["diagnosis"].items()
        for subtype, words in subtypes.items()
    ),
]
_TERMS = {_phrase(wording(word)): term for term, words in _GROUPS for word in words}
_TERMS |= {("and",): _Term("a"), ("or",): _Term("o"), ("nor",): _Term("o"), (",",): _Term(",")}
_TERMS |= {(mark,): _Term(".") for mark in ".;:()"}
_LONGEST = max(map(len, _TERMS))
_LABELS = {
    _phrase(wording(word)): answer
    for answer in Answer
    for word in [answer, *_WORDS["label"][answer]]
}
_SIZE = re.compile(r"(?<!\S)\d[\d.,]*(?: ?[x\u00d7] ?\d[\d.,]*){0,2} ?[mc]m\b")
# A denial must end clearly: in "no dysplasia, adenoma" nobody can tell how far it reaches.
_DENIAL = re.compile(
    r"(?:N[DCGYM](?:(?:,[DCGYM])*,?o[DCGYM])?|L[DCGYM](?:(?:,[DCGYM])*,?[oa][DCGYM])?)"
    r"(?=_*(?:$|\.|,?a?[NL]|,_+(?:$|[.,])))"
)
_MAX_REPORT = 2000


@lru_cache(maxsize=4096)
def interpret(text: str) -> Diagnosis | NoHistology | None:
    """None means that the admin must be asked: some word, or the whole, is not understood."""
    words = wording(text)
    if words in ("", "-", "- -", "n / a"):
        return NoHistology()
    if words == Answer.SERRATED:
        return Diagnosis(Answer.SERRATED)
    terms = _terms(_phrase(_SIZE.sub(" ", words))) if len(words) <= _MAX_REPORT else None
    if terms is None:
        return None
    kinds = "".join(term.kind for term in terms)
    denials = {i for found in _DENIAL.finditer(kinds) for i in range(*found.span())}
    stated = [term for i, term in enumerate(terms) if i not in denials]
    denied = [terms[i] for i in denials]
    said = {term.kind for term in stated} - set("_.,a")
    if said == {"X"} and not denied:
        return NoHistology()
    if said - set("DCGY"):
        return None
    return _conclude(stated, denied)


def _terms(words: tuple[str, ...]) -> list[_Term] | None:
    terms, at = [], 0
    while at < len(words):
        phrases = (words[at : at + length] for length in range(_LONGEST, 0, -1))
        phrase = next((phrase for phrase in phrases if phrase in _TERMS), None)
        if phrase is None:
            return None
        terms.append(_TERMS[phrase])
        at += len(phrase)
    return terms


def _conclude(stated: list[_Term], denied: list[_Term]) -> Diagnosis | None:
    answers = {term.answer for term in stated if term.answer}
    if Answer.CANCER in answers:
        # Beside a denial or normal tissue, the word may be a heading or another specimen.
        if denied or Answer.NORMAL in answers:
            return None
        answers = {Answer.CANCER}
    if len(answers) != 1 or answers & {term.answer for term in denied}:
        return None
    (answer,) = answers
    subtypes = {term.detail for term in stated if term.answer == answer} - {"unspecified"}
    if answer == Answer.CANCER:
        return Diagnosis(answer, next(iter(subtypes), None))
    grades = {term.detail for term in stated if term.kind == "G"}
    dysplastic = any(term.kind in "GY" for term in stated)
    if dysplastic and answer not in (Answer.ADENOMA, Answer.SERRATED):
        return None
    ssl, ssld = "sessile serrated", "sessile serrated with dysplasia"
    if ssl in subtypes and (dysplastic or ssld in subtypes):
        subtypes = subtypes - {ssl} | {ssld}
    # Every adenoma is dysplastic, so one "without dysplasia" may be a serrated lesion.
    if _Term("Y") in denied and (dysplastic or answer == Answer.ADENOMA or ssld in subtypes):
        return None
    if len(subtypes) > 1 or grades & {term.detail for term in denied}:
        return None
    grade = "high-grade" if "high-grade" in grades else next(iter(grades), None)
    return Diagnosis(answer, next(iter(subtypes), None), grade)


@lru_cache(maxsize=4096)
def answer_of(text: str) -> Answer | None:
    """The answer that a reader's label or a folder's name spells, as in "SSL" or "3_adenomas"."""
    words = re.sub(r"^\d\d? (?:[.,)] )?(?![mc]m\b)", "", wording(text))
    if answer := _LABELS.get(_phrase(words)):
        return answer
    found = interpret(words)
    return found.answer if isinstance(found, Diagnosis) else None
