"""Gates applied to batches of state vectors, and exact means of Pauli strings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from bornlearn._checks import check_limit
from bornlearn._physics.bits import popcount
from bornlearn._physics.gates import Complex
from bornlearn._physics.paulis import Paulis

MAX_DENSE_QUBITS = 26
MAX_AMPLITUDES = 2**27
"""Complex numbers in one array: 2 GB."""

_NEGLIGIBLE = 1e-13


def check_dense(what: str, n_qubits: int, rows: int = 1) -> None:
    """Refuse ``rows`` vectors on ``n_qubits`` if they are too much to hold."""
    check_limit(
        f"the number of qubits in {what}",
        n_qubits,
        MAX_DENSE_QUBITS,
        "only Clifford circuits can be simulated on more",
    )
    check_limit(
        f"the number of amplitudes in {what}",
        rows << n_qubits,
        MAX_AMPLITUDES,
        "use fewer states or fewer qubits",
    )


class Program(NamedTuple):
    """Blocks on one or two qubits. One-qubit blocks have second qubit -1 and fill a corner."""

    qubits: NDArray[np.int64]
    matrices: Complex


def compile_gates(gates: Sequence[tuple[Complex, Sequence[int]]], n_qubits: int) -> Program:
    """Fuse (matrix, qubits) gates on one or two qubits into as few blocks as their order allows."""
    qubits = np.array([(*on, -1)[:2] for _, on in gates], np.int64).reshape(-1, 2)
    matrices = np.zeros((len(gates), 4, 4), np.complex128)
    for size, rows in ((2, qubits[:, 1] < 0), (4, qubits[:, 1] >= 0)):
        if rows.any():
            matrices[rows, :size, :size] = [matrix for matrix, _ in gates if len(matrix) == size]
    kept = _fuse(qubits, matrices, np.full(n_qubits, -1))
    return Program(qubits[kept], matrices[kept])


def compile_rotations(rotations: Complex) -> Program:
    """One unitary a qubit, shape (n, 2, 2), as a program."""
    qubits = np.full((len(rotations), 2), -1)
    qubits[:, 0] = np.arange(len(rotations))
    matrices = np.zeros((len(rotations), 4, 4), np.complex128)
    matrices[:, :2, :2] = rotations
    return Program(qubits, matrices)


@njit(cache=True, nogil=True)
def _entry(matrix: Complex, on: NDArray[np.int64], low: int, row: int, column: int) -> complex:
    """An entry of the gate on qubits ``on``, within a block whose lowest qubit is ``low``."""
    if on[0] != low:
        row, column = (row >> 1) | (row & 1) << 1, (column >> 1) | (column & 1) << 1
    if on[1] >= 0:
        return matrix[row, column]
    return matrix[row & 1, column & 1] if row >> 1 == column >> 1 else 0j


@njit(cache=True, nogil=True)
def _fuse(
    qubits: NDArray[np.int64], matrices: Complex, last: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Merge gates in place; return which rows still hold a block."""
    kept = np.ones(len(qubits), np.bool_)
    merged = np.empty((4, 4), np.complex128)
    for g in range(len(qubits)):
        for side in range(2 if qubits[g, 1] >= 0 else 1):
            before = last[qubits[g, side]]
            if before < 0 or not kept[g]:
                continue
            if qubits[g, 1] < 0 or last[qubits[g, 1 - side]] == before:
                host, guest = before, g
            elif qubits[before, 1] < 0:
                host, guest = g, before
            else:
                continue
            low = qubits[host, 0]
            for i in range(4):
                for j in range(4):
                    merged[i, j] = 0
                    for k in range(4):
                        later = _entry(matrices[g], qubits[g], low, i, k)
                        merged[i, j] += later * _entry(matrices[before], qubits[before], low, k, j)
            for i in range(4):
                for j in range(4):
                    matrices[host, i, j] = merged[i, j]
            kept[guest] = False
        for side in range(2):
            if kept[g] and qubits[g, side] >= 0:
                last[qubits[g, side]] = g
    return kept


def evolve(vectors: Complex, program: Program, n_qubits: int) -> Complex:
    """The program applied to each row, padded with zero qubits up to ``n_qubits``."""
    evolved = np.zeros((len(vectors), 1 << n_qubits), np.complex128)
    evolved[:, : vectors.shape[1]] = vectors
    _evolve(evolved, program.qubits, program.matrices)
    return evolved


