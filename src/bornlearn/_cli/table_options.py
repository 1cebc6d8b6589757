"""Options that override what the table reader would work out."""

from typing import Annotated

import typer

from bornlearn._cli.option_groups import option_group
from bornlearn._files.tables.options import TableOptions

LabelOption = Annotated[
    str | None, typer.Option(help="For kNN, the label's column, by name or number from 1.")
]
DropOption = Annotated[list[str] | None, typer.Option(help="Columns that are no features, as a,b.")]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(help="Columns that are features though they look like row numbers."),
]
BasisOption = Annotated[
    str | None, typer.Option(help="The basis of shots whose file names none: Z, or XZZ by qubit.")
]


def _table_options(
    encoding: Annotated[str | None, typer.Option(help="The encoding, such as cp1251.")] = None,
    delimiter: Annotated[
        str | None, typer.Option(help="What separates cells: a character, tab or space.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="A decimal point or comma: . or ,")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether a row names the columns.")] = None,
    sheet: Annotated[
        str | None, typer.Option(help="A workbook's sheet, by name or number from 1.")
    ] = None,
) -> TableOptions:
    return TableOptions(encoding, delimiter, decimal, header, sheet)


reads_tables = option_group("options", _table_options)
