"""What the user may tell the table reader. The command line imports this, so it stays light."""

import re
from dataclasses import dataclass

DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


@dataclass(frozen=True)
class TableOptions:
    """Overrides for the table reader. None means that it works the answer out.

    ``delimiter`` is a character, ``"tab"`` or ``"space"`` (any run of white space), ``decimal``
    a point or a comma, and ``sheet`` a name or a number from 1.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        mark = self.delimiter
        if mark not in (None, *DELIMITER_NAMES) and not re.fullmatch(r"[\t !#-~]", str(mark)):
            raise ValueError(f"delimiter must be one ASCII character, tab or space, got {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be a point or a comma, got {self.decimal!r}")


DEFAULT_OPTIONS = TableOptions()