@njit(cache=True, nogil=True, fastmath=True)
def _evolve(vectors: Complex, qubits: NDArray[np.int64], matrices: Complex) -> None:
    size = vectors.shape[1]
    for row in range(len(vectors)):
        v = vectors[row]
        for g in range(len(qubits)):
            m, a = matrices[g], 1 << qubits[g, 0]
            if qubits[g, 1] < 0:
                for half in range(size >> 1):
                    i = half + (half & -a)
                    v0, v1 = v[i], v[i + a]
                    v[i], v[i + a] = m[0, 0] * v0 + m[0, 1] * v1, m[1, 0] * v0 + m[1, 1] * v1
                continue
            b = 1 << qubits[g, 1]
            for quarter in range(size >> 2):
                i = quarter + (quarter & -min(a, b))
                i += i & -max(a, b)
                v0, v1, v2, v3 = v[i], v[i + a], v[i + b], v[i + a + b]
                v[i] = m[0, 0] * v0 + m[0, 1] * v1 + m[0, 2] * v2 + m[0, 3] * v3
                v[i + a] = m[1, 0] * v0 + m[1, 1] * v1 + m[1, 2] * v2 + m[1, 3] * v3
                v[i + b] = m[2, 0] * v0 + m[2, 1] * v1 + m[2, 2] * v2 + m[2, 3] * v3
                v[i + a + b] = m[3, 0] * v0 + m[3, 1] * v1 + m[3, 2] * v2 + m[3, 3] * v3


def apply_matrix(vectors: Complex, matrix: Complex, qubits: Sequence[int]) -> Complex:
    """Any matrix on ``qubits``, the first being its lowest bit, applied to each row.

    A matrix of one column loads that column into qubits that hold zero.
    """
    n = vectors.shape[1].bit_length() - 1
    axes, ends = [n - qubit for qubit in qubits], list(range(n, n - len(qubits), -1))
    moved = np.moveaxis(vectors.reshape(-1, *[2] * n), axes, ends)
    result = moved.reshape(-1, len(matrix))[:, : matrix.shape[1]] @ matrix.T
    restored = np.moveaxis(result.reshape(moved.shape), ends, axes)
    return np.ascontiguousarray(restored).reshape(vectors.shape)


def factorise(density: Complex) -> Complex:
    """The fewest rows whose outer products add up to the positive part of a Hermitian matrix."""
    values, basis = np.linalg.eigh(density)
    kept = values > _NEGLIGIBLE * values[-1]
    return _standardise((basis[:, kept] * np.sqrt(values[kept])).T)


def compress(vectors: Complex) -> Complex:
    """The fewest rows with the same sum of outer products, found in the smaller dimension."""
    if len(vectors) > vectors.shape[1]:
        return factorise(vectors.T @ vectors.conj())
    values, basis = np.linalg.eigh(vectors @ vectors.conj().T)
    kept = values > _NEGLIGIBLE * values[-1]
    return vectors if kept.all() else _standardise(basis[:, kept].conj().T @ vectors)


def _standardise(rows: Complex) -> Complex:
    # Eigenvectors of a repeated eigenvalue vary between machines, and seeded shots would follow.
    # Of all the equivalent sets of rows, take the one nearest to a fixed, generic matrix.
    reference = np.random.default_rng(0).random(rows.shape) - 0.5
    left, _, right = np.linalg.svd(reference @ rows.conj().T)
    return left @ right @ rows


@njit(cache=True, nogil=True, fastmath=True)
def walsh_hadamard(rows: Complex) -> None:
    """The unnormalised Walsh-Hadamard transform of each row, in place."""
    for row in range(len(rows)):
        v, step = rows[row], 1
        while step < len(v):
            for half in range(len(v) >> 1):
                i = half + (half & -step)
                v[i], v[i + step] = v[i] + v[i + step], v[i] - v[i + step]
            step *= 2


def pauli_means(
    vectors: Complex, rows: NDArray[np.int64], weights: NDArray[np.float64], paulis: Paulis
) -> NDArray[np.float64]:
    """Σ_k weights[k] ⟨v|P|v⟩ with v = vectors[rows[k]], for each string P."""
    order = np.argsort(paulis.x[:, 0], kind="stable")
    x, z = (part[order, 0].astype(np.int64) for part in (paulis.x, paulis.z))
    means = np.empty(len(order))
    means[order] = _pauli_means(vectors, rows, weights, x, z)
    return np.where(paulis.negative, -means, means)


@njit(cache=True, nogil=True, fastmath=True)
def _pauli_means(
    vectors: Complex,
    rows: NDArray[np.int64],
    weights: NDArray[np.float64],
    x: NDArray[np.int64],
    z: NDArray[np.int64],
) -> NDArray[np.float64]:
    # Strings with the same X part read the same stripe of the density matrix.
    size = vectors.shape[1]
    means, stripe = np.empty(len(x)), np.empty((1, size), np.complex128)
    start = 0
    while start < len(x):
        flip, stop = x[start], start
        while stop < len(x) and x[stop] == flip:
            stop += 1
        stripe[:] = 0
        for k in range(len(rows)):
            v = vectors[rows[k]]
            for i in range(size):
                stripe[0, i] += weights[k] * v[i] * v[i ^ flip].conjugate()
        transformed = stop - start > popcount(np.uint64(size - 1))
        if transformed:
            walsh_hadamard(stripe)
        for s in range(start, stop):
            total = stripe[0, z[s]] if transformed else 0j
            for i in range(0 if transformed else size):
                total += stripe[0, i] * (1.0 - 2.0 * (popcount(np.uint64(i & z[s])) & 1))
            turns = popcount(np.uint64(flip & z[s]))
            means[s] = (-total.imag if turns & 1 else total.real) * (1 - (turns & 2))
        start = stop
    return means
