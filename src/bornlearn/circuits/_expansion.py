"""Opening a circuit's nested gates, with a limit on the work and the global phase kept."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction, Operation
from qiskit.circuit.library import UCRYGate, UCRZGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector

from bornlearn._checks import check_limit
from bornlearn._physics.gates import Complex

MAX_GATES = 2_000_000
MAX_NESTING = 200
MAX_SYNTHESISED_QUBITS = 9


class Leaf(NamedTuple):
    """An instruction, and the positions of its bits in the outermost circuit."""

    instruction: CircuitInstruction
    qubits: tuple[int, ...]
    clbits: tuple[int, ...]


def check_gates(count: int) -> None:
    """Refuse a circuit that is too long once its gates and loops are opened."""
    check_limit("the number of gates after expansion", count, MAX_GATES, "use a shorter circuit")


def expand(
    circuit: QuantumCircuit, keep: Callable[[CircuitInstruction], bool]
) -> tuple[list[Leaf], Any]:
    """The circuit as instructions that pass ``keep``, and its global phase.

    Loops of fixed length are unrolled. Other control flow is kept as it is.
    """
    return _Expander(keep).open(circuit, 0)


class _Expander:
    def __init__(self, keep: Callable[[CircuitInstruction], bool]) -> None:
        self.keep = keep
        # Each entry holds its operation, so that the id in its key is not used again.
        self.opened: dict[object, tuple[Operation, list[Leaf], Any]] = {}

    def open(self, circuit: QuantumCircuit, depth: int) -> tuple[list[Leaf], Any]:
        check_limit("the depth of nested gates", depth, MAX_NESTING, "flatten the circuit")
        qubit_at = {bit: index for index, bit in enumerate(circuit.qubits)}.__getitem__
        clbit_at = {bit: index for index, bit in enumerate(circuit.clbits)}.__getitem__
        leaves, phase = [], circuit.global_phase
        for instruction in circuit.data:
            name, qubits = instruction.name, tuple(map(qubit_at, instruction.qubits))
            clbits = tuple(map(clbit_at, instruction.clbits))
            branching = name in ("if_else", "while_loop", "switch_case")
            if self.keep(instruction) or (branching and instruction.is_control_flow()):
                leaves.append(Leaf(instruction, qubits, clbits))
                continue
            inner, turn = self._inside(instruction, depth)
            check_gates(len(leaves) + len(inner))
            phase = phase + turn
            leaves += [
                Leaf(what, tuple([qubits[q] for q in on]), tuple([clbits[c] for c in into]))
                for what, on, into in inner
            ]
        return leaves, phase

    def _inside(self, instruction: CircuitInstruction, depth: int) -> tuple[list[Leaf], Any]:
        operation = instruction.operation
        standard = instruction.is_standard_gate()
        key = (instruction.name, *instruction.params) if standard else id(operation)
        if key not in self.opened:
            if instruction.is_control_flow():
                leaves, phase = self._unroll(operation, depth)
            else:
                leaves, phase = self.open(definition(operation), depth + 1)
            if any(leaf.instruction.is_control_flow() for leaf in leaves):
                raise ValueError(f"a condition inside {operation.name} is not supported")
            self.opened[key] = operation, leaves, phase
        return self.opened[key][1:]

    def _unroll(self, operation: Any, depth: int) -> tuple[list[Leaf], Any]:
        values, variable = operation.params[:2] if operation.name == "for_loop" else ([0], None)
        body = operation.blocks[0]
        check_gates(len(values) * max(1, len(body)))
        if variable is None or variable not in body.parameters:
            once, turn = self.open(body, depth + 1)
            check_gates(len(values) * len(once))
            return once * len(values), turn * len(values)
        leaves, phase = [], 0.0
        for value in values:
            once, turn = self.open(body.assign_parameters({variable: value}), depth + 1)
            leaves += once
            phase += turn
            check_gates(len(leaves))
        return leaves, phase


def prepared_vector(operation: Any) -> Complex | None:
    """The amplitudes of a `StatePreparation` that was given as a vector."""
    if operation.name.removesuffix("_dg") != "state_preparation":
        return None
    if len(operation.params) != 1 << operation.num_qubits:
        return None
    return np.array(operation.params, np.complex128)


def definition(operation: Any) -> QuantumCircuit:
    """One level of simpler operations that do the same."""
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    standard = getattr(operation, "base_class", type(operation)).__module__.startswith("qiskit")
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
        check_limit(
            "the number of qubits in a matrix that must be turned into gates",
            operation.num_qubits,
            MAX_SYNTHESISED_QUBITS,
            "give it as a circuit",
        )
    if standard and (vector := prepared_vector(operation)) is not None:
        return _prepare(operation, vector)
    if (found := getattr(operation, "definition", None)) is not None:
        return found
    return _synthesise(operation, circuit)


def _synthesise(operation: Any, circuit: QuantumCircuit) -> QuantumCircuit:
    """Qiskit's own synthesis, for operations such as `Clifford` that have no definition."""
    circuit.append(operation, circuit.qubits, circuit.clbits)
    try:
        lowered = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
    except QiskitError:
        lowered = circuit
    if operation.name in lowered.count_ops():
        raise ValueError(f"the operation {operation.name!r} cannot be written as gates")
    return lowered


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
    layers: list[tuple[Sequence[float], Sequence[float]]] = []
    for _ in range(n):
        layers.append((2 * np.arctan2(sizes[1::2], sizes[::2]), phases[1::2] - phases[::2]))
        sizes, phases = np.hypot(sizes[::2], sizes[1::2]), (phases[::2] + phases[1::2]) / 2
    circuit = QuantumCircuit(n, global_phase=phases[0])
    for qubit in reversed(range(n)):
        for gate, angles in zip((UCRYGate, UCRZGate), layers[qubit], strict=True):
            if np.any(angles):
                circuit.append(gate(list(angles)), range(qubit, n))
    return circuit
