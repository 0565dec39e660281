"""Fetching whole columns, several times faster than their rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Select, SQLColumnExpression, Text, case, cast, func
from sqlalchemy.orm import Session


def joined(column: Any) -> ColumnElement[str]:
    """A whole column as lines of one text.

    Aggregates of one query are fed the same rows in turn, so their lines correspond.
    """
    return func.coalesce(func.aggregate_strings(cast(column, Text), "\n"), "")


def numbers(lines: str) -> NDArray[np.intp]:
    return np.fromstring(lines, dtype=np.intp, sep="\n")


def arrays(session: Session, listing: Select[*tuple[Any, ...]]) -> list[NDArray[np.intp]]:
    """An array for each column, in no set order of rows. They must be integers, and never null."""
    whole = listing.with_only_columns(*map(joined, listing.selected_columns))
    return [numbers(lines) for lines in session.execute(whole).one()]


def place_in(terms: Iterable[str], column: SQLColumnExpression[Any]) -> ColumnElement[int]:
    """Which of the terms the column holds, from 0. Null if it is none of them."""
    return case({str(term): place for place, term in enumerate(terms)}, value=column)


def bit(condition: SQLColumnExpression[bool], place: int) -> ColumnElement[int]:
    """To add to another number: each column costs the database as much as several sums."""
    return case((condition, 2**place), else_=0)
