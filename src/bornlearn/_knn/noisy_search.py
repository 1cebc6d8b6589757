"""The search against amplitude estimation, whose readings are drawn afresh at every call.

Rows are bucketed by flag probability, so that a threshold splits them into those that are marked
for sure, those that never are, and a few in doubt. Counts then bound the marked weight, and the
rows in doubt are summed only when a random draw falls between the bounds.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit

from bornlearn._knn.search import Schedule, amplification, grover_angle, minimum_search
from bornlearn._knn.streams import below, uniform
from bornlearn._physics.estimation import (
    median_at_most,
    median_quantile,
    peak_position,
    stray_chance,
)

# The most by which ignoring far rows moves the law of one threshold's search, in total variation.
TRUNCATION = 1e-12
_MOST_BUCKETS = 4_096


class _Register(NamedTuple):
    """One query's oracle. Bucket b is ``order[starts[b]:starts[b + 1]]``."""

    flags: np.ndarray
    order: np.ndarray
    starts: np.ndarray
    shift: int
    origin: int
    size: int
    repeats: int
    reach: int
    stray: float
    padded: int


def marking_probabilities(
    flags: np.ndarray, members: np.ndarray, row: int, reading: int, *, bits: int, repeats: int
) -> np.ndarray:
    """The chance that each row is marked, of shape (rows,), with nothing truncated.

    A row is marked if it is not among ``members`` and its (fresh reading, index) precedes the
    threshold ``(reading, row)``. ``flags`` holds the rows' flag probabilities.
    """
    chances = np.array(
        [
            median_at_most(
                _highest_marked(other, row, reading), peak_position(flag, 2**bits), 2**bits, repeats
            )
            for other, flag in enumerate(flags)
        ]
    )
    chances[members] = 0.0
    return chances


