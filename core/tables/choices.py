"""What the admin confirmed about a table."""

from typing import NamedTuple


class TableChoices(NamedTuple):
    """The reader works out whatever is left empty."""

    columns: dict[str, str] | None = None
    day_first: bool | None = None
