"""Partitions of Pauli strings, or of any candidates, into groups that share a measurement."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bornlearn._arrays import Floats, Integers, Mask
from bornlearn._checks import check_limit
from bornlearn._kernels import kernel
from bornlearn._physics.pauli.colouring import Graph, colour
from bornlearn._physics.pauli.strings import Paulis, pack_bits

MAX_EXACT = 16
"""The most vertices that `cheapest_partition` takes."""


def group_paulis(paulis: Paulis, *, qubit_wise: bool = False) -> list[Integers]:
    """Split Pauli strings into few groups whose members commute.

    They are not always the fewest. Up to 65,536 strings there are never more than from the
    largest-first colouring that Qiskit and PennyLane use by default.

    With ``qubit_wise`` they commute on every single qubit, so that no entangling gate is needed.
    Signs play no part, and repeats and identities are kept. Rows ascend within a group, and the
    groups come in order of their first rows. The result is the same on every machine.
    """
    x, z = paulis.x, paulis.z
    if qubit_wise:
        # X clashes with whatever has a z bit, Z with whatever has an x bit, Y with X and Z.
        terms, marks = np.hstack([x & ~z, z & ~x, x & z]), np.hstack([z, x, x ^ z])
    else:
        terms, marks = np.hstack([x, z]), np.hstack([z, x])
    graph = Graph(np.ascontiguousarray(terms), np.ascontiguousarray(marks), parity=not qubit_wise)
    return _in_order(colour(graph))


def group_graph(conflicts: ArrayLike) -> list[Integers]:
    """Like `group_paulis`, for a symmetric boolean matrix of shape (n, n)."""
    matrix = _checked_conflicts(conflicts)
    identity = pack_bits(np.eye(len(matrix), dtype=np.bool_))
    return _in_order(colour(Graph(identity, pack_bits(matrix), parity=False)))


def cheapest_partition(conflicts: Mask, size: int, epsilon: float, delta: float) -> list[Integers]:
    """Like `group_graph`, but the partition that minimises Σ_r ceil(8/ε² · ln(2·m·size_r/δ)).

    There are m groups, and each vertex adds ``size`` candidates to its own. Each m is solved in
    turn by dynamic programming over subsets, until a lower bound rules out all larger m.
    """
    scale, n = 8 / epsilon**2, len(conflicts)
    check_limit("the number of vertices", n, MAX_EXACT, "use a greedy partition")
    neighbours = _checked_conflicts(conflicts) @ (1 << np.arange(n))
    totals = size * _subset_sizes(neighbours)
    lowest, best = math.inf, []
    for m in range(1, n + 1):
        if scale * m * np.log(2 * m * size / delta) > lowest:
            break
        costs = np.ceil(scale * np.log(2 * m * totals / delta))
        cost, subsets = _cheapest_split(neighbours, costs, m, lowest)
        if cost < lowest:
            lowest, best = cost, subsets.tolist()
    return _in_order(np.flatnonzero(subset >> np.arange(n) & 1) for subset in best)


def _checked_conflicts(conflicts: ArrayLike) -> Mask:
    matrix = np.array(conflicts, dtype=np.bool_)
    if matrix.ndim != 2 or not np.array_equal(matrix, matrix.T):
        raise ValueError(f"conflicts must be a symmetric matrix, got one of shape {matrix.shape}")
    np.fill_diagonal(matrix, False)
    return matrix


def _in_order(groups: Iterable[Integers]) -> list[Integers]:
    return sorted((np.sort(group) for group in groups), key=lambda group: group.item(0))


def _subset_sizes(neighbours: Integers) -> Floats:
    """The number of vertices in each subset, or infinity where it is no valid group."""
    totals = np.zeros(1)
    for mask in neighbours:
        clashes = np.arange(len(totals)) & mask
        totals = np.concatenate([totals, np.where(clashes, np.inf, totals + 1)])
    totals[0] = np.inf
    return totals


@kernel
def _cheapest_split(
    neighbours: Integers, costs: Floats, m: int, ceiling: float
) -> tuple[float, Integers]:
    """The cheapest m subsets that partition the vertices, if they cost less than ``ceiling``."""
    everything = len(costs) - 1
    # spent[k, rest] is the least cost of k groups that leave the vertices in rest.
    spent = np.full((m + 1, len(costs)), ceiling)
    last = np.zeros((m + 1, len(costs)), np.int64)
    spent[0, everything] = 0.0
    for k in range(m):
        for rest in range(1, len(costs)):
            if spent[k, rest] >= ceiling:
                continue
            first = 0
            while not rest >> first & 1:
                first += 1
            # The next group holds the lowest vertex left, so each partition is met once.
            partners = others = rest & ~neighbours[first] & ~(1 << first)
            while True:
                group = others | 1 << first
                if spent[k, rest] + costs[group] < spent[k + 1, rest ^ group]:
                    spent[k + 1, rest ^ group] = spent[k, rest] + costs[group]
                    last[k + 1, rest ^ group] = group
                if others == 0 or k == m - 1:
                    break
                others = (others - 1) & partners
    subsets, rest = np.zeros(m, np.int64), 0
    for k in range(m, 0, -1):
        subsets[k - 1] = last[k, rest]
        rest |= last[k, rest]
    return spent[m, 0], subsets
