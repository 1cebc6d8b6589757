"""Several options as one parameter of a command, for which Typer has no way of its own."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def option_group(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Show Typer the parameters of ``build``, and pass the command its result as ``name``."""
    group = inspect.signature(build).parameters

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            given[name] = build(**{option: given.pop(option) for option in group})
            command(**given)

        shown: list[inspect.Parameter] = []
        for parameter in inspect.signature(command).parameters.values():
            shown += group.values() if parameter.name == name else [parameter]
        gathered.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
        return gathered

    return decorate
