"""A table that goes on over several sheets, such as one a month or one a reader."""

from polypdesk.core.tables import limits
from polypdesk.core.tables.cells import quoted

# A column that is added to such a table, so that it can be chosen as the reader.
SHEET_NAME = "(name of the sheet)"


class SheetLine(int):
    """A row's number. It sorts after those of earlier sheets, and prints with its sheet's name."""

    _text: str

    @classmethod
    def of(cls, line: int, place: int, sheet: str) -> "SheetLine":
        made = cls(place * (limits.MAX_ROWS + 1) + line)
        made._text = f"{line} of {quoted(sheet)}"
        return made

    def __str__(self) -> str:
        return self._text
