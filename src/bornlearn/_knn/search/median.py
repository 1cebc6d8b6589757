"""The paper's search, whose thresholds are medians of estimates, drawn afresh at every call.

Rows are bucketed by flag probability, so that a threshold splits them into those that are marked
for sure, those that never are, and a few in doubt. Counts then bound the marked weight. Only when a
random draw falls between the bounds are rows in doubt summed: the nearest first, and then all.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bornlearn._kernels import kernel
from bornlearn._knn.search.buckets import (
    Buckets,
    bucket_of,
    count_before,
    empty_buckets,
    fill_buckets,
)
from bornlearn._knn.search.minimum import Neighbors, bound_angle, minimum_search, surely_fails
from bornlearn._knn.search.schedule import Schedule
from bornlearn._knn.search.streams import below, uniform
from bornlearn._physics.estimation.laws import (
    median_at_most,
    median_quantile,
    peak_position,
    stray_chance,
)

# The most by which ignoring far rows moves the law of one threshold's search, in total variation.
TRUNCATION = 1e-12
_RECENT = 61
_CLOSELY = 0.01


class _Workspace(NamedTuple):
    """What a batch of searches shares.

    ``strays[zone]`` bounds the chance that a row outside that zone (see `_edges`) reads on the
    wrong side of the threshold; for the last zone, it is neglected.
    ``chances[place]`` keeps the chances that row ``buckets.order[place]`` reads less than, and at
    most, ``cached[0]``: successive thresholds often differ in their index alone.
    ``recent`` keeps the same by flag, as duplicates and whole-number features give few of them.
    ``angle`` holds the current threshold's Grover angle, and a bound on its error.
    """

    repeats: int
    n_rows: int
    strays: np.ndarray
    buckets: Buckets
    chances: np.ndarray
    recent: np.ndarray
    cached: np.ndarray
    angle: np.ndarray


class _Register(NamedTuple):
    """One query's oracle: its flag probabilities, and the number of readings that it has."""

    flags: np.ndarray
    size: int
    space: _Workspace


class _Target(NamedTuple):
    """A threshold, and its last zone: the flags from ``sure`` to ``never``.

    They lie in the buckets from ``first`` up to, but without, ``stop``. ``narrow`` is the first
    zone whose sum would tell the marked weight closely.
    """

    members: np.ndarray
    is_member: np.ndarray
    row: int
    reading: int
    sure: float
    never: float
    first: int
    stop: int
    narrow: int


def search_flags(
    flags: np.ndarray, bits: np.ndarray, repeats: int, schedule: Schedule, streams: np.ndarray
) -> Neighbors:
    """Run one search for each row of ``flags``, with its amplitude ``bits`` and its stream.

    Flags are never negative, and may be padded past the last row. The ``distances`` are readings.
    """
    rows, readings = np.empty((2, len(flags), schedule.n_neighbors), np.int64)
    found = Neighbors(rows, readings, np.empty(len(flags), np.int64))
    _search_all(_workspace(schedule, repeats), flags, 2**bits, schedule.rounds, streams, *found)
    return found


@kernel
def read_flags(flags: np.ndarray, size: int, repeats: int, stream: np.ndarray) -> np.ndarray:
    """One median reading of each flag probability, from a register of ``size`` readings."""
    readings = np.empty(len(flags), np.int64)
    for row in range(len(flags)):
        position = peak_position(flags[row], size)
        readings[row] = median_quantile(uniform(stream), position, size, repeats)
    return readings


def _workspace(schedule: Schedule, repeats: int) -> _Workspace:
    return _Workspace(
        repeats,
        schedule.n_rows,
        _strays(repeats, schedule.amplification),
        empty_buckets(schedule.n_rows),
        chances=np.empty((schedule.n_rows, 2)),
        recent=np.empty((_RECENT, 2, 2)),
        cached=np.array([-1]),
        angle=np.empty(2),
    )


@lru_cache(maxsize=64)
def _strays(repeats: int, gain: float) -> np.ndarray:
    """Bounds on a stray reading at 1, 2, 4, … steps, until a search could not tell one from 0."""
    strays = [stray_chance(1, repeats)]
    while len(strays) <= 53 and 3 * gain * strays[-1] > TRUNCATION:
        strays.append(stray_chance(2 ** len(strays), repeats))
    return np.array(strays)


@kernel
def _highest_marked(row: int, threshold_row: int, threshold_reading: int) -> int:
    return threshold_reading if row < threshold_row else threshold_reading - 1


@kernel(error_model="numpy")
def _flag_at(position: float, size: int) -> float:
    """The flag probability that peaks at ``position``; past either end, one that no row has."""
    if position <= 0:
        return -1.0
    return 2.0 if 2 * position >= size else math.sin(math.pi * position / size) ** 2


@kernel
def _edges(lowest: int, highest: int, zone: int, size: int) -> tuple[float, float]:
    """Flags under the first read at most ``lowest``, and those over the second above ``highest``.

    That fails only for a median 2**zone or more from its peak. Zone 0 is narrower still: within a
    quarter of a step, the nearest reading alone has the 8/π² that two have otherwise.
    """
    reach = 0.75 if zone == 0 else float(1 << zone)
    return _flag_at(lowest + 1 - reach, size), _flag_at(highest + reach, size)


@kernel(error_model="numpy")
def _read(register: _Register, row: int, stream: np.ndarray) -> int:
    position = peak_position(register.flags[row], register.size)
    return median_quantile(uniform(stream), position, register.size, register.space.repeats)


