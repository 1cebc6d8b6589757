"""Measurement circuits: from a user's circuit or a matrix to basic gates, and back."""

from collections.abc import Iterable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import Isometry, UnitaryGate, get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from scipy.linalg import null_space

from bornlearn._arrays import Complex
from bornlearn._physics.dense.evolution import compile_gates, evolve
from bornlearn._physics.gates import BASIC_GATES, Gate
from bornlearn._physics.stabilizer.recognition import measuring_rotations
from bornlearn.circuits._expansion import Leaf, check_synthesis, expand
from bornlearn.circuits._stim import ROTATED
from bornlearn.circuits.states import MEASUREMENTS, as_circuit, split_final_measurements

_STANDARD = get_standard_gate_name_mapping()


def measuring_circuit(gates: Iterable[Gate], n_bits: int) -> QuantumCircuit:
    """The gates, then a measurement of each qubit i into bit i."""
    circuit = QuantumCircuit(n_bits, n_bits)
    for name, qubits, angles in gates:
        gate = type(_STANDARD[name])(*angles) if angles else _STANDARD[name]
        circuit.append(gate, qubits, copy=False)
    circuit.measure(range(n_bits), range(n_bits))
    return circuit


def _is_basic(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate():
        return instruction.name in BASIC_GATES or instruction.name == "u"
    return instruction.name in MEASUREMENTS or instruction.name in ("reset", "kraus")


def _as_gate(leaf: Leaf) -> Gate:
    name = leaf.instruction.name
    if not leaf.instruction.is_standard_gate():
        raise ValueError(
            f"a measurement circuit must hold only gates before its final measurements, got "
            f"{'noise' if name == 'kraus' else name}; use ancillas instead"
        )
    return Gate(
        "u3" if name == "u" else name, leaf.qubits, tuple(map(float, leaf.instruction.params))
    )


def read_measurement(thing: object, n_qubits: int | None) -> tuple[list[Gate], int]:
    """The basic gates that come before measuring every qubit in Z, and the circuit's width."""
    circuit = as_circuit(thing, n_qubits=n_qubits or 0)
    width = circuit.num_qubits
    if width < (n_qubits or 1):
        raise ValueError(f"circuit must have at least {n_qubits or 1} qubits, got {width}")
    if (layout := circuit.layout) is not None and not (
        layout.initial_index_layout() == layout.final_index_layout(False) == list(range(width))
    ):
        raise ValueError("the transpiler moved this circuit's qubits; give the original circuit")
    leaves, final = split_final_measurements(expand(circuit, _is_basic)[0])
    gates, zero = [], set(range(n_qubits or width, width))
    for leaf in leaves:
        if leaf.instruction.name != "reset" or leaf.qubits[0] not in zero:
            gates.append(_as_gate(leaf))
            zero.difference_update(leaf.qubits)
    return gates + _final_rotations(final), width


def _final_rotations(final: list[Leaf]) -> list[Gate]:
    """The gates that Stim's MX and MY imply. Refuses measurements that would reorder the bits."""
    order = [leaf.qubits[0] for leaf in sorted(final, key=lambda leaf: leaf.clbits)]
    if order != sorted(set(order)) or len({leaf.clbits for leaf in final}) < len(final):
        raise ValueError(
            "a measurement circuit must measure each qubit once and in order, since bit i of an "
            f"outcome is qubit i; got the order {order}"
        )
    gates = []
    for instruction, qubits, _ in final:
        if instruction.name == ROTATED:
            for inner in instruction.operation.definition.data:
                if inner.name == "measure":
                    break
                gates.append(Gate(inner.name, qubits))
        elif instruction.name != "measure":
            raise ValueError("a measurement circuit must end in noiseless, one-qubit measurements")
    return gates


def synthesise(isometry: Complex) -> tuple[Gate, ...]:
    """Basic gates with the same outcomes as an isometry. The result is checked."""
    n_bits = len(isometry).bit_length() - 1
    left, _, right = np.linalg.svd(isometry, full_matrices=False)
    exact = left @ right
    if exact.shape[0] == exact.shape[1] and (rotations := measuring_rotations(exact)) is not None:
        return tuple(_aim(qubit, bra) for qubit, bra in enumerate(rotations[:, 0]) if bra[1])
    check_synthesis(n_bits)
    unitary = np.hstack([exact, null_space(exact.conj().T)])
    ways = [lambda: UnitaryGate(unitary), lambda: Isometry(unitary, 0, 0)]
    if len(exact) > 2 * exact.shape[1]:
        ways.insert(0, lambda: Isometry(exact, 0, 0))
    for way in ways:
        circuit = QuantumCircuit(n_bits)
        try:
            circuit.append(way(), range(n_bits))
            gates = tuple(map(_as_gate, expand(circuit, _is_basic)[0]))
        except QiskitError:
            continue
        if _agrees(gates, exact):
            return gates
    raise ValueError("no accurate circuit was found for this matrix; give it as a circuit")


def _aim(qubit: int, bra: Complex) -> Gate:
    """A gate whose first row is ``bra``, up to a phase."""
    tilt = 2 * np.arctan2(abs(bra[1]), abs(bra[0]))
    return Gate("u3", (qubit,), (float(tilt), 0.0, float(np.angle(-bra[1]) - np.angle(bra[0]))))


def _agrees(gates: tuple[Gate, ...], isometry: Complex) -> bool:
    n_bits = len(isometry).bit_length() - 1
    program = compile_gates([(gate.matrix(), gate.qubits) for gate in gates], n_bits)
    probes = np.random.default_rng(0).normal(size=(4, 2 * isometry.shape[1])).view(np.complex128)
    probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    made = np.abs(evolve(probes, program, n_bits)) ** 2
    return bool(np.abs(made - np.abs(probes @ isometry.T) ** 2).sum(axis=1).max() < 1e-6)
