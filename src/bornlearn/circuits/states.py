"""Reading the circuits that prepare states."""

from collections.abc import Sequence
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import stim
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ClassicalRegister, Clbit
from qiskit.circuit.library import StatePreparation, UnitaryGate
from qiskit.quantum_info import StabilizerState

from bornlearn._arrays import Complex
from bornlearn._physics.dense.preparing import dense_state
from bornlearn._physics.dense.statevector import check_dense
from bornlearn._physics.preparation import Condition, Preparation, Step
from bornlearn._physics.stabilizer.generators import check_width
from bornlearn.circuits._expansion import Leaf, check_gates, definition, expand, prepared_vector
from bornlearn.circuits._stim import JOINT, NOISY, ROTATED, from_stim
from bornlearn.circuits.qasm import load_qasm, read_qasm
from bornlearn.circuits.stim_files import read_stim

MEASUREMENTS = frozenset({"measure", ROTATED, JOINT, NOISY})


def as_circuit(thing: object, *, n_qubits: int = 0) -> QuantumCircuit:
    """A Qiskit circuit from a Qiskit or Stim circuit, OpenQASM text, or a path to either kind.

    Stim cannot mention idle last qubits, so its circuits are widened to ``n_qubits``.
    """
    loaded = _load(thing)
    circuit = from_stim(loaded, n_qubits) if isinstance(loaded, stim.Circuit) else loaded
    check_width("a circuit", circuit.num_qubits)
    if circuit.num_parameters:
        first = circuit.parameters[0].name
        raise ValueError(f"a circuit must have no free parameters, got {first}; assign them first")
    return circuit


def _load(thing: object) -> QuantumCircuit | stim.Circuit:
    if isinstance(thing, QuantumCircuit | stim.Circuit):
        return thing
    if isinstance(thing, StabilizerState):
        return thing.clifford.to_circuit()
    if isinstance(thing, stim.Tableau):
        return stim.Circuit(f"I {len(thing) - 1}") + thing.to_circuit()
    if not isinstance(thing, str | PathLike):
        raise ValueError(
            "a circuit must be a Qiskit or Stim circuit, OpenQASM text or a path, "
            f"got {type(thing).__name__}"
        )
    if isinstance(thing, str) and (";" in thing or "\n" in thing):
        return load_qasm(str(thing))
    return read_stim(Path(thing)) if Path(thing).suffix.lower() == ".stim" else read_qasm(thing)


def preparations(circuits: Sequence[object], *, name: str = "circuits") -> list[Preparation]:
    """Circuits of one width as plain steps, without their final measurements."""
    if not len(circuits):
        raise ValueError(f"{name} must not be empty")
    recipes, elastic = [], []
    for row, thing in enumerate(circuits):
        try:
            loaded = _load(thing)
            recipes.append(_preparation(as_circuit(loaded)))
            elastic.append(isinstance(loaded, stim.Circuit))
        except ValueError as error:
            if isinstance(thing, str | PathLike) and str(thing) in str(error):
                raise
            raise ValueError(f"{_place(thing, name, row)}: {error}") from None
    widest = max(range(len(recipes)), key=lambda row: recipes[row].n_qubits)
    n = recipes[widest].n_qubits
    if not n:
        raise ValueError(f"{name} must have at least one qubit")
    for row, recipe in enumerate(recipes):
        if recipe.n_qubits < n and not elastic[row]:
            raise ValueError(
                f"{name} must all have the same number of qubits, got {recipe.n_qubits} in "
                f"{_place(circuits[row], name, row)} and {n} in "
                f"{_place(circuits[widest], name, widest)}"
            )
    return [recipe._replace(n_qubits=n) for recipe in recipes]


def _place(thing: object, name: str, row: int) -> str:
    return str(thing) if isinstance(thing, PathLike) else f"{name}[{row}]"


def state_vectors(circuits: Sequence[object]) -> Complex:
    """The states that circuits prepare, shape (circuits, 2**qubits). A mixed state is refused."""
    recipes = preparations(circuits)
    check_dense("circuits", recipes[0].n_qubits, len(recipes))
    vectors = np.empty((len(recipes), 1 << recipes[0].n_qubits), np.complex128)
    for row, recipe in enumerate(recipes):
        state = dense_state(recipe)
        if len(state) > 1:
            raise ValueError(
                f"{_place(circuits[row], 'circuits', row)} must prepare a pure state, but its "
                "resets, measurements or noise give a mixed one"
            )
        vectors[row] = state[0]
    return vectors


def split_final_measurements(leaves: list[Leaf]) -> tuple[list[Leaf], list[Leaf]]:
    """The rest, and the measurements after which nothing else uses their qubits or results."""
    rest, final = [], []
    busy: set[int] = set()
    read: set[int] = set()
    for leaf in reversed(leaves):
        name = leaf.instruction.name
        if name in MEASUREMENTS and busy.isdisjoint(leaf.qubits) and read.isdisjoint(leaf.clbits):
            final.append(leaf)
            continue
        rest.append(leaf)
        busy.update(leaf.qubits)
        if name == "if_else":
            read.update(leaf.clbits)
    return rest[::-1], final[::-1]


