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
_RECENT = 61


class _Register(NamedTuple):
    """One query's oracle. Bucket b is ``order[starts[b]:starts[b + 1]]``.

    ``strays[n]`` bounds the chance of a reading 2**n or more from its peak; at the last n, it is
    neglected. ``chances[place]`` keeps the chances that row ``order[place]`` reads less than, and
    at most, ``cached[0]``: successive thresholds often differ in their index alone.
    """

    flags: np.ndarray
    order: np.ndarray
    starts: np.ndarray
    shift: int
    origin: int
    size: int
    repeats: int
    padded: int
    strays: np.ndarray
    chances: np.ndarray
    cached: np.ndarray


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
    strays = _strays(repeats, amplification(ranges))
    order, chances = np.empty(n_rows, np.uint32), np.empty((n_rows, 2))
    starts = np.empty(min(n_rows + 4, _MOST_BUCKETS) + 2, np.uint32)
    for query, width in enumerate(bits.tolist()):
        shift, origin = _bucket_scale(flags[query, :n_rows], 4.0**-width, len(starts) - 2)
        scratch = chances, np.array([-1])
        register = _Register(
            flags[query], order, starts, shift, origin, 2**width, repeats, padded, strays, *scratch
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
def _strays(repeats: int, gain: float) -> np.ndarray:
    """Bounds on a stray reading at 1, 2, 4, … steps, until a search could not tell one from 0."""
    strays = [stray_chance(1, repeats)]
    while len(strays) <= 53 and 3 * gain * strays[-1] > TRUNCATION:
        strays.append(stray_chance(2 ** len(strays), repeats))
    return np.array(strays)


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
    # The Grover angle, and a bound on its error.
    angle: np.ndarray


@njit(cache=True, nogil=True)
def _aim(
    register: _Register, members: np.ndarray, is_member: np.ndarray, row: int, reading: int
) -> _Target:
    size, low, high = register.size, 0.0, float(len(register.order))
    for level in range(len(register.strays)):
        reach = 1 << level
        sure, never = _flag_at(reading - reach, size), _flag_at(reading + reach, size)
        fewest, most = _span(register, sure, never)
        strays = len(register.order) * register.strays[level]
        low, high = max(low, fewest - len(members) - strays), min(high, most + strays)
    low, high = grover_angle(low, register.padded), grover_angle(high, register.padded)
    angle = np.empty(2)
    angle[0], angle[1] = (high + low) / 2, (high - low) / 2
    return _Target(members, is_member, row, reading, sure, never, angle)


@njit(cache=True, nogil=True)
def _chance(flag: float, highest: int, sure: float, never: float, size: int, repeats: int) -> float:
    """The chance that a row reads at most ``highest``."""
    if flag > never or highest < 0:
        return 0.0
    if flag < sure:
        return 1.0
    return max(median_at_most(highest, peak_position(flag, size), size, repeats), 0.0)


@njit(cache=True, nogil=True)
def _marked_weight(register: _Register, target: _Target) -> float:
    flags, order, starts, shift, origin, size, repeats, _, _, chances, cached = register
    members, is_member, worst, reading, sure, never, _ = target
    first, stop = _span(register, sure, never)
    if cached[0] != reading:
        cached[0] = reading
        chances[first:stop].fill(-1.0)
    weight, top = float(first), len(starts) - 3
    for member in members:
        weight -= _bucket(flags[member], shift, origin, top) < _bucket(sure, shift, origin, top)
    # Duplicates and whole-number features give few distinct flags, so remember recent ones.
    words, recent = flags.view(np.uint64), np.full((_RECENT, 2, 2), -1.0)
    for place in range(first, stop):
        row = order[place]
        highest = _highest_marked(int(np.int64(row)), worst, reading)
        slot = highest - reading + 1
        if chances[place, slot] < 0.0:
            key = words[row] % np.uint64(_RECENT)
            if recent[key, slot, 0] != flags[row]:
                recent[key, slot, 0] = flags[row]
                recent[key, slot, 1] = _chance(flags[row], highest, sure, never, size, repeats)
            chances[place, slot] = recent[key, slot, 1]
        weight += 0.0 if is_member[row] else chances[place, slot]
    return weight


@njit(cache=True, nogil=True)
def _draw_marked(register: _Register, target: _Target, stream: np.ndarray) -> tuple[int, int]:
    """A row in proportion to its chance, by rejection, and its reading given that it is marked."""
    flags, order, _, _, _, size, repeats, _, _, chances, cached = register
    _, is_member, worst, reading, sure, never, _ = target
    first, stop = _span(register, sure, never)
    while True:
        place, level = below(stop, stream), uniform(stream)
        row = int(np.int64(order[place]))
        highest = _highest_marked(row, worst, reading)
        known = cached[0] == reading and place >= first
        chance = chances[place, highest - reading + 1] if known else -1.0
        if chance < 0.0:
            chance = _chance(flags[row], highest, sure, never, size, repeats)
        if level < chance and not is_member[row]:
            drawn = median_quantile(level, peak_position(flags[row], size), size, repeats)
            return row, min(drawn, highest)


@njit(nogil=True, inline="always")
def _measure(
    register: _Register, target: _Target, iterations: int, stream: np.ndarray
) -> tuple[int, int]:
    angle, turns, level = target.angle, 2 * iterations + 1, uniform(stream)
    success = math.sin(turns * angle[0]) ** 2
    # sin² has slope at most 1, so most draws are decided without the exact angle.
    if abs(level - success) < turns * angle[1]:
        angle[0], angle[1] = grover_angle(_marked_weight(register, target), register.padded), 0.0
        success = math.sin(turns * angle[0]) ** 2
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
