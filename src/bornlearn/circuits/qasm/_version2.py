"""OpenQASM 2: Qiskit's parser, behind a scan that refuses what would crash or exhaust it."""

import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import CircuitInstruction, IfElseOp
from qiskit.exceptions import QiskitError

from bornlearn._checks import check_limit
from bornlearn.circuits.qasm._gates import builtin_gates
from bornlearn.circuits.qasm._source import (
    CONDITION_COST,
    MAX_GATES,
    Source,
    check_bits,
    check_gates,
    check_qubits,
)

# Qiskit keeps a copy of its table of gates in each definition.
MAX_GATE_DEFINITIONS = 10_000
# A formula in a gate's body is a tree in Rust, where too deep a recursion ends the process.
MAX_BODY_STATEMENT_CHARACTERS = 5_000

# A file's own gates get a prefix, so that none is mistaken for the built-in gate of its name.
# Names that start with a capital, which Qiskit refuses and Quantinuum writes, get another.
_OWN, _CAPITAL = "own__", "capital__"

_NAME = r"[A-Za-z_]\w*"
_WORD = re.compile(rf"\b{_NAME}", re.ASCII)
_CAPITALISED = re.compile(r"[A-Z_](?<![\w.][A-Z_])(?<!U(?!\w))(?<!C(?=X\b))", re.ASCII)
_DEFINITION = re.compile(rf"\b(gate|opaque)\s+({_NAME})(\s*\([\w\s,]*\))?", re.ASCII)
_REGISTER = re.compile(rf"reg(?<=([qc])reg)\s+({_NAME})\s*\[\s*(\d+)", re.ASCII)
_HUGE_INDEX = re.compile(r"\[\s*\d{10}")
_STATEMENT = re.compile(r"([^;{}\s][^;{}]*)?([;{}]|\Z)")
_CONDITION = re.compile(r"if\s*\(\s*(\w+)[^)]*\)\s*")
_OPERAND = re.compile(rf"\b({_NAME})\b(?!\s*\[)", re.ASCII)
_PLACE = re.compile(r"<input>:(\d+),\d+: (.*)", re.DOTALL)


def load(source: Source) -> QuantumCircuit:
    """The circuit of an OpenQASM 2 program, with the program's own gates written out."""
    registers = _register_sizes(source)
    own = _own_gates(source)
    widest = max(registers.values(), default=1)
    dearest = widest * (widest + CONDITION_COST + 1 if "if" in source.text else 1)
    if own or source.text.count(";") * dearest > MAX_GATES:
        _scan(source, registers)
    circuit = _parse(source, own, registers)
    written: list[CircuitInstruction] = []
    bodies: dict[tuple[Any, ...], Any] = {}
    for index, instruction in enumerate(circuit.data):
        try:
            if own:
                written += _written_out(instruction, bodies)
            else:
                _check_angles(instruction)
        except (ValueError, ArithmeticError, QiskitError) as error:
            offset = _scan(source, registers)[index]
            cause = _plain(getattr(error, "message", str(error)))
            raise source.error(source.line_at(offset), cause) from None
    return _with_instructions(circuit, written) if own else circuit


def _register_sizes(source: Source) -> dict[str, int]:
    sizes: dict[str, int] = {}
    totals = {"q": 0, "c": 0}
    for match in _REGISTER.finditer(source.text):
        kind, name, digits = match.groups()
        sizes[name] = int(digits.lstrip("0")[:30] or 0)
        totals[kind] += sizes[name]
        with source.blame(match.start()):
            (check_qubits if kind == "q" else check_bits)(totals[kind])
    if huge := _HUGE_INDEX.search(source.text):
        raise source.error(source.line_at(huge.start()), "this index is out of range")
    return sizes


def _own_gates(source: Source) -> set[str]:
    """The gates that the file defines. ``opaque`` before a built-in name means the built-in."""
    if "gate" not in source.text and "opaque" not in source.text:
        return set()
    known = builtin_gates(2, source.quantinuum)
    own = set()
    for count, match in enumerate(_DEFINITION.finditer(source.text), 1):
        with source.blame(match.start()):
            check_limit("the number of gate definitions", count, MAX_GATE_DEFINITIONS, "reuse some")
        if match[1] == "gate" or match[2] not in known:
            own.add(match[2])
    return own


