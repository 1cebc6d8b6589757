"""The search against one windowed estimate, with each measured row checked classically.

Rows are bucketed by flag probability, so that a threshold splits them into those that are marked
but for a stray reading, those that only a stray marks, and a few in doubt. Counts then bound the
marked weight. Only when a random draw falls between the bounds are chances summed: those in doubt
first, and then every row's.
"""

import math
from typing import NamedTuple

import numpy as np

from bornlearn._kernels import kernel, soonest, step
from bornlearn._knn.search.buckets import (
    Buckets,
    bucket_of,
    count_before,
    empty_buckets,
    fill_buckets,
)
from bornlearn._knn.search.minimum import Neighbors, bound_angle, minimum_search
from bornlearn._knn.search.schedule import Schedule
from bornlearn._knn.search.streams import below, uniform
from bornlearn._physics.estimation.window import chance_below, window_stray, window_table


class Precision(NamedTuple):
    """How sharply one query's estimate must tell distances apart.

    Attributes
    ----------
    unit : float
        The distance that a flag probability of 1 stands for.
    widest, share : float
        The gap to resolve below a threshold is that share of it, but no wider than this.
    shrink, stretch : float
        The least, as designed, and the most that the flag multiplies a distance by.
    rounding : float
        Distances up to this count as zero.
    """

    unit: float
    widest: float
    share: float
    shrink: float
    stretch: float
    rounding: float


class Check(NamedTuple):
    """What the classical check reads: row i is at √Σ_j weights[j]·(row_j − points[q, j])².

    ``tiles`` are those of `TiledRows`. With no weights, the flags themselves are exact.
    """

    tiles: np.ndarray
    points: np.ndarray
    weights: np.ndarray


class _Query(NamedTuple):
    """One query's oracle. ``angle`` holds the current Grover angle, and a bound on its error."""

    flags: np.ndarray
    precision: Precision
    check: Check
    number: int
    window: int
    stray: float
    table: np.ndarray
    buckets: Buckets
    angle: np.ndarray


class _Target(NamedTuple):
    """A threshold and its test. Strays apart, it marks flags under ``low`` and none over ``high``.

    Those between lie in the buckets from place ``begin`` to ``stop``, after ``sure`` non-members.
    """

    is_member: np.ndarray
    threshold: float
    bits: int
    cut: float
    low: float
    high: float
    begin: int
    stop: int
    sure: int


def search_checked(
    flags: np.ndarray, precisions: np.ndarray, check: Check, schedule: Schedule, streams: np.ndarray
) -> Neighbors:
    """Run one search for each row of ``flags`` and of ``precisions``, a `Precision` each."""
    shape, window = (len(flags), schedule.n_neighbors), schedule.window
    found = Neighbors(np.empty(shape, np.int64), np.empty(shape), np.empty(len(flags), np.int64))
    law = window, window_stray(window), window_table(window)
    room = tuple(empty_buckets(schedule.n_rows)), np.zeros(schedule.n_rows, bool), np.empty(2)
    words = flags.view(np.int64)
    # Compiling takes seconds, which is longer than Python needs for a small table.
    run = soonest(_search_all, len(flags) * (2e-6 * schedule.n_rows + 3e-4 * schedule.n_neighbors))
    run(flags, words, precisions, tuple(check), *law, *room, schedule.rounds, streams, *found)
    return found


@step
def threshold_test(threshold: float, precision: Precision, window: int) -> tuple[int, float]:
    """The bits of an estimate, and the cut below which its reading marks a row.

    Strays apart, it marks no row as far as ``threshold``, and each that is nearer by the gap.
    """
    gap = min(precision.widest, precision.share * threshold) if threshold else precision.widest
    bits = math.ceil(math.log2(2 * window * math.pi * max(precision.unit / gap, 2.0)))
    angle = math.asin(min(threshold * precision.shrink / precision.unit, 1.0))
    return bits, max(np.floor(math.ldexp(angle, bits) / math.pi) - window + 1, 0.0)


@step
def _distance(query: _Query, row: int, stream: np.ndarray) -> float:
    tiles, points, weights = query.check
    square = 0.0 if len(weights) else query.flags[row] * query.precision.unit**2
    tile, place = row // tiles.shape[2], row % tiles.shape[2]
    for j in range(len(weights)):
        gap = tiles[tile, j, place] - points[query.number, j]
        square += weights[j] * gap * gap
    distance = math.sqrt(square)
    return distance if distance > query.precision.rounding else 0.0


