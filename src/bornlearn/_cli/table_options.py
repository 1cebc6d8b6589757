"""Options that override what the table reader would work out."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from bornlearn._files.tables.options import TableOptions

_FIELDS = {
    "encoding": Annotated[str | None, typer.Option(help="The table's encoding, such as cp1251.")],
    "delimiter": Annotated[
        str | None, typer.Option(help="What separates cells: a character, tab or space.")
    ],
    "decimal": Annotated[str | None, typer.Option(help="The decimal mark: a point or a comma.")],
    "header": Annotated[bool | None, typer.Option(help="Whether a row names the columns.")],
    "sheet": Annotated[
        str | None, typer.Option(help="A workbook's sheet, by name or number from 1.")
    ],
}

DropOption = Annotated[
    list[str] | None, typer.Option("--drop", help="Columns that are no features, as a,b.")
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option("--keep", help="Columns that are features though they look like row numbers."),
]
BasisOption = Annotated[
    str | None,
    typer.Option("--basis", help="The basis of shots whose file names none: Z, or XZZ by qubit."),
]


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer an option for each field of a command's parameter ``options``."""
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        if parameter.name == "options":
            for name, option in _FIELDS.items():
                parameters.append(parameter.replace(name=name, annotation=option, default=None))
        else:
            parameters.append(parameter)

    @wraps(command)
    def gathered(**given: Any) -> None:
        options = TableOptions(**{name: given.pop(name) for name in _FIELDS})
        command(options=options, **given)

    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return gathered
