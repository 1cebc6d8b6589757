"""Opening a circuit's nested gates, with a limit on the work and the global phase kept."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, CircuitInstruction, Gate, Instruction, Operation
from qiskit.circuit.library import StatePreparation, UCRYGate, UCRZGate, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector
from scipy.linalg import polar

from bornlearn._arrays import Complex
from bornlearn._checks import check_limit

MAX_GATES = 2_000_000
MAX_NESTING = 200
MAX_SYNTHESISED_QUBITS = 9

_UNROLLED = ("for_loop", "box")


class Leaf(NamedTuple):
    """An instruction, and the positions of its bits in the outermost circuit."""

    instruction: CircuitInstruction
    qubits: tuple[int, ...]
    clbits: tuple[int, ...]


def check_gates(count: int) -> None:
    """Refuse a circuit that is too long once its gates and loops are opened."""
    check_limit("the number of gates after expansion", count, MAX_GATES, "use a shorter circuit")


def check_synthesis(n_qubits: int) -> None:
    """Refuse to turn too large a matrix into gates."""
    what = "the number of qubits in a matrix that must be turned into gates"
    check_limit(what, n_qubits, MAX_SYNTHESISED_QUBITS, "give it as a circuit")


def expand(
    circuit: QuantumCircuit, keep: Callable[[CircuitInstruction], bool]
) -> tuple[list[Leaf], Any]:
    """The circuit as instructions that pass ``keep``, and its global phase.

    Loops of fixed length are unrolled. Other control flow is kept as it is.
    """
    tree = _Expander(keep).open(circuit, 0)
    leaves: list[Leaf] = []
    for part in tree.parts:
        _flatten(part, leaves)
    return leaves, tree.phase


class _Tree(NamedTuple):
    """Parts with their qubits and bits. Repeated gates share a tree, so its size is known early."""

    parts: "list[Leaf | _Call]"
    size: int
    phase: Any


class _Call(NamedTuple):
    """An opened gate or loop, and the positions of its bits."""

    tree: _Tree
    qubits: tuple[int, ...]
    clbits: tuple[int, ...]


def _flatten(part: Leaf | _Call, leaves: list[Leaf]) -> None:
    if isinstance(part, Leaf):
        leaves.append(part)
        return
    for inner in part.tree.parts:
        on = tuple([part.qubits[q] for q in inner.qubits])
        into = tuple([part.clbits[c] for c in inner.clbits])
        _flatten(type(inner)(inner[0], on, into), leaves)


class _Expander:
    def __init__(self, keep: Callable[[CircuitInstruction], bool]) -> None:
        self.keep = keep
        # Each entry holds its operation, so that the id in its key is not used again.
        self.opened: dict[object, tuple[Operation, _Tree]] = {}

    def open(self, circuit: QuantumCircuit, depth: int) -> _Tree:
        check_limit("the depth of nested gates", depth, MAX_NESTING, "flatten the circuit")
        qubit_at = {bit: index for index, bit in enumerate(circuit.qubits)}
        clbit_at = {bit: index for index, bit in enumerate(circuit.clbits)}
        parts: list[Leaf | _Call] = []
        size, phase = 0, circuit.global_phase
        for instruction in circuit.data:
            on = tuple(map(qubit_at.__getitem__, instruction.qubits))
            into = tuple(map(clbit_at.__getitem__, instruction.clbits)) if clbit_at else ()
            branching = instruction.is_control_flow() and instruction.name not in _UNROLLED
            if branching and depth:
                raise ValueError("a condition inside a gate or a loop is not supported")
            if branching or (self.keep(instruction) and not _is_namesake(instruction)):
                parts.append(Leaf(instruction, on, into))
                size += 1
                continue
            inner = self._inside(instruction, depth)
            size, phase = size + inner.size, phase + inner.phase
            check_gates(size)
            if inner.size:
                parts.append(_Call(inner, on, into))
        return _Tree(parts, size, phase)

    def _inside(self, instruction: CircuitInstruction, depth: int) -> _Tree:
        operation = instruction.operation
        standard = instruction.is_standard_gate()
        key = (instruction.name, *instruction.params) if standard else id(operation)
        if key not in self.opened:
            if instruction.is_control_flow():
                self.opened[key] = operation, self._unroll(operation, depth)
            else:
                self.opened[key] = operation, self.open(definition(operation), depth + 1)
        return self.opened[key][1]

    def _unroll(self, operation: Any, depth: int) -> _Tree:
        values, variable = operation.params[:2] if operation.name == "for_loop" else ([0], None)
        body = operation.blocks[0]
        check_gates(len(values) * max(1, len(body)))
        once = self.open(body, depth + 1)
        check_gates(len(values) * once.size)
        turns = [once] * len(values)
        if variable is not None and variable in body.parameters:
            turns = [self.open(body.assign_parameters({variable: v}), depth + 1) for v in values]
        on, into = tuple(range(body.num_qubits)), tuple(range(body.num_clbits))
        size, phase = sum(turn.size for turn in turns), sum(turn.phase for turn in turns)
        return _Tree([_Call(turn, on, into) for turn in turns], size, phase)


def _is_namesake(instruction: CircuitInstruction) -> bool:
    """Whether a user's own subcircuit is called "reset" or "measure", and so passes for one."""
    return instruction.name in ("reset", "measure") and instruction.operation.definition is not None


