"""Read a ``.stim`` file, with errors that name the line."""

import re
from pathlib import Path

import stim

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._source import MAX_NESTING, check_gates, check_qubits, read_program

_REPEAT = re.compile(r"\s*REPEAT(?:\[[^\]]*\])?\s+(\d+)\s*\{", re.IGNORECASE)


def read_stim(path: Path) -> stim.Circuit:
    """The circuit in a Stim file, within the limits that OpenQASM files have."""
    text = read_program(path).encode("ascii", errors="replace").decode()
    lines = re.sub(r"#.*", "", text).split("\n")
    _check_size(path, lines)
    try:
        circuit = _parse(text)
    except (ValueError, IndexError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise ValueError(f"{path}, line {_first_invalid_line(lines)}: {cause}") from None
    if not circuit.num_qubits:
        raise ValueError(
            f"{path}, line 1: the circuit names no qubit; write I 0 for the zero state"
        )
    return circuit


def _parse(text: str) -> stim.Circuit:
    circuit = stim.Circuit(text + "\n")
    check_qubits(circuit.num_qubits)
    return circuit


def _check_size(path: Path, lines: list[str]) -> None:
    """Count the targets that loops expand to. Stim follows nested loops by recursion in C++."""
    repeats, total = [1], 0
    for number, line in enumerate(lines, 1):
        try:
            for part in filter(str.strip, re.split(r"(?<=[{}])", line)):
                if part.endswith("{"):
                    loop = _REPEAT.match(part)
                    repeats.append(repeats[-1] * (int(loop[1][:30]) if loop else 1))
                    check_limit("the depth of loops", len(repeats) - 1, MAX_NESTING, "nest less")
                words = 0 if part.endswith("{") else len(part.split()) - 1
                total += repeats[-1] * max(words, 1)
                check_gates(total)
                if part.endswith("}") and len(repeats) > 1:
                    repeats.pop()
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None


def _first_invalid_line(lines: list[str]) -> int:
    """Stim's errors give no line, but it can judge each by itself."""
    depth = 0
    for number, line in enumerate(lines, 1):
        opened = line.count("{") - line.count("}")
        depth += opened
        alone = "REPEAT 1 {\n" * max(-opened, 0) + line + "\n}" * max(opened, 0)
        try:
            _parse(alone)
        except (ValueError, IndexError):
            return number
        if depth < 0:
            return number
    return len(lines)
