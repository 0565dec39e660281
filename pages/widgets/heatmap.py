"""A heatmap, whose cells can open what is behind them."""

from collections.abc import Callable
from typing import Any

from polypdesk.core.agreement.exhibits import Heatmap, written
from polypdesk.pages.widgets.component import mount
from polypdesk.pages.widgets.theme import COLOURS


def heatmap(
    exhibit: Heatmap, *, key: str, on_open: Callable[[int, int], None] | None = None
) -> None:
    """`on_open` gets the row and the column of the cell that was pressed."""

    def pressed(place: list[int]) -> None:
        row, column = place
        if on_open and (row, column) in exhibit.cells:
            on_open(row, column)

    data = contents(exhibit) | {"colours": COLOURS, "opens": on_open is not None}
    mount("heatmap", data, key=key, on_message=pressed)


def contents(exhibit: Heatmap) -> dict[str, Any]:
    cells = [
        {
            "row": row,
            "column": column,
            "text": cell.text,
            "detail": cell.detail,
            "shade": cell.shade or 0,
            "about": "\n".join(
                f"{header}: {written(value)}"
                for header, value in zip(exhibit.headers, fields, strict=True)
            ),
        }
        for ((row, column), cell), fields in zip(
            exhibit.cells.items(), exhibit.table().rows, strict=True
        )
    ]
    return {
        "title": exhibit.title,
        "rows": exhibit.rows,
        "columns": exhibit.columns,
        "cells": cells,
    }