def prepared_vector(operation: Any) -> Complex | None:
    """The amplitudes of a `StatePreparation` that was given as a vector."""
    if isinstance(operation, StatePreparation) and len(operation.params) == 2**operation.num_qubits:
        return np.array(operation.params, np.complex128)
    return None


def definition(operation: Any) -> QuantumCircuit:
    """One level of simpler operations that do the same."""
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    # A user's own gate may have any name, that of a standard gate included.
    kind = getattr(operation, "base_class", type(operation))
    standard = kind.__module__.startswith("qiskit") and kind not in (Gate, Instruction)
    if standard and operation.name in ("id", "delay", "barrier"):
        return circuit
    if standard and operation.name in ("u", "u3"):
        theta, after, before = operation.params
        circuit.global_phase = (after + before) / 2
        for rotate, angle in ((circuit.rz, before), (circuit.ry, theta), (circuit.rz, after)):
            if angle != 0:
                rotate(angle, 0)
        return circuit
    if standard and operation.name in ("unitary", "hamiltonian", "isometry"):
        check_synthesis(operation.num_qubits)
    operation = _exactly_unitary(operation)
    if (vector := prepared_vector(operation)) is not None:
        return _prepare(operation, vector)
    if (found := getattr(operation, "definition", None)) is not None:
        return found
    lowered = _synthesise(operation, circuit) if standard else None
    if lowered is None or operation.name in lowered.count_ops():
        raise ValueError(f"the operation {operation.name!r} cannot be written as gates")
    return lowered


def _exactly_unitary(operation: Any) -> Any:
    """Qiskit accepts a rounded matrix as a gate, and then fails to decompose it."""
    if isinstance(operation, AnnotatedOperation):
        return AnnotatedOperation(_exactly_unitary(operation.base_op), operation.modifiers)
    if isinstance(operation, UnitaryGate):
        return UnitaryGate(polar(operation.to_matrix())[0], check_input=False)
    return operation


def _synthesise(operation: Any, circuit: QuantumCircuit) -> QuantumCircuit | None:
    """Qiskit's own synthesis, for operations such as `Clifford` that have no definition."""
    circuit.append(operation, circuit.qubits, circuit.clbits)
    try:
        # By default Qiskit would take idle qubits to hold zero, and use them as ancillas.
        return transpile(
            circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    except QiskitError:
        return None


def _prepare(operation: Any, vector: Complex) -> QuantumCircuit:
    """Qiskit's circuit where it is right; it is far off for some vectors with tiny entries."""
    check_gates(4 * len(vector))
    inverse = operation.name.endswith("_dg")
    if operation.num_qubits <= MAX_SYNTHESISED_QUBITS:
        try:
            theirs = operation.definition
            made = Statevector(theirs.inverse() if inverse else theirs).data
            if np.abs(made - vector).max() < 1e-9:
                return theirs
        except (QiskitError, ValueError):
            pass
    tree = _rotation_tree(vector)
    return tree.inverse() if inverse else tree


def _rotation_tree(vector: Complex) -> QuantumCircuit:
    """Multiplexed rotations that split each amplitude in two, top qubit first."""
    n = len(vector).bit_length() - 1
    sizes, phases = np.abs(vector), np.angle(vector)
    layers = []
    for _ in range(n):
        layers.append((2 * np.arctan2(sizes[1::2], sizes[::2]), phases[1::2] - phases[::2]))
        sizes, phases = np.hypot(sizes[::2], sizes[1::2]), (phases[::2] + phases[1::2]) / 2
    circuit = QuantumCircuit(n, global_phase=phases[0])
    for qubit in reversed(range(n)):
        for gate, angles in zip((UCRYGate, UCRZGate), layers[qubit], strict=True):
            if np.any(angles):
                circuit.append(gate(list(angles)), range(qubit, n))
    return circuit
