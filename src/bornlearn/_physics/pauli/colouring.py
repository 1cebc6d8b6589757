"""Graph colouring without an adjacency matrix.

Each vertex has two rows of packed bits, its *terms* and its *marks*. Vertices u and v conflict
when ``terms[u] & marks[v]`` has an odd number of bits set or, for the other kind of graph, any.
With the marks transposed, all the conflicts of u are the XOR (or the OR) of a few rows, so one
instruction tests hundreds of pairs.
"""

from typing import NamedTuple

import numpy as np

from bornlearn._arrays import Integers, Words
from bornlearn._kernels import kernel
from bornlearn._physics.bits import lowest_bit, popcount

EXACT_DEGREES = 2**16
"""Above this many vertices, degrees are counted against a sample."""
_DEGREE_SAMPLE = 2**11
_PATIENCE = 100
_ZERO, _ONE = np.uint64(0), np.uint64(1)


class Graph(NamedTuple):
    """Terms and marks of shape (vertices, words), and whether conflict is by parity."""

    terms: Words
    marks: Words
    parity: bool


class _Colouring(NamedTuple):
    members: Integers  # the vertices, group after group
    sizes: Integers
    work: int  # counted and never timed, so that every machine stops at the same pass


def colour(graph: Graph) -> list[Integers]:
    """Split the vertices into few groups without conflicts.

    The start is the better of two first-fit colourings: largest degree first, and the given
    order. Iterated greedy then improves it: first fit over whole groups, in any order of the
    groups, never needs more of them. When that stalls, it starts afresh from another order.
    """
    n = len(graph.terms)
    if n == 0:
        return []
    starts = [_first_fit(graph, order) for order in (_by_degree(graph), np.arange(n))]
    best = min(starts, key=lambda start: len(start.sizes))
    budget = _budget(n) - sum(start.work for start in starts)
    current, step, stale = best, 0, 0
    while budget > current.work and len(best.sizes) > 2:
        stuck = stale > min(_PATIENCE, n // 2)
        order = _scrambled(n, step) if stuck else _reordered(current, step)
        previous, current = current, _first_fit(graph, order)
        stale = stale + 1 if len(current.sizes) == len(previous.sizes) and not stuck else 0
        best = min(current, best, key=lambda colouring: len(colouring.sizes))
        budget -= current.work
        step += 1
    return np.split(best.members, np.cumsum(best.sizes)[:-1])


def _budget(n: int) -> int:
    """The work allowed, in units of roughly a quarter of a nanosecond."""
    return min(4_000_000 + 10_000 * n + 4 * n * n, 2 * 10**9 + 10_000 * n)


def _scrambled(n: int, salt: int) -> Integers:
    """A fixed permutation. NumPy does not promise the same random stream in every version."""
    keys = np.arange(salt * n + 1, (salt + 1) * n + 1, dtype=np.uint64)
    for _ in range(2):
        keys *= np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return np.argsort(keys, kind="stable")


def _by_degree(graph: Graph) -> Integers:
    n = len(graph.terms)
    sample = np.arange(n) if n <= EXACT_DEGREES else _scrambled(n, 0)[:_DEGREE_SAMPLE]
    degrees = _degrees(graph.terms, _transpose(graph.marks, sample), graph.parity)
    return np.argsort(-degrees, kind="stable")


def _reordered(colouring: _Colouring, step: int) -> Integers:
    """The vertices with each group kept together, and the groups in a new order."""
    members, sizes, _ = colouring
    if step % 4 == 1:
        groups = np.argsort(-sizes, kind="stable")
    elif step % 8 == 7:
        groups = _scrambled(len(sizes), step)
    else:
        return members[::-1].copy()
    shifts = np.cumsum(sizes)[groups] - np.cumsum(sizes[groups])
    return members[np.arange(len(members)) + np.repeat(shifts, sizes[groups])]


def _first_fit(graph: Graph, order: Integers) -> _Colouring:
    table = _transpose(graph.marks, order)
    members, sizes, work = _fill_groups(graph.terms, table, order, graph.parity)
    return _Colouring(members, sizes, work + 100_000)


@kernel
def _transpose(marks: Words, order: Integers) -> Words:
    """Bit i of row b is bit b of ``marks[order[i]]``."""
    table = np.zeros((64 * marks.shape[1], (len(order) + 63) // 64), np.uint64)
    for i in range(len(order)):
        for w in range(marks.shape[1]):
            bits = marks[order[i], w]
            while bits:
                table[64 * w + lowest_bit(bits), i >> 6] |= _ONE << np.uint64(i & 63)
                bits &= bits - _ONE
    return table


@kernel
def _find_conflicts(terms: Words, table: Words, start: int, parity: bool, out: Words) -> int:
    """Write one vertex's conflicts into ``out[start:]``, and return the work."""
    # Unsigned indices spare Numba's test for negative ones, which would stop vectorisation.
    first, stop = np.uint64(start), np.uint64(len(out))
    for j in range(first, stop):
        out[j] = _ZERO
    rows = 2
    for w in range(len(terms)):
        bits = terms[w]
        while bits:
            row = np.uint64(64 * w + lowest_bit(bits))
            bits &= bits - _ONE
            rows += 1
            if parity:
                for j in range(first, stop):
                    out[j] ^= table[row, j]
            else:
                for j in range(first, stop):
                    out[j] |= table[row, j]
    return rows * (len(out) - start + 24)


@kernel
def _degrees(terms: Words, table: Words, parity: bool) -> Integers:
    degrees = np.zeros(len(terms), np.int64)
    conflicts = np.zeros(table.shape[1], np.uint64)
    for v in range(len(terms)):
        _find_conflicts(terms[v], table, np.int64(0), parity, conflicts)
        degree = 0
        for j in range(len(conflicts)):
            degree += popcount(conflicts[j])
        degrees[v] = degree
    return degrees


@kernel(inline="always")
def _extend_span(terms: Words, span: Words, pivots: Integers, rank: int) -> bool:
    """Add ``terms`` to an echelon basis over GF(2), unless they already lie in its span."""
    for w in range(len(terms)):
        span[rank, w] = terms[w]
    for r in range(rank):
        if (span[rank, pivots[r] >> 6] >> np.uint64(pivots[r] & 63)) & _ONE:
            for w in range(len(terms)):
                span[rank, w] ^= span[r, w]
    for w in range(len(terms)):
        if span[rank, w]:
            pivots[rank] = 64 * w + lowest_bit(span[rank, w])
            return True
    return False


@kernel(inline="always")
def _extend_union(terms: Words, union: Words, fresh: Words) -> bool:
    """Add ``terms`` to ``union``, leave the new bits in ``fresh`` and say if there are any."""
    found = _ZERO
    for w in range(len(terms)):
        fresh[w] = terms[w] & ~union[w]
        union[w] |= terms[w]
        found |= fresh[w]
    return bool(found != _ZERO)


@kernel
def _fill_groups(
    terms: Words, table: Words, order: Integers, parity: bool
) -> tuple[Integers, Integers, int]:
    """First fit, a group at a time: take the first free vertex and strike out its conflicts.

    A member whose terms follow from those of earlier members strikes out nothing new, so a group
    of any size costs at most one sweep for each term.
    """
    n, width, words = len(order), terms.shape[1], table.shape[1]
    members, sizes = np.zeros(n, np.int64), np.zeros(n, np.int64)
    left, free = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    conflicts = np.zeros(words, np.uint64)
    union, fresh = np.zeros(width, np.uint64), np.zeros(width, np.uint64)
    span = np.zeros((min(n, 64 * width) + 1 if parity else 0, width), np.uint64)
    pivots = np.zeros(len(span), np.int64)
    for i in range(n):
        left[i >> 6] |= _ONE << np.uint64(i & 63)
    placed = groups = work = 0
    while placed < n:
        rank = 0
        for w in range(width):
            union[w] = _ZERO
        for j in range(words):
            free[j] = left[j]
        work += 4 * words
        for j in range(words):
            while free[j]:
                bit = lowest_bit(free[j])
                free[j] &= free[j] - _ONE
                left[j] ^= _ONE << np.uint64(bit)
                own = terms[order[64 * j + bit]]
                members[placed] = order[64 * j + bit]
                placed += 1
                sizes[groups] += 1
                work += 200 + (8 * rank + 16) * width
                if parity and _extend_span(own, span, pivots, rank):
                    rank += 1
                    work += _find_conflicts(own, table, j, parity, conflicts)
                elif not parity and _extend_union(own, union, fresh):
                    work += _find_conflicts(fresh, table, j, parity, conflicts)
                else:
                    continue
                for k in range(np.uint64(j), np.uint64(words)):
                    free[k] &= ~conflicts[k]
        groups += 1
    return members, sizes[:groups], work