def _scan(source: Source, registers: dict[str, int]) -> list[int]:
    """Check every statement, and give the place of each instruction that Qiskit will make."""
    known = builtin_gates(2, source.quantinuum)
    angles = {"U": 3} | {name: gate.angles for name, gate in known.items()}
    costs: dict[str, int] = {}
    offsets: list[int] = []
    defining, total = None, 0
    for match in _STATEMENT.finditer(source.text):
        statement, end = match[1] or "", match[2]
        condition = _CONDITION.match(statement)
        word = _WORD.match(statement, condition.end() if condition else 0)
        if header := _DEFINITION.match(statement):
            angles[header[2]] = len(_WORD.findall(header[3] or ""))
        if end in "{}":
            defining = header[2] if header else None
        if end != ";" or header or word is None or word[0] in ("qreg", "creg"):
            continue
        try:
            name, rest = word[0], statement[word.end() :]
            # Qiskit counts a gate's angles only if there are brackets.
            if angles.get(name) and not rest.lstrip().startswith("("):
                raise ValueError(f"gate {name!r} takes {angles[name]} angles, got 0")
            cost = costs.get(name, 1)
            if defining:
                what = "the length of a statement in a gate's body"
                way_out = "shorten its formulas"
                check_limit(what, len(statement), MAX_BODY_STATEMENT_CHARACTERS, way_out)
                costs[defining] = min(costs.get(defining, 1) + cost + len(rest) // 100, 10**19)
                continue
            if condition:
                cost += CONDITION_COST + registers.get(condition[1], 0)
            sizes = [registers[found] for found in _OPERAND.findall(rest) if found in registers]
            copies = 1 if name == "barrier" else max(sizes, default=1)
            total += sum(sizes) // 10 + 1 if name == "barrier" else copies * cost
            check_gates(total)
            offsets += [match.start()] * copies
        except ValueError as error:
            raise source.error(source.line_at(match.start()), error) from None
    return offsets


@cache
def _custom_instructions(quantinuum: bool) -> dict[str, qasm2.CustomInstruction]:
    return {
        name: qasm2.CustomInstruction(_CAPITALISED.sub(_prefix, name), *gate, builtin=True)
        for name, gate in builtin_gates(2, quantinuum).items()
    }


def _prefix(match: re.Match[str]) -> str:
    return _CAPITAL + match[0]


def _plain(message: str) -> str:
    return message.replace(_OWN, "").replace(_CAPITAL, "")


def _parse(source: Source, own: set[str], registers: dict[str, int]) -> QuantumCircuit:
    text = source.text
    if own:
        text = _WORD.sub(lambda word: _OWN + word[0] if word[0] in own else word[0], text)
    known = [
        gate
        for name, gate in _custom_instructions(source.quantinuum).items()
        if name not in registers
    ]
    try:
        return qasm2.loads(
            _CAPITALISED.sub(_prefix, text),
            include_path=(),
            custom_instructions=known,
            custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
        )
    except RecursionError:
        deepest = max(_STATEMENT.finditer(source.text), key=lambda match: len(match[0]))
        line = source.line_at(deepest.start())
        raise source.error(line, "this formula is nested too deeply") from None
    except (QiskitError, ValueError, ArithmeticError, TypeError) as error:
        if isinstance(error, TypeError):
            _scan(source, registers)
        message = _plain(getattr(error, "message", str(error)))
        if place := _PLACE.match(message):
            raise source.error(int(place[1]), place[2]) from None
        # Qiskit gives no place when it meets the end of the file.
        raise source.error(source.line_at(len(source.text.rstrip())), message) from None


def _check_angles(instruction: CircuitInstruction) -> None:
    for value in instruction.params:
        if isinstance(value, float):
            if not math.isfinite(value):
                raise ValueError(f"an angle must be finite, got {value}")
        elif isinstance(value, QuantumCircuit):
            for inner in value.data:
                _check_angles(inner)


def _with_instructions(like: QuantumCircuit, written: list[CircuitInstruction]) -> QuantumCircuit:
    circuit = QuantumCircuit.from_instructions(written, qubits=like.qubits, clbits=like.clbits)
    circuit.add_register(*like.qregs, *like.cregs)
    return circuit


def _written_out(
    instruction: CircuitInstruction, bodies: dict[tuple[Any, ...], Any]
) -> Iterator[CircuitInstruction]:
    """``instruction`` as built-in gates. No recursion: definitions may nest deeply."""
    if instruction.name == "if_else":
        condition, (body,) = instruction.operation.condition, instruction.operation.blocks
        written = [step for inner in body.data for step in _written_out(inner, bodies)]
        yield instruction.replace(operation=IfElseOp(condition, _with_instructions(body, written)))
        return
    pending = [instruction]
    while pending:
        step = pending.pop()
        _check_angles(step)
        if not step.name.startswith(_OWN):
            yield step
            continue
        key = (step.name, *step.params)
        if key not in bodies:
            bodies[key] = _body(step)
        qubits = step.qubits
        pending += [inner.replace(qubits=[qubits[i] for i in on]) for inner, on in bodies[key]]


def _body(call: CircuitInstruction) -> list[tuple[CircuitInstruction, list[int]]]:
    """The instructions of one of the file's gates, last first, with their operands' positions."""
    body = call.operation.definition
    if body is None:
        raise ValueError(f"gate '{call.name}' is opaque, so its action is unknown; define it")
    position = {qubit: index for index, qubit in enumerate(body.qubits)}
    return [(inner, [position[qubit] for qubit in inner.qubits]) for inner in body.data][::-1]
