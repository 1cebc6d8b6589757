"""Step A2, first half: phase estimation of exp(iπΣ), and the rotation that applies Σ^(−1/2)."""

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from scipy.linalg import block_diag

from bornlearn._physics.estimation.addends import address_bits
from bornlearn.circuits.knn._arguments import check_bits, check_names, check_rows
from bornlearn.circuits.knn._blocks import Block, Wires, blank, sizes_of, wires
from bornlearn.circuits.knn._tables import (
    apply_rotations,
    check_entries,
    rotate_by_table,
    shift_phases,
)
from bornlearn.circuits.knn.loading import difference


def read_phase(circuit: QuantumCircuit, register: Wires) -> None:
    """The inverse Fourier transform, for a register whose *last* qubit holds the single power.

    That order leaves the reading with qubit 0 as its lowest bit, and needs no swaps.
    """
    for place, qubit in enumerate(register):
        for lower in range(place):
            circuit.cp(-np.pi / 2 ** (place - lower), register[lower], qubit)
        circuit.h(qubit)


def _eigenbasis(covariance: ArrayLike) -> tuple[np.ndarray, Block]:
    """The eigenvalues, padded with zeros, and the gate that takes |j⟩ to eigenvector j."""
    matrix = check_rows(covariance, name="covariance").astype(np.float64)
    if matrix.shape != matrix.T.shape or np.abs(matrix - matrix.T).max() > 1e-9 * matrix.max():
        raise ValueError(f"covariance must be square and symmetric, got one of {matrix.shape}")
    values, vectors = np.linalg.eigh(matrix)
    vectors[:, 0] *= np.sign(np.linalg.det(vectors))
    circuit = blank("eigenbasis", data=address_bits(len(matrix)))
    spare = 2**circuit.num_qubits - len(matrix)
    apply_rotations(circuit, block_diag(vectors, np.eye(spare))[None], circuit.qubits)
    return np.pad(values, (0, spare)), Block(circuit)


def _diagonal(circuit: QuantumCircuit, phases: np.ndarray, data: Wires) -> None:
    shift_phases(circuit, phases[None], [], data)
    circuit.global_phase += phases.mean()


def covariance_evolution(covariance: ArrayLike) -> QuantumCircuit:
    """exp(iπΣ) on ``data``, exactly, for a symmetric Σ of shape (features, features).

    Σ is diagonalised classically. Amplitudes past the last feature are left alone.

    Examples
    --------
    >>> from qiskit.quantum_info import Operator
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.covariance_evolution([[0, 0], [0, 1]])
    >>> Operator(circuit).data.diagonal().real.round(3).tolist()
    [1.0, -1.0]
    """
    values, basis = _eigenbasis(covariance)
    circuit = blank("covariance_evolution", data=basis.num_qubits)
    circuit.append(basis.inverse(), circuit.qubits)
    _diagonal(circuit, np.pi * values, circuit.qubits)
    circuit.append(basis, circuit.qubits)
    return circuit


def phase_estimation(covariance: ArrayLike, *, bits: int) -> QuantumCircuit:
    """Phase estimation of exp(iπΣ). Reading k stands for the eigenvalue 2k/2**bits.

    The controlled powers share one change of basis. Registers: ``data``, ``eigenvalue``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.phase_estimation([[0.5, 0], [0, 1]], bits=2)
    >>> Statevector(circuit).probabilities([1, 2]).round(3).tolist()  # 0.5 reads as 1
    [0.0, 1.0, 0.0, 0.0]
    """
    bits = check_bits(bits)
    values, basis = _eigenbasis(covariance)
    circuit = blank("phase_estimation", data=basis.num_qubits, eigenvalue=bits)
    data, register = wires(circuit, "data"), wires(circuit, "eigenvalue")
    kicks = np.pi * (np.outer(2.0 ** np.arange(bits), values) % 2)
    circuit.h(register)
    circuit.append(basis.inverse(), data)
    for qubit, angles in zip(reversed(register), kicks, strict=True):
        rotate_by_table(circuit, "z", angles, data, qubit)
    # A Z rotation is a controlled phase less half of its angle.
    _diagonal(circuit, kicks.sum(axis=0) / 2, data)
    circuit.append(basis, data)
    read_phase(circuit, register)
    return circuit


def controlled_rotation(*, bits: int, floor: float) -> QuantumCircuit:
    """Give the flagged branch the amplitude √(floor/λ), or 1 for a reading λ below ``floor``.

    Registers: ``eigenvalue``, ``flags``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> circuit = bl.circuits.controlled_rotation(bits=2, floor=0.25)
    >>> start = Statevector.from_int(2, 8)  # the reading 2 stands for λ = 1
    >>> start.evolve(circuit).probabilities([2]).round(3).tolist()
    [0.25, 0.75]
    """
    check_entries(2 ** check_bits(bits))
    if not 0 < floor <= 1:
        raise ValueError(f"floor must be above 0 and at most 1, got {floor!r}")
    circuit = blank("controlled_rotation", eigenvalue=bits, flags=1)
    excess = np.linspace(0, 2, 2**bits, endpoint=False) / floor - 1
    angles = 2 * np.arctan(np.sqrt(excess.clip(0)))
    rotate_by_table(circuit, "y", angles, circuit.qubits[:-1], circuit.qubits[-1])
    return circuit


def whitened_difference(
    rows: ArrayLike, query: ArrayLike, covariance: ArrayLike, *, bits: int, floor: float
) -> QuantumCircuit:
    """`difference`, `phase_estimation` and `controlled_rotation` in turn.

    For a Σ with eigenvalues from ``floor`` to 1, the flags read zero with probability close to
    floor·(d/B)², where d is the Mahalanobis distance. Nothing needs to be uncomputed.
    Registers: ``index``, ``data``, three ``flags``, ``eigenvalue``.

    Examples
    --------
    >>> from qiskit.quantum_info import Statevector
    >>> import bornlearn as bl
    >>> rows, query, covariance = [[1, 0], [0, 1]], [0, 1], [[0.5, 0], [0, 1]]
    >>> circuit = bl.circuits.whitened_difference(rows, query, covariance, bits=2, floor=0.5)
    >>> round(float(Statevector(circuit).probabilities([2, 3, 4])[0]), 3)  # 0.5 · 3/2²
    0.375
    """
    check_names(rows, covariance=covariance)
    rotation, loading = controlled_rotation(bits=bits, floor=floor), difference(rows, query)
    if np.shape(covariance) != np.shape(query) * 2:
        raise ValueError(
            f"covariance must have shape {np.shape(query) * 2}, got {np.shape(covariance)}"
        )
    circuit = blank("whitened_difference", **sizes_of(loading) | {"flags": 3, "eigenvalue": bits})
    circuit.append(Block(loading), circuit.qubits[: loading.num_qubits])
    estimation = phase_estimation(covariance, bits=bits)
    circuit.append(Block(estimation), wires(circuit, "data", "eigenvalue"))
    circuit.append(Block(rotation), [*wires(circuit, "eigenvalue"), wires(circuit, "flags")[-1]])
    return circuit
