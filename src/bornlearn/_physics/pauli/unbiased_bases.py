"""Families of bases that see every Pauli string equally often."""

from itertools import count

import numpy as np

from bornlearn._arrays import Bits, Integers

_MAX_RANK = 8


def _remainder(polynomial: int, divisor: int) -> int:
    while polynomial.bit_length() >= divisor.bit_length():
        polynomial ^= divisor << (polynomial.bit_length() - divisor.bit_length())
    return polynomial


def _irreducible(degree: int) -> int:
    """The first irreducible polynomial of this degree over GF(2), as bits."""
    divisors = range(2, 2 ** (degree // 2 + 1))
    return next(p for p in count(2**degree) if all(_remainder(p, d) for d in divisors))


def unbiased_groups(n_qubits: int) -> Integers:
    """Split all strings into 2**n + 1 commuting groups that share only the identity.

    Row g lists group g by the numbers ``x + (z << n)``; column 0 is the identity, and the columns
    2**q generate the group. Group a holds z = A x, where A[i, j] applies the a-th linear
    functional on GF(2**n) to t**(i + j). A is symmetric, so the group commutes, and the difference
    of two such matrices is invertible, so no two groups meet. The last group has x = 0.
    """
    modulus, index = _irreducible(n_qubits), np.arange(2**n_qubits)
    powers = np.array([_remainder(1 << k, modulus) for k in range(2 * n_qubits - 1)])
    functionals = (np.bitwise_count(index[:, None] & powers) & 1).astype(np.int64)
    z = np.zeros((len(index), 1), np.int64)
    for qubit in range(n_qubits):
        column = functionals[:, qubit : qubit + n_qubits] @ (1 << np.arange(n_qubits))
        z = np.hstack([z, z ^ column[:, None]])
    return np.vstack([index + (z << n_qubits), index << n_qubits])


def ternary_digits(length: int) -> Integers:
    """Every word of this length over {0, 1, 2}, lowest digit first."""
    return np.arange(3**length)[:, None] // 3 ** np.arange(length) % 3


def balanced_bases(n_qubits: int, strength: int) -> Bits | None:
    """Product bases in which any ``strength`` qubits take all their letters equally often.

    Returns letter codes of shape (3**rank, n_qubits), or None if the rank would be too high. The
    bases are the words of a ternary linear code, any ``strength`` columns of which are independent.
    """
    for rank in range(min(strength, n_qubits), _MAX_RANK + 1):
        words = ternary_digits(rank)
        place = 3 ** np.arange(rank)
        # terms[v]: the fewest chosen columns that combine to v, capped at `strength`.
        terms = np.full(len(words), strength)
        terms[0] = 0
        columns: list[Integers] = []
        while len(columns) < n_qubits and terms.max() == strength > 0:
            column = words[terms.argmax()]
            columns.append(column)
            steps = [terms[(words + factor * column) % 3 @ place] + 1 for factor in (1, 2)]
            terms = np.minimum.reduce([terms, *steps])
        if len(columns) == n_qubits:
            return (words @ np.array(columns).T % 3 + 1).astype(np.uint8)
    return None
