"""A fast path for OpenQASM 2 files that are a list of built-in gates.

Qiskit spends most of its time making a Python object for each gate, but such a file has few
distinct statements apart from their angles. Qiskit parses each of those once, and its instruction
is replayed with the angles filled in.
"""

import math
import re
from collections.abc import Callable

from qiskit import QuantumCircuit

_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?"
_NUMBERS = re.compile(rf"\(({_NUMBER}(?:, ?{_NUMBER})*)\)")
_DECLARATIONS = ("qreg", "creg")


def replay(text: str, parse: Callable[[str], QuantumCircuit]) -> QuantumCircuit | None:
    """What ``parse(text)`` gives, or None if this path cannot tell.

    The text must have no gate definitions, conditions or empty registers.
    """
    pieces = _NUMBERS.split(text)
    angles = [[*map(float, numbers.split(","))] for numbers in pieces[1::2]]
    if "#" in text or not math.isfinite(sum(map(sum, angles))):
        return None
    # A statement becomes its shape: "u3(1,2,3) q[0]" turns into "u3###  q[0]".
    pieces[1::2] = ["#" * len(values) + " " for values in angles]
    *shapes, tail = "".join(pieces).split(";")
    distinct = dict.fromkeys(shapes)
    gates = [shape for shape in distinct if not shape.lstrip().startswith(_DECLARATIONS)]
    if tail.strip() or not all(map(_is_simple, gates)):
        return None
    try:
        # A copy forgets the Python gates, which would keep the angles that they were made with.
        parsed = parse(re.sub("#+", _zeros, ";".join(distinct) + ";")).copy()
    except ValueError:
        return None
    if len(parsed.data) != len(gates):
        return None
    templates = dict(zip(gates, parsed.data, strict=True))
    if any(shape.count("#") not in (0, len(each.params)) for shape, each in templates.items()):
        return None
    circuit, values = parsed.copy_empty_like(), iter(angles)
    for shape in shapes:
        if (template := templates.get(shape)) is not None:
            circuit._append(template.replace(params=next(values)) if "#" in shape else template)
    declarations = len(shapes) - len(circuit.data)
    return circuit if declarations == len(distinct) - len(gates) else None


def _is_simple(shape: str) -> bool:
    """Whether a statement makes an instruction, and any numbers taken out were all its angles."""
    return bool(shape.strip()) and ("#" not in shape or "(" not in shape)


def _zeros(marks: re.Match[str]) -> str:
    return f"({','.join('0' * len(marks[0]))})"
