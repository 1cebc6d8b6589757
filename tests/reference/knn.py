"""K-minimum search by literal Grover iterations on the amplitudes of (row, reading)."""

from collections import defaultdict
from functools import cache
from itertools import combinations, product
from math import comb

import numpy as np


def marked(shape, members):
    """``members`` is a sorted tuple of (reading, row)."""
    rows, readings = np.indices(shape)
    worst_reading, worst_row = members[-1]
    better = (readings < worst_reading) | ((readings == worst_reading) & (rows < worst_row))
    return better & ~np.isin(rows, [row for _, row in members])


def grover_laws(laws, mask, padded, count):
    """The law of (row, reading) after 0 … count − 1 iterations. Padding is one extra entry."""
    start = np.sqrt(np.append(laws.ravel(), padded - len(laws)) / padded)
    signs, state = np.append(np.where(mask.ravel(), -1, 1), 1), start
    for _ in range(count):
        yield state[:-1].reshape(laws.shape) ** 2
        state = 2 * start * (start @ (signs * state)) - signs * state


def search_law(laws, k, padded, ranges):
    """The exact law of the final members, and the mean oracle calls, for ``laws[row, reading]``."""

    @cache
    def onward(members):
        mask = marked(laws.shape, members)
        after = np.array(list(grover_laws(laws, mask, padded, max(ranges)))) * mask
        found, alive, calls = np.zeros(laws.shape), 1.0, 0.0
        for span in ranges:
            calls += alive * (span + 1) / 2
            found += alive * after[:span].mean(axis=0)
            alive = 1 - found.sum()
        ends = defaultdict(float, {members: alive})
        for row, reading in np.argwhere(found > 0).tolist():
            later, more = onward(tuple(sorted([*members[:-1], (reading, row)])))
            calls += found[row, reading] * more
            for end, chance in later.items():
                ends[end] += found[row, reading] * chance
        return ends, calls

    ends, calls = defaultdict(float), k
    for rows in combinations(range(len(laws)), k):
        for readings in product(*(np.flatnonzero(laws[row]).tolist() for row in rows)):
            start = np.prod(laws[rows, readings]) / comb(len(laws), k)
            later, more = onward(tuple(sorted(zip(readings, rows, strict=True))))
            calls += start * more
            for end, chance in later.items():
                ends[end] += start * chance
    return ends, calls


def exact_failure(n_rows, k, padded, ranges):
    """The chance that search with a noiseless oracle misses, from every possible threshold."""
    weights = np.arange(1, n_rows - k + 1)
    turns = 2 * np.arange(max(ranges))[:, None] + 1
    misses = np.cos(turns * np.arcsin(np.sqrt(weights / padded))) ** 2
    gives_up = np.prod([misses[:span].mean(axis=0) for span in ranges], axis=0)
    return 1 - np.prod(1 - gives_up * k / (weights + k))


def mahalanobis(X, queries, precision):
    """Distances of shape (queries, rows)."""
    differences = X[None] - queries[:, None]
    return np.sqrt(np.maximum(np.sum(differences @ precision * differences, axis=2), 0))
