"""Rows that contradict each other. All of them are refused, since none is more credible."""

from collections.abc import Callable, Hashable
from typing import Protocol, TypeVar

from polypdesk.core.tables.cells import quoted


class Numbered(Protocol):
    @property
    def line(self) -> int: ...


class OfPatient(Numbered, Protocol):
    @property
    def case(self) -> str | None: ...
    @property
    def patient(self) -> str | None: ...


Row = TypeVar("Row", bound=Numbered)
PatientRow = TypeVar("PatientRow", bound=OfPatient)


def without_clashes(
    rows: list[Row],
    refused: list[tuple[int, str]],
    *,
    subject: Callable[[Row], Hashable],
    claim: Callable[[Row], object],
    cause: Callable[[Row], str],
) -> list[Row]:
    """Move to `refused` the rows that claim different things of one subject. None is no subject."""
    subjects = list(map(subject, rows))
    first: dict[Hashable, Row] = {}
    clashing = {
        about
        for about, row in zip(subjects, rows, strict=True)
        if about is not None
        and (earlier := first.setdefault(about, row)) is not row
        and claim(earlier) != claim(row)
    }
    if not clashing:
        return rows
    pairs = list(zip(subjects, rows, strict=True))
    refused += [(row.line, cause(row)) for about, row in pairs if about in clashing]
    return [row for about, row in pairs if about not in clashing]


def one_patient_a_case(rows: list[PatientRow], refused: list[tuple[int, str]]) -> list[PatientRow]:
    """Polyps are often numbered within a patient; as case names, such numbers would merge them."""
    return without_clashes(
        rows,
        refused,
        subject=lambda row: row.case if row.patient else None,
        claim=lambda row: row.patient,
        cause=lambda row: (
            f"case {quoted(row.case or '')} is given to several patients; if that column numbers "
            "each patient's polyps, choose it as the specimen"
        ),
    )
