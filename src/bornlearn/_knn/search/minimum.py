"""K-minimum search: the one loop that every oracle runs, and what it returns."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from bornlearn._kernels import step
from bornlearn._knn.search.streams import below


class Neighbors(NamedTuple):
    """What a search returned, nearest first.

    Attributes
    ----------
    indices : ndarray of shape (queries, K)
        Rows of the training table.
    distances : ndarray of shape (queries, K)
        In the fitted metric. They are exact, except that a median gives its readings.
    oracle_calls : ndarray of shape (queries,)
        Grover iterations, plus one check for each first member and each measurement.
    """

    indices: np.ndarray
    distances: np.ndarray
    oracle_calls: np.ndarray

    def __repr__(self) -> str:
        queries, k = self.indices.shape
        calls = self.oracle_calls.sum() / max(queries, 1)
        return (
            f"<Neighbors: {k} for each of {queries:,} queries, {calls:,.0f} oracle calls a query>"
        )

    @classmethod
    def join(cls, parts: Iterable["Neighbors"]) -> "Neighbors":
        """The results of several batches of queries as one."""
        first, *others = parts
        return cls(*map(np.concatenate, zip(first, *others, strict=True))) if others else first


@step
def minimum_search(
    oracle: Any,
    read: Callable[..., Any],
    aim: Callable[..., Any],
    measure: Callable[..., tuple[int, Any]],
    is_member: np.ndarray,
    rounds: np.ndarray,
    stream: np.ndarray,
    rows: np.ndarray,
    readings: np.ndarray,
) -> int:
    """Replace the worst of K members until a whole schedule finds nothing better.

    Parameters
    ----------
    oracle : object
        Handed to the three steps.
    read : callable
        ``read(oracle, row, stream)`` gives one row's reading: its distance, or what stands for it.
    aim : callable
        ``aim(oracle, rows, is_member, row, reading)`` prepares for a new threshold, the worst
        member, and gives a ``target``.
    measure : callable
        ``measure(oracle, target, iterations, stream)`` runs that many Grover iterations and
        gives the measured ``(row, reading)``. Row −1 stands for any outcome that is no better.
    is_member : bool ndarray of shape (rows,)
        Room to work in. It must be all false, and is left so.
    rounds
        From a `Schedule`.
    stream : ndarray of shape (1,)
    rows, readings : ndarray of shape (K,)
        Filled with the members, by reading and then by row.

    Returns
    -------
    int
        The oracle calls.
    """
    n_rows, last = len(is_member), len(rows) - 1
    for slot in range(last + 1):
        row = below(n_rows, stream)
        while is_member[row]:
            row = below(n_rows, stream)
        is_member[row] = True
        insert_sorted(rows, readings, slot, row, read(oracle, row, stream))
    calls, improvements, first = last + 1, 0, 0
    improved = last + 1 < n_rows
    while improved:
        improved = False
        target = aim(oracle, rows, is_member, rows[last], readings[last])
        while improvements >= rounds[first, 2]:
            first += 1
        for turn in range(first, first + len(rounds)):
            fewest, stop = rounds[turn % len(rounds), 0], rounds[turn % len(rounds), 1]
            iterations = fewest + below(stop - fewest, stream)
            calls += iterations + 1
            row, reading = measure(oracle, target, iterations, stream)
            if 0 <= row < n_rows and not is_member[row]:
                improved = precedes(reading, row, readings[last], rows[last])
            if improved:
                is_member[rows[last]] = False
                is_member[row] = True
                insert_sorted(rows, readings, last, row, reading)
                improvements += 1
                break
    for slot in range(last + 1):
        is_member[rows[slot]] = False
    return calls


@step
def precedes(value: float, row: int, other_value: float, other_row: int) -> bool:
    """The order of the search: by value, with ties broken by row."""
    return value < other_value or (value == other_value and row < other_row)


@step
def insert_sorted(rows: np.ndarray, values: np.ndarray, slot: int, row: int, value: float) -> None:
    """Overwrite ``slot`` with an entry and move it forward to its place."""
    while slot > 0 and precedes(value, row, values[slot - 1], rows[slot - 1]):
        rows[slot], values[slot] = rows[slot - 1], values[slot - 1]
        slot -= 1
    rows[slot], values[slot] = row, value


@step
def surely_fails(level: float, most_turned: float) -> bool:
    """Whether a uniform ``level`` exceeds sin² of every angle up to ``most_turned``.

    Most rounds are too short to succeed, and sin x ≤ x shows it without a sine.
    """
    return level >= most_turned * most_turned


@step
def grover_angle(weight: float, n_rows: int) -> float:
    """The angle γ for a total marked ``weight``: j iterations succeed with sin²((2j + 1)γ)."""
    return math.asin(math.sqrt(min(max(weight / n_rows, 0.0), 1.0)))


@step
def bound_angle(angle: np.ndarray, low: float, high: float, n_rows: int) -> None:
    """Put in ``angle`` the Grover angle for a weight between two bounds, and its largest error."""
    low, high = grover_angle(low, n_rows), grover_angle(high, n_rows)
    angle[0], angle[1] = (high + low) / 2, (high - low) / 2
