"""The mean cost of a whole query, and the number of rows from which it beats classical search."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from bornlearn._knn.bill.parts import preparation_parts, step_parts
from bornlearn._knn.bill.prices import Cost, angle_bits, price
from bornlearn._knn.oracles.registers import Registers
from bornlearn._knn.search.schedule import Schedule, certified_schedule, round_miss
from bornlearn._physics.estimation.addends import address_bits

STEPS = {"A1": "load", "A2": "distance", "A3": "search"}
MAX_ROWS = 2**60

# Marked counts are summed one by one at first, and then in steps of this ratio.
_GRID_RATIO = 1.01


class Effort(NamedTuple):
    """The mean Grover iterations and measured rounds of one search."""

    iterations: float
    rounds: float


def mean_effort(schedule: Schedule) -> Effort:
    """The effort of a search with an exact oracle that does not stop too soon.

    The row of rank K + q becomes the threshold with probability K/(K + q), and leaves q rows
    marked. The last threshold leaves none, and uses up the whole schedule. The improvements made
    before a threshold are a sum of such independent events, which is taken to be normal. The means
    are good to about 1%.
    """
    return _mean_effort(schedule.n_rows, schedule.n_neighbors, schedule.delta)


@lru_cache(maxsize=256)
def _mean_effort(n_rows: int, k: int, delta: float) -> Effort:
    if n_rows == k:
        return Effort(0.0, 0.0)
    points = math.ceil(math.log(n_rows - k + 1, _GRID_RATIO)) + 1
    edges = np.unique(np.rint(np.geomspace(1, float(n_rows - k + 1), points)))
    marked = (edges[:-1] + edges[1:] - 1) / 2
    angles = np.arcsin(np.sqrt(np.minimum(marked / float(n_rows), 1.0)))
    chances = k / (k + marked)
    visits = np.diff(edges) * chances
    earlier = np.cumsum(visits[::-1])[::-1] - (visits + chances) / 2
    spread = np.sqrt(np.cumsum((visits * (1 - chances))[::-1])[::-1])
    searching, started = np.zeros((2, len(marked)))
    iterations = rounds = 0.0
    for low, high, wait in certified_schedule(n_rows, k, delta).rounds.tolist():
        # Thresholds that come after too many improvements for the rounds so far start here.
        by_now = visits * ndtr((wait - 0.5 - earlier) / spread)
        searching, started = searching + by_now - started, by_now
        reached = 1 + float(searching.sum())
        iterations, rounds = iterations + reached * (low + high - 1) / 2, rounds + reached
        searching *= round_miss(low, high, angles)
    return Effort(iterations, rounds)


def mean_calls(schedule: Schedule) -> int:
    """The mean oracle calls of one query, in whole iterations and rounds."""
    return schedule.n_neighbors + sum(map(round, mean_effort(schedule)))


def step_costs(registers: Registers, memory: str, delta: float) -> dict[str, Cost]:
    """The cost of each of `STEPS` in one query."""
    schedule, preparation = registers.schedule, preparation_parts(registers)
    iterations, rounds = map(round, mean_effort(schedule))
    counts = iterations, rounds, schedule.n_neighbors
    loading, distance, search = step_parts(registers, preparation, *counts)
    bits = angle_bits(loading + distance, delta)
    # The phase-gradient state takes as many qubits as an angle.
    held = preparation.loading_qubits + bits
    return {
        "A1": price(loading, memory, bits) + Cost(held, setup=_loading_setup(registers)),
        "A2": price(distance, memory, bits)
        + Cost(preparation.distance_qubits, setup=_distance_setup(registers)),
        "A3": replace(price(search, memory, bits), oracle_calls=mean_calls(schedule)),
    }


class Classical(NamedTuple):
    """Exact search by reading every row: distances and multiply-adds a query, and its set-up."""

    distances: int
    multiply_adds: int
    setup: int


def classical_search(registers: Registers) -> Classical:
    """Search among whitened rows, or among states, whose complex products take four each."""
    m, n = registers.schedule.n_rows, registers.n_features
    if registers.oracle == "fidelity":
        return Classical(m, 4 * m * n, 0)
    return Classical(m, m * n, 2 * m * n**2 + n**3)


def _loading_setup(registers: Registers) -> int:
    m, n = registers.schedule.n_rows, registers.n_features
    columns = 2 ** address_bits(n)
    if registers.oracle == "fidelity":
        return 2 * m * (columns - 1)
    if registers.oracle == "phase":
        return m * columns
    return classical_search(registers).setup + m * (columns if registers.amplitude_bits else n)


def _distance_setup(registers: Registers) -> int:
    """Forming Σ, diagonalising it, decomposing its eigenbasis, and the rotation's table."""
    m, n = registers.schedule.n_rows, registers.n_features
    return m * n**2 + 2 * n**3 + 2**registers.phase_bits if registers.oracle == "phase" else 0


class BreakEven(NamedTuple):
    """The least power of two of ``rows`` at which the quantum count is no more than the classical.

    ``rows`` is None if there is none up to 2**60; ``never`` then says that none comes later.
    """

    rows: int | None
    never: bool = False

    def __str__(self) -> str:
        if self.rows is None:
            return "never" if self.never else "not by 1e18 rows"
        return f"2^{self.rows.bit_length() - 1} rows"


def first_break_even(ratio: Callable[[int], float], n_neighbors: int) -> int | None:
    """The least power of two of rows at which the quantum over the classical count is at most 1."""
    rows = 1 << n_neighbors.bit_length()
    while rows <= MAX_ROWS:
        if (excess := ratio(rows)) <= 1:
            return rows
        # More rows never cost less, so a doubling can at best halve the ratio.
        rows <<= max(math.ceil(math.log2(min(excess, MAX_ROWS))), 1)
    return None
