"""Quantum states by full matrices, one Kronecker product at a time. Qubit 0 is the lowest bit."""

from functools import reduce
from itertools import product

import numpy as np
from scipy import stats

PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
ONE_QUBIT = {"h": HADAMARD, "s": np.diag([1, 1j]), "sdg": np.diag([1, -1j])}
ONE_QUBIT |= {name.lower(): matrix for name, matrix in PAULIS.items()}
KINDS = ("h", "s", "sdg", "x", "y", "z", "cx", "cz")

FALSE_ALARM = 1e-6


def pauli(name):
    """The matrix of a string such as "-XIZ"."""
    sign = -1 if name.startswith("-") else 1
    return sign * reduce(np.kron, [PAULIS[letter] for letter in name.lstrip("-")]).astype(complex)


def on_qubit(matrix, qubit, n):
    return np.kron(np.kron(np.eye(2 ** (n - 1 - qubit)), matrix), np.eye(2**qubit))


def clifford_unitary(gates, n):
    unitary = np.eye(2**n, dtype=complex)
    for kind, a, b in gates:
        name = KINDS[kind]
        if name in ONE_QUBIT:
            step = on_qubit(ONE_QUBIT[name], a, n)
        else:
            active = on_qubit(np.diag([0, 1]), a, n) @ on_qubit(ONE_QUBIT[name[1]], b, n)
            step = on_qubit(np.diag([1, 0]), a, n) + active
        unitary = step @ unitary
    return unitary


def random_gates(n, length, rng):
    rows = []
    for kind in rng.choice([0, 0, 0, 1, 2, 3, 4, 5] + [6, 6, 7] * (n > 1), length):
        a, b = [*rng.permutation(n), -1][:2]
        rows.append((kind, a, b if kind >= 6 else -1))
    return np.array(rows, np.int32).reshape(-1, 3)


def random_vectors(rows, n, rng):
    vectors = rng.normal(size=(rows, 2**n)) + 1j * rng.normal(size=(rows, 2**n))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def outer(vectors):
    return np.array([np.outer(vector, np.conj(vector)) for vector in vectors])


def stabilized(names, n):
    """The normalised projector onto the +1 space of some commuting strings."""
    projector = reduce(np.matmul, [np.eye(2**n) + pauli(name) for name in names], np.eye(2**n))
    return projector / np.trace(projector)


def label_densities(densities, labels, weights):
    weights = np.array(weights) / np.sum(weights)
    return np.array(
        [
            sum(w * rho for w, rho, y in zip(weights, densities, labels, strict=True) if y == label)
            for label in sorted(set(labels))
        ]
    )


def joint_projectors(names):
    """For each pattern of eigenvalues (0 for +1), the product of the strings' projectors."""
    size = len(pauli(names[0]))
    return [
        reduce(
            np.matmul,
            [
                (np.eye(size) + (-1) ** bit * pauli(s)) / 2
                for bit, s in zip(bits, names, strict=True)
            ],
        )
        for bits in product((0, 1), repeat=len(names))
    ]


def basis_law(densities, basis):
    n = len(basis)
    singles = ["I" * i + letter + "I" * (n - 1 - i) for i, letter in enumerate(basis)]
    return np.einsum("lij,oji->lo", densities, np.array(joint_projectors(singles))).real


def isometry_law(densities, isometry):
    return np.array([np.diag(isometry @ rho @ isometry.conj().T).real for rho in densities])


def bell_law(densities):
    n = len(densities[0]).bit_length() - 1
    gates = [(6, q, q + n) for q in range(n)] + [(0, q, -1) for q in range(n)]
    pairs = [np.kron(second, first) for first in densities for second in densities]
    return isometry_law(pairs, clifford_unitary(gates, 2 * n))


def fits(counts, law):
    """A chi-squared test that wrongly fails with probability about FALSE_ALARM."""
    counts, expected = np.ravel(counts), np.ravel(law) * np.sum(counts)
    if counts[expected < 1e-6].any():
        return False
    large = expected >= 10
    rare, rare_expected = counts[~large].sum(), max(expected[~large].sum(), 0)
    low, high = stats.poisson.interval(1 - FALSE_ALARM, rare_expected + 1e-12)
    statistic = ((counts - expected)[large] ** 2 / expected[large]).sum()
    return low <= rare <= high and statistic <= stats.chi2.isf(FALSE_ALARM, max(large.sum(), 1))