def _is_simulated(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate():
        return 1 <= len(instruction.qubits) <= 2 and instruction.name != "id"
    operation = instruction.operation
    if isinstance(operation, StatePreparation):
        return operation.name == "state_preparation" and prepared_vector(operation) is not None
    plain = operation.name in MEASUREMENTS or operation.name in ("reset", "kraus")
    return plain or isinstance(operation, UnitaryGate) or _has_only_a_matrix(operation)


def _has_only_a_matrix(operation: Any) -> bool:
    return hasattr(operation, "__array__") and getattr(operation, "definition", 0) is None


def _preparation(circuit: QuantumCircuit) -> Preparation:
    qubits, clbits = _undo_layout(circuit), range(circuit.num_clbits)
    steps, phase = _Reader(circuit.num_qubits).read(circuit, qubits, clbits, outermost=True)
    return Preparation(circuit.num_qubits, steps, phase)


def _undo_layout(circuit: QuantumCircuit) -> Sequence[int]:
    """Which of the original circuit's qubits ends on each wire, if the transpiler moved them."""
    if circuit.layout is None:
        return range(circuit.num_qubits)
    return list(np.argsort(circuit.layout.final_index_layout(filter_ancillas=False)).tolist())


class _Reader:
    """Turns instructions into steps, keeping track of the qubits that are known to hold zero."""

    def __init__(self, n_qubits: int) -> None:
        self.zero, self.length = set(range(n_qubits)), 0

    def read(
        self, circuit: QuantumCircuit, qubits: Sequence[int], clbits: Sequence[int], outermost: bool
    ) -> tuple[list[Step], float]:
        leaves, phase = expand(circuit, _is_simulated)
        self.length += len(leaves)
        check_gates(self.length)
        if outermost and circuit.num_clbits:
            leaves = [_with_condition(leaf, circuit) for leaf in leaves]
            leaves, _ = split_final_measurements(leaves)
        steps: list[Step] = []
        for instruction, on, into in leaves:
            on = tuple(map(qubits.__getitem__, on))
            if instruction.is_standard_gate():
                steps.append(Step("gate", on, _finite(instruction)))
                self.zero.difference_update(on)
            else:
                bits = [clbits[c] for c in into[: len(instruction.clbits)]]
                phase += self._other(instruction.operation, on, bits, (circuit, clbits), steps)
        return steps, float(phase)

    def _other(
        self,
        operation: Any,
        on: tuple[int, ...],
        into: list[int],
        outer: tuple[QuantumCircuit, Sequence[int]],
        steps: list[Step],
    ) -> float:
        """Append the steps of anything but a standard gate, and return its global phase."""
        name, fresh = operation.name, self.zero.issuperset(on)
        if name == "reset":
            if not fresh:
                steps.append(Step("reset", on))
            self.zero.update(on)
            return 0.0
        if name == "measure":
            steps.append(Step("measure", on, into[0]))
            return 0.0
        self.zero.difference_update(on)
        vector = prepared_vector(operation)
        if name in ("while_loop", "switch_case"):
            raise ValueError(f"a {name} cannot be simulated; use if statements")
        if name == "if_else":
            positions, value = _condition(operation, outer[0])
            bodies: list[list[Step]] = [[], []]
            for body, block in zip(bodies, operation.blocks, strict=False):
                body += self.read(block, on, into, outermost=False)[0]
                self.zero.difference_update(on)
            bits = tuple(outer[1][position] for position in positions)
            steps.append(Step("if", on, Condition(bits, value, *bodies)))
        elif name == "kraus":
            steps.append(Step("channel", on, np.array(operation.params, np.complex128)))
        elif vector is not None and fresh:
            steps.append(Step("channel", on, vector.reshape(1, -1, 1)))
        elif vector is not None or name in MEASUREMENTS:
            inner, phase = self.read(definition(operation), on, into, outermost=False)
            steps += inner
            return phase
        else:
            matrix = np.asarray(operation.to_matrix(), np.complex128)
            small = len(on) <= 2
            steps.append(Step("gate", on, matrix) if small else Step("channel", on, matrix[None]))
        return 0.0


def _finite(instruction: CircuitInstruction) -> Complex:
    if not all(map(isfinite, instruction.params)):
        raise ValueError(
            f"angles must be finite, got {instruction.name}{tuple(instruction.params)}"
        )
    return instruction.matrix


def _condition(operation: Any, circuit: QuantumCircuit) -> tuple[list[int], int]:
    """The positions of the bits that an if statement tests, and the value that it wants."""
    condition = operation.condition
    if not isinstance(condition, tuple) or not isinstance(condition[0], Clbit | ClassicalRegister):
        raise ValueError("a condition must compare one bit or one register with a number")
    target, value = condition
    bits = [target] if isinstance(target, Clbit) else target
    return [circuit.find_bit(bit).index for bit in bits], int(value)


def _with_condition(leaf: Leaf, circuit: QuantumCircuit) -> Leaf:
    """The leaf, with the bits that its condition reads added after those that it is given."""
    if leaf.instruction.name != "if_else":
        return leaf
    return leaf._replace(clbits=(*leaf.clbits, *_condition(leaf.instruction.operation, circuit)[0]))
