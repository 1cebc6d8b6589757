"""Recognising matrices that are really Clifford circuits or products of one-qubit gates."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import combinations, product

import numpy as np
import stim

from bornlearn._arrays import Bits, Complex, Floats
from bornlearn._physics.pauli.strings import Paulis, unpack_bits
from bornlearn._physics.stabilizer import clifford
from bornlearn._physics.stabilizer.clifford import CX, CZ, TURN_TO_Z, Gates, as_gates, conjugate

TOLERANCE = 1e-9
"""How far an entry may be from the structure that it is taken for."""

_STIM_KINDS = {"H": clifford.H, "S": clifford.S, "CX": CX}


def as_paulis(matrices: Iterable[Complex]) -> Paulis | None:
    """The signed strings that the matrices equal, or None if any is not one."""
    codes, negative = [], []
    for matrix in matrices:
        index = np.arange(len(matrix))
        bits = 1 << np.arange(len(matrix).bit_length() - 1)
        x = int(np.abs(matrix[:, 0]).argmax())
        entries = matrix[index ^ x, index]
        z = int(bits[(entries[bits] * entries[0].conj()).real < 0].sum())
        phase = 1j ** (x & z).bit_count()
        sign = 1 if (entries[0] / phase).real > 0 else -1
        rest = matrix.astype(np.complex128)
        rest[index ^ x, index] -= sign * phase * (-1.0) ** np.bitwise_count(index & z)
        if np.abs(rest).max() > TOLERANCE:
            return None
        codes.append((bits & x > 0) + 2 * (bits & z > 0))
        negative.append(sign < 0)
    return Paulis.from_codes(np.array(codes, np.uint8))._replace(negative=np.array(negative))


def pauli_errors(operators: Complex) -> tuple[Bits, Floats] | None:
    """Letter codes and chances of a channel's errors, if all its operators are scaled Paulis."""
    return _pauli_errors(operators.tobytes(), operators.shape)


@lru_cache(maxsize=256)
def _pauli_errors(entries: bytes, shape: tuple[int, int, int]) -> tuple[Bits, Floats] | None:
    if shape[1] != shape[2]:
        return None
    codes, chances = [], []
    for operator in np.frombuffer(entries, np.complex128).reshape(shape):
        if not operator.any():
            continue
        scale = operator.flat[np.abs(operator).argmax()]
        pauli = as_paulis([operator / scale]) or as_paulis([1j * operator / scale])
        if pauli is None:
            return None
        if pauli.weights()[0]:
            codes.append(pauli.codes()[0])
            chances.append(abs(scale) ** 2)
    return np.array(codes, np.uint8), np.array(chances)


def clifford_gates(matrix: Complex, qubits: Sequence[int]) -> list[tuple[int, int, int]] | None:
    """Clifford gates on ``qubits`` that equal a small unitary up to a phase, if there are any."""
    local = _clifford_gates(np.asarray(matrix, np.complex128).tobytes(), len(matrix))
    if local is None:
        return None
    return [(kind, qubits[a], qubits[b] if b >= 0 else -1) for kind, a, b in local]


@lru_cache(maxsize=1024)
def _clifford_gates(entries: bytes, size: int) -> tuple[tuple[int, int, int], ...] | None:
    unitary = np.frombuffer(entries, np.complex128).reshape(size, size)
    index, bits = np.arange(size), [1 << q for q in range(size.bit_length() - 1)]
    # Stim would round a matrix that is only nearly Clifford, so test the images of X and Z first.
    after = [unitary[:, index ^ bit] for bit in bits]
    after += [unitary * np.where(index & bit, -1, 1) for bit in bits]
    if as_paulis(each @ unitary.conj().T for each in after) is None:
        return None
    tableau = stim.Tableau.from_unitary_matrix(unitary, endian="little")
    gates = []
    for line in tableau.to_circuit("elimination").flattened():
        for group in line.target_groups():
            second = group[1].value if len(group) == 2 else -1
            gates.append((_STIM_KINDS[line.name], group[0].value, second))
    return tuple(gates)


