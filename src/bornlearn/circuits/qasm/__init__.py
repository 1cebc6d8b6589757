"""Read OpenQASM 2 and 3 into Qiskit circuits, safely."""

import re
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._source import MAX_FILE_BYTES, Source, read_program

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def load_qasm(text: str, *, name: str = "<text>") -> "QuantumCircuit":
    """Turn an OpenQASM 2 or 3 program into a circuit.

    Loops and the program's own gates are written out, and no included file is ever opened.
    The circuit has gates with numeric angles, and any resets, measurements and ``if_else`` blocks.
    Qubits are in the order of their declaration. A program that is invalid, describes no state or
    passes a limit raises a ValueError that gives ``name``, the line and the cause.
    """
    check_limit(f"{name}: the number of characters", len(text), MAX_FILE_BYTES, "shorten it")
    source = Source(re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")), name)
    if source.version == 2 and not _has_classical_logic(source):
        from bornlearn.circuits.qasm._version2 import load
    else:
        from bornlearn.circuits.qasm._version3 import load
    circuit = load(source)
    if not circuit.num_qubits:
        raise source.error(1, "the program declares no qubits, so it describes no state")
    return circuit


def _has_classical_logic(source: Source) -> bool:
    """Quantinuum adds version 3's assignments and conditions to version 2, where ^ is a power."""
    logic = r"[^=]=[^=]|if\s*\(\s*\w+\s*[\[<>]"
    return source.quantinuum and "^" not in source.text and bool(re.search(logic, source.text))


def read_qasm(path: str | PathLike[str]) -> "QuantumCircuit":
    """Read an OpenQASM 2 or 3 file; see `load_qasm`."""
    return load_qasm(read_program(Path(path)), name=str(path))
