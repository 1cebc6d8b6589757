"""Named sub-circuits that share their bodies, and the multiply controlled gates between them."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import CircuitInstruction, Gate, Qubit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from bornlearn.circuits._expansion import expand

Wires: TypeAlias = Sequence[Qubit]

# Wide enough for one table of a tiny instance. Wider matrices cost what they save.
_FUSED_QUBITS = 4


class Block(Gate):
    """A circuit as a gate. Copies and inverses share bodies, so 2**m repeats take m blocks."""

    def __init__(self, body: QuantumCircuit, undo: "Block | None" = None) -> None:
        super().__init__(body.name, body.num_qubits, [])
        self.definition = body
        self._undo = undo

    def inverse(self, annotated: bool = False) -> "Block":
        if self._undo is None:
            body = self.definition.inverse()
            body.name = self.name[:-3] if self.name.endswith("_dg") else self.name + "_dg"
            self._undo = Block(body, undo=self)
        return self._undo

    def __deepcopy__(self, memo: Any = None) -> "Block":
        return copy.copy(self)


def blank(name: str, **sizes: int) -> QuantumCircuit:
    """An empty circuit with a register for each positive size, in order."""
    registers = (QuantumRegister(size, label) for label, size in sizes.items() if size)
    return QuantumCircuit(*registers, name=name)


def wires(circuit: QuantumCircuit, *names: str) -> list[Qubit]:
    """The qubits of the named registers, in that order. A missing register has none."""
    by_name = {register.name: register for register in circuit.qregs}
    return [qubit for name in names for qubit in by_name.get(name, ())]


def sizes_of(circuit: QuantumCircuit) -> dict[str, int]:
    """Each register's name and size."""
    return {register.name: register.size for register in circuit.qregs}


def chunks(qubits: Wires, count: int) -> list[Wires]:
    """``qubits`` in ``count`` equal runs."""
    size = len(qubits) // max(count, 1)
    return [qubits[part * size : (part + 1) * size] for part in range(count)]


def write(circuit: QuantumCircuit, qubits: Wires, value: int) -> None:
    """XOR a constant into a register, in two's complement if it is negative."""
    for place, qubit in enumerate(qubits):
        if value >> place & 1:
            circuit.x(qubit)


def flip_if(circuit: QuantumCircuit, qubits: Wires, value: int, target: Qubit) -> None:
    """Flip ``target`` where ``qubits`` hold ``value``; −1 stands for all ones."""
    write(circuit, qubits, ~value)
    if qubits:
        circuit.mcx(list(qubits), target)
    else:
        circuit.x(target)
    write(circuit, qubits, ~value)


def negate_if(circuit: QuantumCircuit, qubits: Wires, value: int) -> None:
    """Change the sign of the amplitudes in which ``qubits`` hold ``value``."""
    write(circuit, qubits, ~value)
    circuit.h(qubits[-1])
    flip_if(circuit, qubits[:-1], -1, qubits[-1])
    circuit.h(qubits[-1])
    write(circuit, qubits, ~value)


def _and_block() -> Block:
    body = QuantumCircuit(3, name="and")
    body.ccx(0, 1, 2)
    return Block(body)


# A Toffoli whose target starts at zero. Its inverse ends there, so a measurement can replace it.
AND = _and_block()


def negate_below(circuit: QuantumCircuit, control: Qubit, qubits: Wires, limit: int) -> None:
    """Change the sign of the amplitudes in which ``control`` is set and ``qubits`` hold less."""
    body = QuantumCircuit(len(qubits) + 1, name="comparison")
    for leading, value in prefixes_below(body.qubits[1:], limit):
        negate_if(body, [body.qubits[0], *leading], value << 1 | 1)
    circuit.append(Block(body), [control, *qubits])


def prefixes_below(qubits: Wires, limit: int) -> Iterator[tuple[Wires, int]]:
    """Disjoint patterns of leading bits that together match the values below ``limit``."""
    for place in range(len(qubits) + 1):
        if limit >> place & 1:
            yield qubits[place:], (limit >> place) - 1


def unbox(circuit: QuantumCircuit, *, fuse: bool = False) -> QuantumCircuit:
    """``circuit`` with its blocks opened, or with the narrow ones fused into matrices.

    A multiply controlled X stays whole, since simulators apply it in one step.
    """

    def is_gate(step: CircuitInstruction) -> bool:
        return step.is_standard_gate() or step.name == "mcx"

    widest = _FUSED_QUBITS if fuse else 0
    leaves, phase = expand(circuit, lambda step: is_gate(step) or len(step.qubits) <= widest)
    flat, qubits = circuit.copy_empty_like(), circuit.qubits
    flat.global_phase = phase
    matrices: dict[int, UnitaryGate] = {}
    for step, on, _ in leaves:
        if not is_gate(step):
            if id(body := step.operation.definition) not in matrices:
                matrices[id(body)] = UnitaryGate(Operator(unbox(body)))
            step = step.replace(operation=matrices[id(body)])
        flat.append(step.replace(qubits=[qubits[q] for q in on]), copy=False)
    return flat