@kernel(error_model="numpy")
def _aim(
    register: _Register, members: np.ndarray, is_member: np.ndarray, row: int, reading: int
) -> _Target:
    _, size, (_, n_rows, strays, buckets, _, _, _, angle) = register
    low, high, narrow = 0.0, float(n_rows), len(strays) - 1
    for zone in range(len(strays)):
        sure, never = _edges(reading - 1, reading, zone, size)
        first, stop = bucket_of(buckets, sure), bucket_of(buckets, never) + 1
        low = max(low, float(buckets.starts[first]) - len(members) - n_rows * strays[zone])
        high = min(high, buckets.starts[stop] + n_rows * strays[zone])
        if n_rows * strays[zone] < _CLOSELY * max(low, 1.0):
            narrow = min(narrow, zone)
    bound_angle(angle, low, high, n_rows)
    return _Target(members, is_member, row, reading, sure, never, first, stop, narrow)


@kernel
def _chance(flag: float, highest: int, sure: float, never: float, size: int, repeats: int) -> float:
    """The chance that a row reads at most ``highest``."""
    if flag > never or highest < 0:
        return 0.0
    if flag < sure:
        return 1.0
    return max(median_at_most(highest, peak_position(flag, size), size, repeats), 0.0)


@kernel(error_model="numpy")
def _marked_weight(register: _Register, target: _Target, zone: int) -> float:
    """The sum of the rows' chances, taken as 0 or 1 outside ``zone``."""
    flags, size, (repeats, _, _, buckets, chances, recent, cached, _) = register
    order, starts, reading = buckets.order, buckets.starts, target.reading
    if cached[0] != reading:
        cached[0] = reading
        for place in range(starts[target.first], starts[target.stop]):
            chances[place, 0] = chances[place, 1] = -1.0
        for entry in range(_RECENT):
            recent[entry, 0, 0] = recent[entry, 1, 0] = -1.0
    edges = _edges(reading - 1, reading - 1, zone, size), _edges(reading, reading, zone, size)
    first, stop = bucket_of(buckets, edges[0][0]), bucket_of(buckets, edges[1][1]) + 1
    weight = np.int64(starts[first]) - count_before(buckets, target.members, first)
    doubtful = 0.0
    for place in range(starts[first], starts[stop]):
        row = order[place]
        highest = _highest_marked(int(np.int64(row)), target.row, reading)
        flag, slot = flags[row], highest - reading + 1
        sure, never = edges[slot]
        if target.is_member[row] or flag > never:
            continue
        if flag < sure:
            weight += 1
            continue
        if chances[place, slot] < 0.0:
            key = np.float64(flag).view(np.uint64) % np.uint64(_RECENT)
            if recent[key, slot, 0] != flag:
                recent[key, slot, 0] = flag
                recent[key, slot, 1] = _chance(flag, highest, sure, never, size, repeats)
            chances[place, slot] = recent[key, slot, 1]
        doubtful += chances[place, slot]
    return float(weight) + doubtful


@kernel(error_model="numpy")
def _draw_marked(register: _Register, target: _Target, stream: np.ndarray) -> tuple[int, int]:
    """A row in proportion to its chance, by rejection, and its reading given that it is marked."""
    flags, size, (repeats, _, _, (_, order, starts, _), chances, _, cached, _) = register
    _, is_member, worst, reading, sure, never, first, stop, _ = target
    while True:
        place = below(int(np.int64(starts[stop])), stream)
        row = int(np.int64(order[place]))
        if is_member[row]:
            continue
        highest = _highest_marked(row, worst, reading)
        known = cached[0] == reading and place >= starts[first]
        chance = chances[place, highest - reading + 1] if known else -1.0
        if chance < 0.0:
            chance = _chance(flags[row], highest, sure, never, size, repeats)
        level = uniform(stream)
        if level < chance:
            drawn = median_quantile(level, peak_position(flags[row], size), size, repeats)
            return row, min(drawn, highest)


@kernel(inline="always")
def _measure(
    register: _Register, target: _Target, iterations: int, stream: np.ndarray
) -> tuple[int, int]:
    _, n_rows, strays, _, _, _, _, angle = register.space
    turns, level = 2 * iterations + 1, uniform(stream)
    if surely_fails(level, turns * (angle[0] + angle[1])):
        return -1, 0
    success, zone, last = math.sin(turns * angle[0]) ** 2, target.narrow, len(strays) - 1
    # sin² has slope at most 1, so most draws are decided without the exact angle.
    while abs(level - success) < turns * angle[1]:
        weight = _marked_weight(register, target, zone)
        error = 0.0 if zone == last else n_rows * strays[zone]
        bound_angle(angle, weight - error, weight + error, n_rows)
        success, zone = math.sin(turns * angle[0]) ** 2, last
    return _draw_marked(register, target, stream) if level < success else (-1, 0)


@kernel
def _search_all(
    space: _Workspace,
    flags: np.ndarray,
    sizes: np.ndarray,
    rounds: np.ndarray,
    streams: np.ndarray,
    rows: np.ndarray,
    readings: np.ndarray,
    calls: np.ndarray,
) -> None:
    is_member = np.zeros(space.n_rows, np.bool_)
    for q in range(len(flags)):
        fill_buckets(space.buckets, flags[q].view(np.int64), 1.0 / sizes[q] / sizes[q])
        space.cached[0] = -1
        register = _Register(flags[q], sizes[q], space)
        calls[q] = minimum_search(
            register, _read, _aim, _measure, is_member, rounds, streams[q], rows[q], readings[q]
        )
