"""Options that override what the table reader would work out. Each defaults to None.

A command passes them on as ``TableOptions(encoding=, delimiter=, decimal=, header=, sheet=)``.
"""

from typing import Annotated

import typer

EncodingOption = Annotated[
    str | None, typer.Option("--encoding", help="The table's text encoding, such as cp1251.")
]
DelimiterOption = Annotated[
    str | None, typer.Option("--delimiter", help="What separates cells: a character, tab or space.")
]
DecimalOption = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark: a point or a comma.")
]
HeaderOption = Annotated[
    bool | None, typer.Option("--header/--no-header", help="Whether a row names the columns.")
]
SheetOption = Annotated[
    str | None, typer.Option("--sheet", help="A workbook's sheet, by name or number from 1.")
]
