"""What a folder knows of an apparatus's preparations, which may be any objects."""

import re
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np


def described(thing: Any) -> Any:
    """As much of a preparation's content as reads the same in every process."""
    if isinstance(thing, np.ndarray | np.generic):
        return described(thing.tolist())
    if isinstance(thing, int | float | complex):
        return round(thing.real, 9) + 0.0, round(thing.imag, 9) + 0.0
    if isinstance(thing, str):
        return repr(thing)
    if isinstance(thing, list | tuple):
        return [described(part) for part in thing]
    if isinstance(thing, Mapping | set | frozenset):
        parts = thing.items() if isinstance(thing, Mapping) else thing
        return sorted(repr(described(part)) for part in parts)
    if isinstance(thing, partial):
        return described([thing.func, thing.args, thing.keywords])
    if isinstance(thing, MethodType):
        return described([thing.__func__, thing.__self__])
    if isinstance(thing, FunctionType):
        return _function(thing)
    if _is_circuit(thing):
        from bornlearn.circuits.sampler.saving import digest

        # A drawing shows no matrices, and nothing of what a composite gate holds.
        return digest([thing])
    for show in (repr, str):
        text = show(thing)
        if not re.search(r"\b0x[0-9a-f]{6}", text, re.IGNORECASE):
            return text
    return type(thing).__name__, _parameters(getattr(thing, "__dict__", {}).values())


def _function(function: FunctionType) -> Any:
    """Its name, the names and constants in its body, and the parameters that it reads."""
    code = function.__code__
    constants = [each for each in code.co_consts if each != function.__doc__]
    # A whole number among the globals is more likely a counter than a parameter.
    read = [function.__globals__.get(name) for name in code.co_names]
    shared = [each for each in read if not isinstance(each, int)]
    captured = [cell.cell_contents for cell in function.__closure__ or ()]
    held = [*constants, *shared, *(function.__defaults__ or ()), *captured]
    return function.__name__, code.co_names, _parameters(held)


def _parameters(values: Iterable[Any]) -> Any:
    """Those that are plain data. Lists and other objects may be logs, or the hardware itself."""
    plain = int | float | complex | str | tuple | np.ndarray | np.number
    return described([each for each in values if isinstance(each, plain) or _is_circuit(each)])


def _is_circuit(thing: Any) -> bool:
    """Whoever has a circuit has imported Qiskit, and the others need not wait for it."""
    return "qiskit" in sys.modules and isinstance(thing, sys.modules["qiskit"].QuantumCircuit)
