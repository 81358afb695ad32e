"""What a user can say about a table that does not explain itself."""

from typing import Literal

from bellmark.core.settings import Settings


class TableSettings(Settings):
    columns: dict[str, str] = {}  # noqa: RUF012
    """For each of our column names, the table's own."""
    sheet: str | None = None
    """The workbook's sheet, if more than one holds such a table."""
    encoding: str | None = None
    """The text's encoding, such as cp1252 or gbk. Detected unless given."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if the table's numbers can be read both ways."""