def measuring_gates(unitary: Complex) -> Gates | None:
    """A Clifford circuit with the same outcomes as ``unitary``, whose rows' phases are free."""
    index, n = np.arange(len(unitary)), len(unitary).bit_length() - 1
    observables = as_paulis(
        unitary.conj().T * np.where(index >> q & 1, -1, 1) @ unitary for q in range(n)
    )
    if observables is None:
        return None
    # The greedy moves usually find the circuit that a person would write, but not always.
    plain = _finish(as_gates([]), observables)
    greedy = _finish(_untangle(observables), observables)
    return min(plain, greedy, key=lambda gates: (gates[:, 2] >= 0).sum())


def _untangle(observables: Paulis) -> Gates:
    """Two-qubit gates, each the one that brings observable q nearest to acting on qubit q alone."""
    n = observables.n_qubits
    home = np.eye(n, dtype=np.bool_)
    gates: list[tuple[int, int, int]] = []
    while True:
        codes = conjugate(as_gates(gates), observables).codes()
        misplaced = ((codes != 0) != home).sum(axis=0)
        best, move = 0, None
        for (a, b), p, q in product(combinations(range(n), 2), (2, 1, 3), (2, 1, 3)):
            at_a = codes[:, a] ^ p * ((codes[:, b] != 0) & (codes[:, b] != q))
            at_b = codes[:, b] ^ q * ((codes[:, a] != 0) & (codes[:, a] != p))
            after = ((at_a != 0) != home[a]).sum() + ((at_b != 0) != home[b]).sum()
            if (gain := misplaced[a] + misplaced[b] - after) > best:
                best, move = gain, (a, b, p, q)
        if move is None:
            return as_gates(gates)
        a, b, p, q = move
        gates += [(kind, a, -1) for kind in TURN_TO_Z[p]] + [(kind, b, -1) for kind in TURN_TO_Z[q]]
        gates.append((CZ, a, b))


def _finish(start: Gates, observables: Paulis) -> Gates:
    """Extend ``start`` until it turns observable q into +Z on qubit q."""
    gates = np.concatenate([start, clifford.diagonalise(conjugate(start, observables))])
    diagonal = conjugate(gates, observables)
    parities = unpack_bits(diagonal.z, diagonal.n_qubits)
    rest = []
    for q in range(len(parities)):
        if not parities[q, q]:
            other = q + int(parities[q, q:].argmax())
            rest.append((CX, q, other))
            parities[:, q] ^= parities[:, other]
        for other in np.flatnonzero(parities[q]).tolist():
            if other != q:
                rest.append((CX, other, q))
                parities[:, other] ^= parities[:, q]
    rest += [(clifford.X, q, -1) for q in np.flatnonzero(diagonal.negative).tolist()]
    return np.concatenate([gates, as_gates(rest)])


def measuring_rotations(unitary: Complex) -> Complex | None:
    """One-qubit unitaries, shape (n, 2, 2), with the same outcomes as ``unitary``, if any."""
    n = len(unitary).bit_length() - 1
    index, peak = np.arange(len(unitary)), int(np.abs(unitary[0]).argmax())
    rotations = np.empty((n, 2, 2), np.complex128)
    rebuilt = np.ones_like(unitary)
    for q in range(n):
        top = unitary[0, [peak & ~(1 << q), peak | 1 << q]]
        top = top / np.linalg.norm(top)
        rotations[q] = top, top[::-1].conj() * [-1, 1]
        rebuilt *= rotations[q][np.ix_(index >> q & 1, index >> q & 1)]
    phases = (rebuilt.conj() * unitary).sum(axis=1, keepdims=True)
    return rotations if np.abs(rebuilt * phases - unitary).max() <= TOLERANCE else None