@step
def _aim(
    query: _Query, members: np.ndarray, is_member: np.ndarray, row: int, threshold: float
) -> _Target:
    buckets, window, n_rows = query.buckets, query.window, len(is_member)
    bits, cut = threshold_test(threshold, query.precision, window)
    pitch = math.ldexp(math.pi, -bits)
    low = math.sin(max(cut - window, 0.0) * pitch) ** 2
    high = math.sin(min((cut + window - 1) * pitch, math.pi / 2)) ** 2
    first, last = bucket_of(buckets, low), bucket_of(buckets, high)
    begin, stop = int(np.int64(buckets.starts[first])), int(np.int64(buckets.starts[last + 1]))
    taken = count_before(buckets, members, first)
    most = stop - taken + n_rows * query.stray if cut else 0.0
    bound_angle(query.angle, (begin - taken) * (1 - query.stray), most, n_rows)
    return _Target(is_member, threshold, bits, cut, low, high, begin, stop, begin - taken)


@step
def _is_close(level: float, turns: int, angle: float, error: float) -> bool:
    """Whether an ``error`` in the angle could put ``level`` on either side of sin²(turns·angle)."""
    sine, turned = abs(math.sin(turns * angle)), turns * error
    # The slope of sin² is at most 1, and at most twice the sine.
    return abs(level - sine * sine) < turned * min(2 * sine + turned, 1.0)


@step
def _sharpen(query: _Query, target: _Target, turns: int, level: float) -> None:
    """Sum as many chances as it takes for the angle to decide ``level``."""
    flags, order, angle, table = query.flags, query.buckets.order, query.angle, query.table
    is_member, _, bits, cut, low, high, begin, stop, sure = target
    n_rows, strays = len(order), len(order) * query.stray
    while _is_close(level, turns, angle[0], angle[1]):
        weight, known, chance = 0.0, -1.0, 0.0
        for place in range(begin, stop):
            flag = flags[order[place]]
            if flag > high or is_member[order[place]]:
                continue
            if flag < low:
                sure += 1
                continue
            # Duplicates and whole-number features give long runs of one flag.
            if flag != known:
                known, chance = flag, chance_below(cut, flag, bits, table)
            weight += chance
        bound_angle(angle, weight + sure * (1 - query.stray), weight + sure + strays, n_rows)
        # If that was not enough, every row is in doubt, which leaves no error.
        low, high, begin, stop, sure, strays = -1.0, math.inf, 0, n_rows, 0, 0.0


@step
def _draw(query: _Query, target: _Target, marked: bool, stream: np.ndarray) -> int:
    """A row in proportion to its chance of being marked, or of not being so, by rejection."""
    order, stray, near = query.buckets.order, query.stray, target.stop
    far = len(order) - near
    while True:
        ceiling = 1.0
        if not marked:
            row = below(len(order), stream)
        elif uniform(stream) * (near + stray * far) < near:
            row = np.int64(order[below(near, stream)])
        else:
            row, ceiling = np.int64(order[near + below(far, stream)]), stray
        level, flag, hit = uniform(stream) * ceiling, query.flags[row], False
        if not target.is_member[row] and (flag <= target.high or level < stray):
            sure = flag < target.low and level < 1 - stray
            hit = sure or level < chance_below(target.cut, flag, target.bits, query.table)
        if hit == marked:
            return row


@step
def _distance_if_near(query: _Query, row: int, threshold: float, stream: np.ndarray) -> float:
    """Most outcomes are so far that their flag gives the verdict of the check, and sooner.

    With this branch in `_measure`, Numba would count references to all of ``query`` in each round.
    """
    reach = threshold * query.precision.stretch / query.precision.unit
    if query.flags[row] > reach * reach:
        return math.inf
    return _distance(query, row, stream)


@step
def _measure(
    query: _Query, target: _Target, iterations: int, stream: np.ndarray
) -> tuple[int, float]:
    turns, level = 2 * iterations + 1, uniform(stream)
    if _is_close(level, turns, query.angle[0], query.angle[1]):
        _sharpen(query, target, turns, level)
    row = _draw(query, target, level < math.sin(turns * query.angle[0]) ** 2, stream)
    distance = _distance_if_near(query, row, target.threshold, stream)
    return (row if distance < target.threshold else -1), distance


@kernel(error_model="numpy")
def _search_all(
    flags: np.ndarray,
    words: np.ndarray,
    precisions: np.ndarray,
    checks: tuple,
    window: int,
    stray: float,
    table: np.ndarray,
    room: tuple,
    is_member: np.ndarray,
    angle: np.ndarray,
    rounds: np.ndarray,
    streams: np.ndarray,
    rows: np.ndarray,
    distances: np.ndarray,
    calls: np.ndarray,
) -> None:
    # Numba takes long to recognise a named tuple that comes from Python.
    check, buckets = Check(*checks), Buckets(*room)
    for q in range(len(flags)):
        p = precisions[q]
        precision = Precision(p[0], p[1], p[2], p[3], p[4], p[5])
        fill_buckets(buckets, words[q], (1e-6 * precision.widest / precision.unit) ** 2)
        query = _Query(flags[q], precision, check, q, window, stray, table, buckets, angle)
        calls[q] = minimum_search(
            query, _distance, _aim, _measure, is_member, rounds, streams[q], rows[q], distances[q]
        )