def search_flags(
    flags: np.ndarray, bits: np.ndarray, repeats: int, schedule: Schedule, streams: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run one search for each row of ``flags``.

    Parameters
    ----------
    flags : ndarray of shape (queries, at least rows)
        Flag probabilities, never negative.
    bits : ndarray of shape (queries,)
        Amplitude bits.
    repeats, schedule, streams
        The readings in a median, the schedule, and a stream for each query.

    Returns
    -------
    rows, readings : ndarray of shape (queries, K)
    calls : ndarray of shape (queries,)
    """
    n_rows, n_neighbors, padded, ranges, _ = schedule
    rows, readings = np.empty((2, len(flags), n_neighbors), np.int64)
    calls = np.empty(len(flags), np.int64)
    reach, stray = _reach(repeats, amplification(ranges))
    order = np.empty(n_rows, np.uint32)
    starts = np.empty(min(n_rows + 4, _MOST_BUCKETS) + 2, np.uint32)
    for query, width in enumerate(bits.tolist()):
        shift, origin = _bucket_scale(flags[query, :n_rows], 4.0**-width, len(starts) - 2)
        register = _Register(
            flags[query], order, starts, shift, origin, 2**width, repeats, reach, stray, padded
        )
        calls[query] = _search_one(register, ranges, streams[query], rows[query], readings[query])
    return rows, readings, calls


@njit(cache=True, nogil=True)
def read_flags(flags: np.ndarray, size: int, repeats: int, stream: np.ndarray) -> np.ndarray:
    """One median reading of each flag probability, from a register of ``size`` readings."""
    readings = np.empty(len(flags), np.int64)
    for row in range(len(flags)):
        position = peak_position(flags[row], size)
        readings[row] = median_quantile(uniform(stream), position, size, repeats)
    return readings


@lru_cache(maxsize=64)
def _reach(repeats: int, gain: float) -> tuple[int, float]:
    """How many readings from the threshold a row stays in doubt, and the stray chance at one."""
    reach = 1
    while reach < 2**60 and 3 * gain * stray_chance(reach, repeats) > TRUNCATION:
        reach *= 2
    return reach, stray_chance(1, repeats)


@njit(cache=True, nogil=True)
def _highest_marked(row: int, threshold_row: int, threshold_reading: int) -> int:
    return threshold_reading if row < threshold_row else threshold_reading - 1


@njit(cache=True, nogil=True)
def _bucket_scale(flags: np.ndarray, negligible: float, n_buckets: int) -> tuple[int, int]:
    """The ``shift`` and ``origin`` that spread the flags over the buckets.

    A float's leading bits are a logarithmic scale that costs nothing to compute.
    """
    words, least = flags.view(np.int64), int(np.float64(negligible).view(np.int64))
    low, high = int(np.float64(1.0).view(np.int64)), least
    for row in range(len(words)):
        low = min(low, words[row] if words[row] > least else 2**62)
        high = max(high, words[row])
    shift = 0
    # The first and last buckets stay free for whatever lies beyond the flags.
    while (high >> shift) - (low >> shift) > n_buckets - 3:
        shift += 1
    return shift, (low >> shift) - 1


@njit(cache=True, nogil=True)
def _bucket(flag: float, shift: int, origin: int, top: int) -> np.uint64:
    leading = max(int(np.float64(flag).view(np.int64)), 0) >> shift
    return np.uint64(min(max(leading - origin, 0), top))


@njit(cache=True, nogil=True)
def _fill_buckets(
    flags: np.ndarray, order: np.ndarray, starts: np.ndarray, shift: int, origin: int
) -> None:
    """A counting sort. Filling moves each bucket's cursor to the start of the next."""
    top = len(starts) - 3
    counts, cursors = starts[2:], starts[1:]
    starts.fill(0)
    for row in range(len(order)):
        counts[_bucket(flags[row], shift, origin, top)] += 1
    for bucket in range(1, len(starts)):
        starts[bucket] += starts[bucket - 1]
    for row in range(len(order)):
        bucket = _bucket(flags[row], shift, origin, top)
        order[cursors[bucket]] = row
        cursors[bucket] += 1


@njit(cache=True, nogil=True, error_model="numpy")
def _flag_at(reading: int, size: int) -> float:
    """The flag probability that peaks at ``reading``; past either end, one that no row has."""
    if reading <= 0:
        return -1.0
    return 2.0 if 2 * reading >= size else math.sin(math.pi * reading / size) ** 2


@njit(cache=True, nogil=True)
def _span(register: _Register, low: float, high: float) -> tuple[int, int]:
    """The part of ``order`` that holds every flag from ``low`` to ``high``."""
    starts, top = register.starts, len(register.starts) - 3
    first = np.int64(_bucket(low, register.shift, register.origin, top))
    last = np.int64(_bucket(high, register.shift, register.origin, top))
    return np.int64(starts[first]), np.int64(starts[last + 1])  # type: ignore[return-value]


@njit(cache=True, nogil=True)
def _read(register: _Register, row: int, stream: np.ndarray) -> int:
    position = peak_position(register.flags[row], register.size)
    return median_quantile(uniform(stream), position, register.size, register.repeats)


class _Target(NamedTuple):
    """A threshold. Flags under ``sure`` are always marked, and those over ``never`` never are."""

    members: np.ndarray
    is_member: np.ndarray
    row: int
    reading: int
    sure: float
    never: float
    # The Grover angle and a bound on its error, then the last flag looked at and its two chances.
    memo: np.ndarray


@njit(cache=True, nogil=True)
def _aim(
    register: _Register, members: np.ndarray, is_member: np.ndarray, row: int, reading: int
) -> _Target:
    size = register.size
    fewest, most = _span(register, _flag_at(reading - 1, size), _flag_at(reading + 1, size))
    strays = len(register.order) * register.stray
    low = grover_angle(fewest - len(members) - strays, register.padded)
    high = grover_angle(most + strays, register.padded)
    memo = np.empty(5)
    memo[0], memo[1], memo[2] = (high + low) / 2, (high - low) / 2, -1.0
    sure, never = _flag_at(reading - register.reach, size), _flag_at(reading + register.reach, size)
    return _Target(members, is_member, row, reading, sure, never, memo)


@njit(nogil=True, inline="always")
def _chance(flag: float, row: int, size: int, repeats: int, target: _Target) -> float:
    """The chance that ``row`` is marked. Duplicates share one evaluation."""
    memo = target.memo
    if target.is_member[row] or flag > target.never:
        return 0.0
    if flag < target.sure:
        return 1.0
    if flag != memo[2]:
        memo[2], memo[3], memo[4] = flag, -1.0, -1.0
    highest = _highest_marked(row, target.row, target.reading)
    slot = 3 + target.reading - highest
    if memo[slot] < 0.0:
        memo[slot] = max(median_at_most(highest, peak_position(flag, size), size, repeats), 0.0)
    return memo[slot]


@njit(cache=True, nogil=True)
def _marked_weight(register: _Register, target: _Target) -> float:
    flags, order, top = register.flags, register.order, len(register.starts) - 3
    first, stop = _span(register, target.sure, target.never)
    edge = _bucket(target.sure, register.shift, register.origin, top)
    weight = float(first)
    for member in target.members:
        weight -= _bucket(flags[member], register.shift, register.origin, top) < edge
    for place in range(first, stop):
        row = np.int64(order[place])
        weight += _chance(flags[row], row, register.size, register.repeats, target)
    return weight


@njit(cache=True, nogil=True)
def _draw_marked(register: _Register, target: _Target, stream: np.ndarray) -> tuple[int, int]:
    """A row in proportion to its chance, by rejection, and its reading given that it is marked."""
    flags, order, size, repeats = register.flags, register.order, register.size, register.repeats
    stop = _span(register, target.sure, target.never)[1]
    while True:
        row = int(np.int64(order[below(stop, stream)]))
        level = uniform(stream)
        if level < _chance(flags[row], row, size, repeats, target):
            reading = median_quantile(level, peak_position(flags[row], size), size, repeats)
            return row, min(reading, _highest_marked(row, target.row, target.reading))


@njit(nogil=True, inline="always")
def _measure(
    register: _Register, target: _Target, iterations: int, stream: np.ndarray
) -> tuple[int, int]:
    memo, turns, level = target.memo, 2 * iterations + 1, uniform(stream)
    success = math.sin(turns * memo[0]) ** 2
    # sin² has slope at most 1, so most draws are decided without the exact angle.
    if abs(level - success) < turns * memo[1]:
        memo[0], memo[1] = grover_angle(_marked_weight(register, target), register.padded), 0.0
        success = math.sin(turns * memo[0]) ** 2
    return _draw_marked(register, target, stream) if level < success else (-1, 0)


@njit(cache=True, nogil=True)
def _search_one(
    register: _Register,
    ranges: np.ndarray,
    stream: np.ndarray,
    rows: np.ndarray,
    readings: np.ndarray,
) -> int:
    _fill_buckets(register.flags, register.order, register.starts, register.shift, register.origin)
    n_rows = len(register.order)
    return minimum_search(register, _read, _aim, _measure, n_rows, ranges, stream, rows, readings)
