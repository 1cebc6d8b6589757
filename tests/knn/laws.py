"""Whole laws, put together from the simulator's own kernels, which only ever draw from them."""

import numpy as np

from bornlearn._physics.estimation.laws import median_at_most, peak_position
from bornlearn._physics.estimation.weights import rotation_weights
from bornlearn._physics.estimation.window import chance_below, window_table


def reading_law(probability, bits, repeats=1):
    """The law of the median of ``repeats`` folded readings."""
    size = 2**bits
    position = peak_position(probability, size)
    at_most = [median_at_most(y, position, size, repeats) for y in range(size // 2 + 1)]
    return np.diff(at_most, prepend=0.0)


def bound(design):
    """B, by which the flagged branch is divided."""
    return np.linalg.norm(design.rows, axis=1).max() + np.linalg.norm(design.query)


def flag_probabilities(design):
    """What amplitude estimation reads for each row."""
    if design.registers.oracle == "fidelity":
        return (1 - np.abs(design.rows @ design.query.conj()) ** 2) / 2
    branches = (design.rows - design.query) / bound(design)
    if design.covariance is None:
        return np.sum(branches**2, axis=1)
    values, vectors = np.linalg.eigh(design.covariance)
    weights = rotation_weights(np.minimum(values, 1), design.floor, design.registers.phase_bits)
    return (branches @ vectors) ** 2 @ weights


def marking_probabilities(flags, members, row, reading, *, bits, repeats):
    """The chance that each row is no member, and its (fresh reading, index) precedes the given."""
    size = 2**bits
    chances = np.array(
        [
            median_at_most(reading - (other >= row), peak_position(flag, size), size, repeats)
            for other, flag in enumerate(flags)
        ]
    )
    chances[members] = 0.0
    return chances


def windowed_law(probability, bits, window):
    """The law of one folded reading under a window."""
    table, cuts = window_table(window), range(2 ** (bits - 1) + 1)
    return np.diff([*(chance_below(float(cut), probability, bits, table) for cut in cuts), 1])
